/* provreq plan */
#include <inttypes.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/plan/report.h"

/* How long a plan without --for waits for nodes, or for an answer. */
#define LONGEST_WAIT PR_DAY

static int step_to(struct pr_snapshot *snapshot, struct pr_plan_report *plan_report,
                   pr_millis limit, struct pr_error *err)
{
    pr_millis next = pr_simulation_next(snapshot->simulation);

    pr_progress_show(&snapshot->progress, "Running the clock: %s",
                     pr_time_text(pr_simulation_now(snapshot->simulation)).text);
    if (pr_simulation_run_to(snapshot->simulation, PR_MIN(next, limit), err) != 0)
        return -1;
    pr_plan_report_update(plan_report, snapshot);
    return 0;
}

static int run_while_any_is(struct pr_snapshot *snapshot, struct pr_plan_report *plan_report,
                            enum pr_outcome_state state, struct pr_error *err)
{
    pr_millis limit = pr_simulation_now(snapshot->simulation) + LONGEST_WAIT;

    while (pr_plan_report_count(plan_report, state) &&
           pr_simulation_next(snapshot->simulation) <= limit)
        if (step_to(snapshot, plan_report, limit, err) != 0)
            return -1;
    return 0;
}

/* No template can arrive late in a snapshot. The wait for one is simulated apart, so that it
 * changes no other verdict. */
static int run_until_answered(struct pr_snapshot *snapshot, struct pr_plan_report *plan_report,
                              struct pr_error *err)
{
    if (run_while_any_is(snapshot, plan_report, PR_OUTCOME_PENDING, err) != 0)
        return -1;
    pr_plan_report_freeze(plan_report, snapshot);
    return run_while_any_is(snapshot, plan_report, PR_OUTCOME_UNDECIDED, err);
}

static int run_for(struct pr_snapshot *snapshot, struct pr_plan_report *plan_report,
                   pr_millis duration, struct pr_error *err)
{
    pr_millis end = pr_simulation_now(snapshot->simulation) + duration;

    while (pr_simulation_now(snapshot->simulation) < end)
        if (step_to(snapshot, plan_report, end, err) != 0)
            return -1;
    pr_plan_report_freeze(plan_report, snapshot);
    return 0;
}

static void print_transitions(const json_t *transitions, pr_millis start)
{
    struct pr_columns table = { 0 };
    json_t *entry;
    size_t i;

    pr_columns_head(&table, "TIME\tREQUEST\tCONDITION\tREASON\tMESSAGE");
    json_array_foreach (transitions, i, entry) {
        const char *type = pr_json_text(entry, "type"), *status = pr_json_text(entry, "status");
        pr_millis time = pr_time_parse_or(pr_json_text(entry, "time"), start);
        bool is_grant = strcmp(type, "Provisioned") == 0 || strcmp(type, "Available") == 0;
        enum pr_colour colour = strcmp(status, "True") != 0   ? PR_YELLOW
                                : strcmp(type, "Failed") == 0 ? PR_RED
                                : is_grant                    ? PR_GREEN
                                                              : PR_PLAIN;

        pr_columns_cell(&table, PR_PLAIN, "+%s", pr_duration_text(time - start).text);
        pr_cell_request(&table, entry);
        pr_columns_cell(&table, colour, "%s=%s", type, status);
        pr_columns_text(&table, pr_json_text(entry, "reason"));
        pr_columns_text(&table, pr_json_text(entry, "message"));
    }
    pr_columns_print(&table);
    pr_print_gap();
}

static void print_verdicts(const json_t *verdicts, bool of_cluster)
{
    struct pr_columns table = { 0 };
    json_t *verdict;
    size_t i;

    if (!json_array_size(verdicts))
        return;
    pr_columns_head(&table, of_cluster ? "IN THE CLUSTER\tNOW\tTHEN\tFIT\tNODES\tCAUSE"
                                       : "REQUEST\tVERDICT\tFIT\tNODES\tCAUSE");
    json_array_foreach (verdicts, i, verdict) {
        const char *state = pr_json_text(verdict, "state");
        int64_t fit = pr_json_integer_or(verdict, "fit", -1);
        int64_t pods = pr_json_integer_or(verdict, "pods", 0);

        pr_cell_request(&table, verdict);
        if (of_cluster)
            pr_columns_text(&table, pr_json_text(verdict, "was"));
        if (strcmp(state, "ended") == 0)
            pr_columns_cell(&table, PR_GREEN, "granted, ended");
        else
            pr_columns_cell(&table, pr_outcome_colour(state), "%s", state);
        if (fit < 0)
            pr_columns_cell(&table, PR_PLAIN, "-/%" PRId64, pods);
        else
            pr_columns_cell(&table, PR_PLAIN, "%" PRId64 "/%" PRId64, fit, pods);
        pr_cell_places(&table, json_object_get(verdict, "nodes"));
        pr_columns_text(&table, pr_json_text(verdict, "message"));
    }
    pr_columns_print(&table);
    pr_print_gap();
}

