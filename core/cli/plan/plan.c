/* provreq plan */
#include <inttypes.h>
#include <string.h>

#include "cli/plan/verdicts.h"
#include "cli/progress.h"

/* How long a plan without --for waits for nodes, or for an answer. */
#define MAX_WAIT PR_DAY

static pr_millis now(const struct pr_plan *plan)
{
    return pr_simulation_now(plan->snapshot.simulation);
}

static pr_millis next(const struct pr_plan *plan)
{
    return pr_simulation_next(plan->snapshot.simulation);
}

static int step_to(struct pr_plan *plan, pr_millis time, struct pr_error *err)
{
    pr_progress_show("Running the clock: %s", pr_time_text(now(plan)).text);
    if (pr_simulation_run_to(plan->snapshot.simulation, time, err) != 0)
        return -1;
    pr_plan_update(plan);
    return 0;
}

/* No template can arrive late in a snapshot. The wait for one is simulated apart, so that it
 * changes no other verdict. */
static int run_until_answered(struct pr_plan *plan, struct pr_error *err)
{
    pr_millis limit = now(plan) + MAX_WAIT;

    while (pr_plan_count(plan).pending && next(plan) <= limit)
        if (step_to(plan, next(plan), err) != 0)
            return -1;
    pr_plan_freeze(plan);
    limit = now(plan) + MAX_WAIT;
    while (pr_plan_count(plan).undecided && next(plan) <= limit)
        if (step_to(plan, next(plan), err) != 0)
            return -1;
    return 0;
}

static int run_for_duration(struct pr_plan *plan, struct pr_error *err)
{
    pr_millis end = now(plan) + plan->duration;

    while (now(plan) < end)
        if (step_to(plan, PR_MIN(next(plan), end), err) != 0)
            return -1;
    pr_plan_freeze(plan);
    return 0;
}

static void add_transition(struct pr_columns *table, const json_t *entry, const json_t *plan)
{
    const char *type = pr_json_text(entry, "type"), *status = pr_json_text(entry, "status");
    const char *start = pr_json_text(plan, "start"), *time = pr_json_text(entry, "time");
    enum pr_colour colour =
        strcmp(status, "True") != 0 ? PR_YELLOW : pr_outcome_colour(pr_json_text(entry, "stage"));

    pr_columns_cell(table, PR_PLAIN, "+%s", pr_time_between(start, time).text);
    pr_cell_request(table, entry);
    pr_columns_cell(table, colour, "%s=%s", type, status);
    pr_columns_text(table, pr_json_text(entry, "reason"));
    pr_columns_text(table, pr_json_text(entry, "message"));
}

static void add_verdict(struct pr_columns *table, const json_t *verdict,
                        const json_t *plan PR_UNUSED)
{
    const char *state = pr_json_text(verdict, "state");
    int64_t fit = pr_json_integer_or(verdict, "fit", -1);
    int64_t pods = pr_number(verdict, "pods");

    pr_cell_request(table, verdict);
    if (pr_json_text(verdict, "was"))
        pr_columns_text(table, pr_json_text(verdict, "was"));
    if (strcmp(state, "ended") == 0)
        pr_columns_cell(table, PR_GREEN, "granted, ended");
    else
        pr_columns_cell(table, pr_outcome_colour(state), "%s", state);
    if (fit < 0)
        pr_columns_cell(table, PR_PLAIN, "-/%" PRId64, pods);
    else
        pr_columns_cell(table, PR_PLAIN, "%" PRId64 "/%" PRId64, fit, pods);
    pr_cell_places(table, json_object_get(verdict, "nodes"));
    pr_columns_text(table, pr_json_text(verdict, "message"));
}

static void add_purchase(struct pr_columns *table, const json_t *group,
                         const json_t *plan PR_UNUSED)
{
    int64_t from = pr_number(group, "from"), to = pr_number(group, "to");
    double price = json_number_value(json_object_get(group, "price"));

    pr_columns_text(table, pr_json_text(group, "group"));
    pr_columns_cell(table, PR_PLAIN, "%" PRId64, to - from);
    pr_columns_cell(table, PR_PLAIN, "%" PRId64 " -> %" PRId64, from, to);
    if (price > 0)
        pr_columns_cell(table, PR_PLAIN, "%.10g", price * (double)(to - from));
    else
        pr_columns_text(table, NULL);
}

