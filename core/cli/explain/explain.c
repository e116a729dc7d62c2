/* provreq explain */
#include <inttypes.h>
#include <stdlib.h>

#include "cli/explain/explain.h"

enum {
    MAX_BLOCKERS_SHOWN = 20
};

static void add_fact(struct pr_columns *table, const char *name, const char *text)
{
    if (!text)
        return;
    pr_columns_cell(table, PR_BOLD, "%s", name);
    pr_columns_text(table, text);
}

static void add_place_in_queue(struct pr_columns *table, const json_t *queue)
{
    const json_t *ahead = json_object_get(queue, "ahead");
    int64_t unnamed = pr_number(queue, "position") - 1 - (int64_t)json_array_size(ahead);
    struct pr_buffer text = { 0 };
    json_t *other;
    size_t i;

    pr_buffer_printf(&text, "%" PRId64 " of %" PRId64 ", at priority %" PRId64,
                     pr_number(queue, "position"), pr_number(queue, "length"),
                     pr_number(queue, "priority"));
    json_array_foreach (ahead, i, other) {
        char *label = pr_request_label(other);

        pr_buffer_printf(&text, "%s%s", i ? ", " : ", behind ", label);
        free(label);
    }
    if (unnamed)
        pr_buffer_printf(&text, " and %" PRId64 " more", unnamed);
    add_fact(table, "Queue:", text.data);
    pr_buffer_free(&text);
}

static void add_start(struct pr_columns *table, const char *start, const char *now)
{
    pr_columns_cell(table, PR_BOLD, "Start:");
    if (start)
        pr_columns_cell(table, PR_PLAIN, "estimated at %s, in %s", start,
                        pr_time_between(now, start).text);
    else
        pr_columns_text(table, "no estimate");
}

static void print_request(const json_t *request, const json_t *queue, const char *now)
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
    if (json_is_object(queue))
        add_place_in_queue(&table, queue);
    if (pr_same_text(state, "refused") || pr_json_text(request, "estimatedStart"))
        add_start(&table, pr_json_text(request, "estimatedStart"), now);
    if (json_is_object(booking)) {
        pr_columns_cell(&table, PR_BOLD, "Booked on:");
        pr_cell_places(&table, json_object_get(booking, "nodes"));
        pr_columns_cell(&table, PR_BOLD, "Time left:");
        pr_cell_time_left(&table, booking);
    }
    pr_columns_print(&table);
}

static void add_pod_set(struct pr_columns *table, const json_t *set,
                        const json_t *analysis PR_UNUSED)
{
    pr_columns_text(table, pr_json_text(set, "name"));
    pr_columns_cell(table, pr_number(set, "fit") < pr_number(set, "pods") ? PR_YELLOW : PR_GREEN,
                    "%" PRId64 "/%" PRId64, pr_number(set, "fit"), pr_number(set, "pods"));
}

static void add_cause(struct pr_columns *table, const json_t *cause,
                      const json_t *analysis PR_UNUSED)
{
    pr_columns_cell(table, PR_PLAIN, "%" PRId64, pr_number(cause, "nodes"));
    pr_columns_text(table, pr_json_text(cause, "cause"));
}

static void add_booking(struct pr_columns *table, const json_t *blocker, const json_t *analysis)
{
    pr_cell_request(table, blocker);
    pr_columns_cell(table, PR_PLAIN, "%" PRId64, pr_number(blocker, "booking.pods"));
    pr_cell_places(table, pr_json_at(blocker, "booking.nodes"));
    pr_cell_time_left(table, json_object_get(blocker, "booking"));
    pr_columns_cell(table, PR_PLAIN, "%" PRId64 "/%" PRId64, pr_number(blocker, "fitWithout"),
                    pr_number(analysis, "pods"));
}

/* The first of the job's resources that it needs the largest part of. */
static const json_t *scarcest_room(const json_t *analysis)
{
    json_t *room, *scarcest = NULL;
    double most = -1;
    size_t i;

    json_array_foreach (json_object_get(analysis, "resources"), i, room) {
        double part = (double)pr_number(room, "needed") / ((double)pr_number(room, "free") + 0.5);

        if (part > most) {
            most = part;
            scarcest = room;
        }
    }
    return scarcest;
}

static void add_owner(struct pr_columns *table, const json_t *owner, const json_t *analysis)
{
    const json_t *room = scarcest_room(analysis);
    const json_t *used =
        json_object_get(json_object_get(owner, "resources"), pr_json_text(room, "name"));

    pr_columns_text(table, pr_json_text(owner, "owner"));
    pr_columns_text(table, pr_json_text(owner, "namespace"));
    pr_columns_cell(table, PR_PLAIN, "%zu", json_array_size(json_object_get(owner, "pods")));
    pr_cell_amount(table, room, json_integer_value(used));
    pr_cell_places(table, json_object_get(owner, "nodes"));
}