static void print_purchases(const json_t *groups)
{
    struct pr_columns table = { 0 };
    json_t *group;
    size_t i;

    pr_columns_head(&table, "NODE GROUP\tBOUGHT\tSIZE\tPRICE");
    json_array_foreach (groups, i, group) {
        int64_t from = pr_json_integer_or(group, "from", 0),
                to = pr_json_integer_or(group, "to", 0);
        double price = json_number_value(json_object_get(group, "price"));

        pr_columns_text(&table, pr_json_text(group, "group"));
        pr_columns_cell(&table, PR_PLAIN, "%" PRId64, to - from);
        pr_columns_cell(&table, PR_PLAIN, "%" PRId64 " -> %" PRId64, from, to);
        if (price > 0)
            pr_columns_cell(&table, PR_PLAIN, "%.10g", price * (double)(to - from));
        else
            pr_columns_text(&table, NULL);
    }
    pr_columns_print(&table);
    pr_print_gap();
}

static void print_tables(const json_t *plan, const struct pr_plan_report *plan_report)
{
    pr_millis start = pr_time_parse_or(pr_json_text(plan, "start"), 0);
    pr_millis end = pr_time_parse_or(pr_json_text(plan, "end"), start);
    size_t granted = pr_plan_report_granted(plan_report), all = pr_plan_report_size(plan_report);

    pr_print_what_if(json_object_get(plan, "whatIf"));
    if (json_array_size(json_object_get(plan, "transitions")))
        print_transitions(json_object_get(plan, "transitions"), start);
    print_verdicts(json_object_get(plan, "clusterRequests"), true);
    print_verdicts(json_object_get(plan, "verdicts"), false);
    if (json_array_size(json_object_get(plan, "nodeGroups")))
        print_purchases(json_object_get(plan, "nodeGroups"));
    if (!all)
        pr_print_line(PR_BOLD, "No request waits in the cluster.");
    else
        pr_print_line(PR_BOLD, "%zu of %zu granted%s%s.", granted, all,
                      end > start ? " within " : "",
                      end > start ? pr_duration_text(end - start).text : "");
}

static int make_plan(struct pr_snapshot *snapshot, struct pr_plan_report *plan_report,
                     const struct pr_arguments *arguments, struct pr_error *err)
{
    const char *span = pr_option_value(arguments, "for");
    struct pr_snapshot_options wanted = pr_plan_report_options(plan_report);
    pr_millis duration = 0;

    if (span && pr_duration_parse(span, &duration, err) != 0)
        return pr_fail_at(err, "--for");
    if (pr_snapshot_open(snapshot, arguments, &wanted, err) != 0)
        return -1;
    /* Input without requests is an error, so that an empty pipe is not taken for "all granted". */
    if (!pr_plan_report_size(plan_report) &&
        !(snapshot->has_cluster && pr_plan_report_shows_cluster(plan_report)))
        return pr_fail(err, "the input has no ProvisioningRequest and no Reservation, and no Job "
                            "or the like to make one from");
    pr_plan_report_update(plan_report, snapshot);
    int rc = span ? run_for(snapshot, plan_report, duration, err)
                  : run_until_answered(snapshot, plan_report, err);
    pr_progress_clear(&snapshot->progress);
    return rc;
}

static int run(const struct pr_arguments *arguments)
{
    bool changes_cluster =
        pr_option_given(arguments, "live") &&
        (pr_option_given(arguments, "add-node") || pr_option_given(arguments, "drain"));

    if (!pr_snapshot_has_files(arguments, 0) && !changes_cluster)
        return pr_usage_error(arguments->command,
                              "name a file, a directory, or - for standard input");

    struct pr_plan_report *plan_report = pr_plan_report_create(pr_option_given(arguments, "for"));
    struct pr_snapshot snapshot = { 0 };
    struct pr_error err;
    int status;

    if (make_plan(&snapshot, plan_report, arguments, &err) == 0) {
        json_t *report = pr_plan_report_json(plan_report, &snapshot);

        if (!pr_report_print(arguments, report))
            print_tables(json_object_get(report, "plan"), plan_report);
        json_decref(report);
        status = pr_plan_report_granted(plan_report) == pr_plan_report_size(plan_report)
                     ? PR_EXIT_OK
                     : PR_EXIT_FAILED;
    } else {
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    }
    pr_snapshot_close(&snapshot);
    pr_plan_report_destroy(plan_report);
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
