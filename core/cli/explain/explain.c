/* provreq explain */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/explain/explanation.h"

enum {
    MAX_BLOCKERS_SHOWN = 20
};

static int64_t number(const json_t *object, const char *path)
{
    return pr_json_integer_or(object, path, 0);
}

static void add_fact(struct pr_columns *table, const char *name, const char *text)
{
    if (!text)
        return;
    pr_columns_cell(table, PR_BOLD, "%s", name);
    pr_columns_text(table, text);
}

static void print_request(const json_t *request)
{
    const char *state = pr_json_text(request, "state"), *reason = pr_json_text(request, "reason");
    const json_t *booking = json_object_get(request, "booking");
    struct pr_columns table = { .column_count = 2 };

    pr_columns_cell(&table, PR_BOLD, "Request:");
    pr_cell_request(&table, request);
    add_fact(&table, "Class:", pr_json_text(request, "class"));
    pr_columns_cell(&table, PR_BOLD, "State:");
    pr_columns_cell(&table, pr_outcome_colour(state), "%s", state);
    add_fact(&table, "Reason:", reason);
    add_fact(&table, "Message:", pr_json_text(request, "message"));
    if (json_is_object(booking)) {
        pr_columns_cell(&table, PR_BOLD, "Booked on:");
        pr_cell_places(&table, json_object_get(booking, "nodes"));
        pr_columns_cell(&table, PR_BOLD, "Time left:");
        pr_cell_time_left(&table, booking);
    }
    pr_columns_print(&table);
}

static void print_pod_sets(const json_t *analysis)
{
    struct pr_columns table = { 0 };
    json_t *set;
    size_t i;

    pr_columns_head(&table, "POD SET\tFIT NOW");
    json_array_foreach (json_object_get(analysis, "podSets"), i, set) {
        pr_columns_text(&table, pr_json_text(set, "name"));
        pr_columns_cell(&table, number(set, "fit") < number(set, "pods") ? PR_YELLOW : PR_GREEN,
                        "%" PRId64 "/%" PRId64, number(set, "fit"), number(set, "pods"));
    }
    pr_columns_print(&table);
}

static void print_causes(const json_t *refusal)
{
    struct pr_columns table = { 0 };
    json_t *cause;
    size_t i;

    pr_columns_head(&table, "NODES\tWHY THEY TAKE NO MORE");
    json_array_foreach (json_object_get(refusal, "causes"), i, cause) {
        pr_columns_cell(&table, PR_PLAIN, "%" PRId64, number(cause, "nodes"));
        pr_columns_text(&table, pr_json_text(cause, "cause"));
    }
    pr_columns_print(&table);
}

static void print_resources(const json_t *analysis)
{
    struct pr_columns table = { 0 };
    json_t *room;
    size_t i;

    pr_print_line(PR_PLAIN, "Ready nodes whose labels and taints admit its pods: %" PRId64,
                  number(analysis, "eligibleNodes"));
    pr_columns_head(&table, "RESOURCE\tNEEDED\t" PR_ROOM_HEADINGS);
    json_array_foreach (json_object_get(analysis, "resources"), i, room) {
        pr_columns_cell(&table, number(room, "needed") > number(room, "free") ? PR_RED : PR_PLAIN,
                        "%s", pr_json_text(room, "name"));
        pr_cell_amount(&table, room, "needed");
        pr_cells_room(&table, room);
    }
    pr_columns_print(&table);
}

static void print_blockers(const json_t *analysis)
{
    const json_t *blockers = json_object_get(analysis, "inTheWay");
    size_t count = json_array_size(blockers), shown = PR_MIN(count, MAX_BLOCKERS_SHOWN);
    struct pr_columns table = { 0 };

    pr_columns_head(&table, "BOOKING IN THE WAY\tPODS\tNODES\tTIME LEFT\tFIT WITHOUT IT");
    for (size_t i = 0; i < shown; i++) {
        const json_t *blocker = json_array_get(blockers, i);

        pr_cell_request(&table, blocker);
        pr_columns_cell(&table, PR_PLAIN, "%" PRId64, number(blocker, "booking.pods"));
        pr_cell_places(&table, pr_json_at(blocker, "booking.nodes"));
        pr_cell_time_left(&table, json_object_get(blocker, "booking"));
        pr_columns_cell(&table, PR_PLAIN, "%" PRId64 "/%" PRId64, number(blocker, "fitWithout"),
                        number(analysis, "pods"));
    }
    pr_columns_print(&table);
    if (count > shown)
        pr_print_line(PR_PLAIN, "and %zu more, which -o json lists", count - shown);
}

static void print_conclusion(const json_t *analysis, pr_millis now)
{
    const char *room_at = pr_json_text(analysis, "roomAt");
    int64_t at_best = number(analysis, "fitWithoutBookings"), pods = number(analysis, "pods");

    if (json_is_true(json_object_get(analysis, "fits")))
        pr_print_line(PR_GREEN, "All its pods fit now.");
    else if (json_is_true(pr_json_at(analysis, "refusal.never")))
        pr_print_line(PR_RED, "No node could take a pod of \"%s\", even when empty.",
                      pr_json_text(analysis, "refusal.podSet"));
    else if (room_at)
        pr_print_line(PR_YELLOW,
                      "It fits in %s, if bookings run out unused and nothing else changes.",
                      pr_duration_text(PR_MAX(pr_time_parse_or(room_at, now) - now, 0)).text);
    else if (at_best == pods)
        pr_print_line(PR_YELLOW, "It would fit but for bookings that have no time limit.");
    else
        pr_print_line(PR_YELLOW,
                      "With no bookings at all, %" PRId64 " of %" PRId64
                      " would fit: pods must end, or nodes be added.",
                      at_best, pods);
}