static void print_tables(const json_t *plan, struct pr_plan_counts counts)
{
    pr_millis start = pr_time_parse_or(pr_json_text(plan, "start"), 0);
    pr_millis end = pr_time_parse_or(pr_json_text(plan, "end"), start);

    pr_print_what_if(json_object_get(plan, "whatIf"));
    pr_print_rows(plan, "transitions", SIZE_MAX, "TIME\tREQUEST\tCONDITION\tREASON\tMESSAGE",
                  add_transition);
    pr_print_rows(plan, "clusterRequests", SIZE_MAX, "IN THE CLUSTER\tNOW\tTHEN\tFIT\tNODES\tCAUSE",
                  add_verdict);
    pr_print_rows(plan, "verdicts", SIZE_MAX, "REQUEST\tVERDICT\tFIT\tNODES\tCAUSE", add_verdict);
    pr_print_rows(plan, "nodeGroups", SIZE_MAX, "NODE GROUP\tBOUGHT\tSIZE\tPRICE", add_purchase);
    if (!counts.all)
        pr_print_line(PR_BOLD, "No request waits in the cluster.");
    else
        pr_print_line(PR_BOLD, "%zu of %zu granted%s%s.", counts.granted, counts.all,
                      end > start ? " within " : "",
                      end > start ? pr_duration_text(end - start).text : "");
}

static int make_plan(const struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                     struct pr_error *err)
{
    struct pr_plan *plan = snapshot->settings.observer.context;

    /* Input without requests is an error, so that an empty pipe is not taken for "all granted". */
    if (!pr_plan_count(plan).all && !(snapshot->client && plan->shows_cluster))
        return pr_fail(err, "the input has no ProvisioningRequest and no Reservation, and no Job "
                            "or the like to make one from");
    pr_plan_update(plan);
    if ((pr_option_given(arguments, "for") ? run_for_duration(plan, err)
                                           : run_until_answered(plan, err)) != 0)
        return -1;
    pr_progress_clear();

    struct pr_plan_counts counts = pr_plan_count(plan);
    json_t *report = pr_plan_report(plan);

    if (!pr_report_print(arguments, report))
        print_tables(json_object_get(report, "plan"), counts);
    json_decref(report);
    return counts.granted == counts.all ? PR_EXIT_OK : PR_EXIT_FAILED;
}

static int run(const struct pr_arguments *arguments)
{
    bool changes_cluster =
        pr_option_given(arguments, "live") &&
        (pr_option_given(arguments, "add-node") || pr_option_given(arguments, "drain"));
    struct pr_plan plan = { 0 };
    struct pr_error err;

    if (!arguments->operand_count && !pr_option_given(arguments, "filename") && !changes_cluster)
        return pr_usage_error(arguments->command,
                              "name a file, a directory, or - for standard input");
    if (pr_option_duration(arguments, "for", &plan.duration, &err) != 0)
        return pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    pr_plan_observe(&plan, pr_option_given(arguments, "for"));
    int status = pr_run_on_snapshot(arguments, &plan.snapshot, true, make_plan);
    pr_plan_free(&plan);
    return status;
}

const struct pr_command pr_plan_command = {
    .name = "plan",
    .operands = "FILE...|DIR|-",
    .max_operands = PR_ANY_OPERANDS,
    .summary = "decide the requests in manifests, with no cluster",
    .description =
        "Runs the controller's engine on nodes, pods, templates and requests from YAML\n"
        "or JSON files, and prints each request's verdict. If there is no request, each\n"
        "Job, JobSet, Deployment, StatefulSet, RayCluster, RayJob and Kueue Workload\n"
        "becomes one. With simulated node groups in the configuration it also shows\n"
        "what would be bought. Changes nothing.\n"
        "Exit status: 0 if all are granted, 1 if some are not, 2 for bad input.\n",
    .examples = "provreq plan cluster.yaml job.yaml\n"
                "provreq plan --for 30m conf/examples/demo.yaml\n"
                "kubectl get nodes,pods -A -o json | provreq plan - job.yaml\n"
                "kubectl provreq plan --live -n research job.yaml\n"
                "kubectl provreq plan --live --drain gpu-3 --add-node gpu-1=2\n",
    .options =
        (const struct pr_option[]){
            { "for", 0, "DURATION", "run the clock on for so long, and print every transition" },
            PR_WHAT_IF_OPTIONS,
            { "namespace", 'n', "NAME", "the namespace of objects that name none" },
            PR_SNAPSHOT_OPTIONS,
            { 0 },
        },
    .run = run,
};