static void print_conclusion(const json_t *analysis, const char *now)
{
    const char *room_at = pr_json_text(analysis, "roomAt");
    int64_t at_best = pr_number(analysis, "fitWithoutBookings"), pods = pr_number(analysis, "pods");

    if (json_is_true(json_object_get(analysis, "fits")))
        pr_print_line(PR_GREEN, "All its pods fit now.");
    else if (json_is_true(pr_json_at(analysis, "refusal.never")))
        pr_print_line(PR_RED, "No node could take a pod of \"%s\", even when empty.",
                      pr_json_text(analysis, "refusal.podSet"));
    else if (room_at)
        pr_print_line(PR_YELLOW,
                      "It fits in %s, if bookings run out unused and nothing else changes.",
                      pr_time_between(now, room_at).text);
    else if (at_best == pods)
        pr_print_line(PR_YELLOW, "It would fit but for bookings that have no time limit.");
    else
        pr_print_line(PR_YELLOW,
                      "With no bookings at all, %" PRId64 " of %" PRId64
                      " would fit: pods must end, or nodes be added.",
                      at_best, pods);
}

static void print_tables(const json_t *report)
{
    const char *now = pr_json_text(report, "time");
    const json_t *analysis = json_object_get(report, "analysis");

    pr_print_what_if(json_object_get(report, "whatIf"));
    print_request(json_object_get(report, "request"), json_object_get(report, "queue"), now);
    pr_print_gap();
    if (!json_is_object(analysis)) {
        pr_print_line(PR_RED, "Its pods were not tried on the nodes: %s",
                      pr_json_text(report, "problem"));
        return;
    }
    char *owner_headings = pr_format("PODS IN THE WAY\tNAMESPACE\tPODS\t%s\tNODES",
                                     pr_json_text_or(scarcest_room(analysis), "name", ""));

    pr_print_rows(analysis, "podSets", SIZE_MAX, "POD SET\tFIT NOW", add_pod_set);
    pr_print_rows(analysis, "refusal.causes", SIZE_MAX, "NODES\tWHY THEY TAKE NO MORE", add_cause);
    pr_print_line(PR_PLAIN, "Ready nodes whose labels and taints admit its pods: %" PRId64,
                  pr_number(analysis, "eligibleNodes"));
    pr_print_rooms(analysis);
    pr_print_gap();
    pr_print_rows(analysis, "inTheWay", MAX_BLOCKERS_SHOWN,
                  "BOOKING IN THE WAY\tPODS\tNODES\tTIME LEFT\tFIT WITHOUT IT", add_booking);
    pr_print_rows(analysis, "podsInTheWay", MAX_BLOCKERS_SHOWN, owner_headings, add_owner);
    free(owner_headings);
    print_conclusion(analysis, now);
}

static int explain(const struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                   struct pr_error *err)
{
    const struct pr_owners *owners = snapshot->settings.observer.context;
    size_t count;
    struct pr_request_summary *requests = pr_engine_requests(snapshot->engine, &count);
    const struct pr_request_summary *request =
        pr_find_request(snapshot, arguments, owners, requests, count, err);
    json_t *report = request ? pr_explain_request(snapshot, owners, request) : NULL;

    free(requests);
    if (!report)
        return -1;
    if (!pr_report_print(arguments, report))
        print_tables(report);
    json_decref(report);
    return PR_EXIT_OK;
}

static void see(void *owners, enum pr_kind kind, const json_t *object, bool from_file PR_UNUSED)
{
    pr_owners_see(owners, kind, object);
}

static int run(const struct pr_arguments *arguments)
{
    struct pr_owners owners = { 0 };
    struct pr_snapshot snapshot = { .settings.observer.context = &owners, .seen = see };
    int status = pr_run_on_snapshot(arguments, &snapshot, true, explain);

    pr_owners_free(&owners);
    return status;
}

const struct pr_command pr_explain_command = {
    .name = "explain",
    .operands = "NAME [FILE...]",
    .min_operands = 1,
    .max_operands = PR_ANY_OPERANDS,
    .summary = "say why a request does not fit, and what is in its way",
    .description = "Tells how many of a request's pods fit now, why the others do not, whose pods\n"
                   "and bookings are in the way, its place in the queue and its estimated start.\n"
                   "NAME may be NAMESPACE/NAME, reservation/NAME, or an owner such as job/NAME.\n"
                   "Reads the cluster and never writes to it. Given files, it reads those instead\n"
                   "and decides their requests first.\n"
                   "Exit status: 0, or 2 if there is no such request or the input is bad.\n",
    .examples = "kubectl provreq explain train-llm -n research\n"
                "kubectl provreq explain job/train --add-node gpu-1=2\n"
                "provreq explain fine-tune -f conf/examples/demo.yaml\n",
    .options =
        (const struct pr_option[]){
            { "namespace", 'n', "NAME", "the request's namespace" },
            PR_WHAT_IF_OPTIONS,
            PR_SNAPSHOT_OPTIONS,
            { 0 },
        },
    .run = run,
};