static void print_tables(const json_t *report, pr_millis now)
{
    const json_t *analysis = json_object_get(report, "analysis");

    print_request(json_object_get(report, "request"));
    pr_print_gap();
    if (!json_is_object(analysis)) {
        pr_print_line(PR_RED, "Its pods cannot be placed: %s", pr_json_text(report, "problem"));
        return;
    }
    print_pod_sets(analysis);
    pr_print_gap();
    if (json_array_size(pr_json_at(analysis, "refusal.causes"))) {
        print_causes(json_object_get(analysis, "refusal"));
        pr_print_gap();
    }
    print_resources(analysis);
    pr_print_gap();
    if (json_array_size(json_object_get(analysis, "inTheWay"))) {
        print_blockers(analysis);
        pr_print_gap();
    }
    print_conclusion(analysis, now);
}

/* NAME, or a label of the tables: NAMESPACE/NAME or reservation/NAME. Higher is a surer match. */
enum match {
    NO_MATCH,
    IN_OTHER_NAMESPACE,
    CLUSTER_SCOPED,
    EXACT,
};

static enum match match_of(const struct pr_request_summary *request, const char *wanted,
                           const char *namespace_name)
{
    char *label =
        pr_request_label(pr_kind_info(request->kind)->name, request->namespace_name, request->name);
    bool by_label = strcmp(label, wanted) == 0;

    free(label);
    if (by_label || strcmp(request->name, wanted) != 0)
        return by_label ? EXACT : NO_MATCH;
    if (!pr_kind_info(request->kind)->namespaced)
        return CLUSTER_SCOPED;
    return strcmp(request->namespace_name, namespace_name) == 0 ? EXACT : IN_OTHER_NAMESPACE;
}

/* Files have no current namespace, so there a name that occurs once is enough. */
static const struct pr_request_summary *find_request(const struct pr_snapshot *snapshot,
                                                     const struct pr_arguments *arguments,
                                                     const struct pr_request_summary *requests,
                                                     size_t count, struct pr_error *err)
{
    bool anywhere = snapshot->from_files && !pr_option_given(arguments, "namespace");
    struct pr_spelling spelling = { .word = arguments->operands[0] };
    const struct pr_request_summary *found = NULL;
    enum match best = NO_MATCH;
    size_t ties = 0;

    for (size_t i = 0; i < count; i++) {
        enum match match = match_of(&requests[i], spelling.word, snapshot->namespace_name);

        pr_spelling_offer(&spelling, requests[i].name);
        ties = match > best ? 0 : ties + (match == best);
        found = match > best ? &requests[i] : found;
        best = PR_MAX(best, match);
    }
    if (best > IN_OTHER_NAMESPACE || (found && anywhere && !ties))
        return found;
    if (found)
        pr_fail(err, "the namespace %s has no request \"%s\"; did you mean -n %s?",
                snapshot->namespace_name, spelling.word, found->namespace_name);
    else if (spelling.best)
        pr_fail(err, "there is no request \"%s\"; did you mean \"%s\"?", spelling.word,
                spelling.best);
    else
        pr_fail(err, "there is no request \"%s\"", spelling.word);
    return NULL;
}

static int explain(const struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                   struct pr_error *err)
{
    size_t count;
    struct pr_request_summary *requests =
        pr_engine_requests(pr_simulation_engine(snapshot->simulation), &count);
    const struct pr_request_summary *request =
        find_request(snapshot, arguments, requests, count, err);
    json_t *report = request ? pr_explain_request(snapshot, request) : NULL;

    free(requests);
    if (!report)
        return -1;
    if (!pr_report_print(arguments, report))
        print_tables(report, pr_simulation_now(snapshot->simulation));
    json_decref(report);
    return 0;
}

static int run(const struct pr_arguments *arguments)
{
    struct pr_snapshot snapshot = { 0 };
    struct pr_error err;
    int status = PR_EXIT_OK;

    if (pr_snapshot_open(&snapshot, arguments, &(struct pr_snapshot_options){ .first_file = 1 },
                         &err) != 0 ||
        explain(&snapshot, arguments, &err) != 0)
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    pr_snapshot_close(&snapshot);
    return status;
}

const struct pr_command pr_explain_command = {
    .name = "explain",
    .operands = "NAME [FILE...]",
    .min_operands = 1,
    .max_operands = PR_ANY_OPERANDS,
    .summary = "say why a request does not fit, and what is in its way",
    .description = "Tells how many of a request's pods fit now, why the others do not, whose\n"
                   "bookings are in the way, and when those end. NAME may be NAMESPACE/NAME or\n"
                   "reservation/NAME. Reads the cluster and never writes to it. Given files, it\n"
                   "reads those instead and decides their requests first.\n"
                   "Exit status: 0, or 2 if there is no such request or the input is bad.\n",
    .examples = "kubectl provreq explain train-llm -n research\n"
                "provreq explain fine-tune -f conf/examples/demo.yaml\n",
    .options =
        (const struct pr_option[]){
            { "namespace", 'n', "NAME", "the request's namespace" },
            PR_SNAPSHOT_OPTIONS,
            { 0 },
        },
    .run = run,
};
