/* provreq status */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"
#include "cli/report.h"

static json_t *report_requests(const struct pr_snapshot *snapshot, const char *namespace_name)
{
    size_t count;
    struct pr_request_summary *requests =
        pr_engine_requests(pr_simulation_engine(snapshot->simulation), &count);
    json_t *reports = json_array();

    for (size_t i = 0; i < count; i++)
        if (!namespace_name || !pr_kind_info(requests[i].kind)->namespaced ||
            strcmp(requests[i].namespace_name, namespace_name) == 0)
            pr_json_append(reports, pr_report_request(snapshot, &requests[i]));
    free(requests);
    return reports;
}

struct offer {
    const char *resource;
    pr_node_id node;
};

static int by_resource(const void *a, const void *b)
{
    return strcmp(((const struct offer *)a)->resource, ((const struct offer *)b)->resource);
}

/* Each resource is summed over the nodes that offer it, since names may differ on each node. */
static json_t *report_resources(const struct pr_cluster *cluster)
{
    struct offer *offers = NULL;
    struct pr_bitmap nodes = { 0 };
    size_t count = 0, amount_count = 0;
    json_t *rooms = json_array();

    PR_BITMAP_EACH (node, pr_cluster_ready_nodes(cluster)) {
        const struct pr_amount *amounts = pr_node_resources(cluster, node, &amount_count);

        for (size_t i = 0; i < amount_count; i++)
            PR_APPEND(offers, count) = (struct offer){ amounts[i].resource, node };
    }
    if (count)
        qsort(offers, count, sizeof *offers, by_resource);
    for (size_t i = 0; i < count; i++) {
        pr_bitmap_set(&nodes, offers[i].node);
        if (i + 1 < count && offers[i + 1].resource == offers[i].resource)
            continue;
        pr_json_append(rooms, pr_report_room(cluster, &nodes, offers[i].resource));
        pr_bitmap_clear_all(&nodes);
    }
    pr_bitmap_free(&nodes);
    free(offers);
    return rooms;
}

static json_t *make_report(const struct pr_snapshot *snapshot, const char *namespace_name)
{
    const struct pr_cluster *cluster =
        pr_engine_cluster(pr_simulation_engine(snapshot->simulation));
    json_t *report = pr_report_begin(snapshot, "StatusReport");

    pr_json_set(report, "namespace", pr_text_or_null(namespace_name));
    pr_json_set(report, "requests", report_requests(snapshot, namespace_name));
    pr_json_set(report, "nodes",
                json_pack("{sI sI}", "total",
                          (json_int_t)pr_bitmap_count(pr_cluster_nodes(cluster)), "ready",
                          (json_int_t)pr_bitmap_count(pr_cluster_ready_nodes(cluster))));
    pr_json_set(report, "resources", report_resources(cluster));
    return report;
}

static void print_requests(const json_t *requests, pr_millis now)
{
    struct pr_columns table = { 0 };
    json_t *request;
    size_t i;

    pr_columns_head(&table, "REQUEST\tSTATE\tBOOKED\tNODES\tTIME LEFT\tAGE\tREASON");
    json_array_foreach (requests, i, request) {
        const char *state = pr_json_text(request, "state");
        pr_millis age = now - pr_time_parse_or(pr_json_text(request, "created"), now);

        pr_cell_request(&table, request);
        pr_columns_cell(&table, pr_outcome_colour(state), "%s", state);
        pr_columns_cell(&table, PR_PLAIN, "%" PRId64 "/%" PRId64,
                        pr_json_integer_or(request, "booking.pods", 0),
                        pr_json_integer_or(request, "pods", 0));
        pr_cell_places(&table, pr_json_at(request, "booking.nodes"));
        pr_cell_time_left(&table, json_object_get(request, "booking"));
        pr_columns_text(&table, pr_duration_text(PR_MAX(age, 0)).text);
        pr_columns_text(&table,
                        pr_json_text_or(request, "reason", pr_json_text(request, "message")));
    }
    pr_columns_print(&table);
}

static void print_tables(const json_t *report, pr_millis now)
{
    const char *namespace_name = pr_json_text(report, "namespace");
    const json_t *requests = json_object_get(report, "requests");
    struct pr_columns table = { 0 };
    json_t *room;
    size_t i;

    if (json_array_size(requests))
        print_requests(requests, now);
    else if (namespace_name)
        pr_print_line(PR_PLAIN, "No requests in the namespace %s; -A shows all.", namespace_name);
    else
        pr_print_line(PR_PLAIN, "No requests.");
    pr_print_gap();
    pr_print_line(PR_PLAIN, "Ready nodes: %" PRId64 " of %" PRId64,
                  pr_json_integer_or(report, "nodes.ready", 0),
                  pr_json_integer_or(report, "nodes.total", 0));
    if (!json_array_size(json_object_get(report, "resources")))
        return;
    pr_columns_head(&table, "RESOURCE\t" PR_ROOM_HEADINGS);
    json_array_foreach (json_object_get(report, "resources"), i, room) {
        pr_columns_text(&table, pr_json_text(room, "name"));
        pr_cells_room(&table, room);
    }
    pr_columns_print(&table);
}

static void show(const struct pr_snapshot *snapshot, const struct pr_arguments *arguments)
{
    bool all = pr_option_given(arguments, "all-namespaces") ||
               (snapshot->from_files && !pr_option_given(arguments, "namespace"));
    json_t *report = make_report(snapshot, all ? NULL : snapshot->namespace_name);

    if (!pr_report_print(arguments, report))
        print_tables(report, pr_simulation_now(snapshot->simulation));
    json_decref(report);
}

static int run(const struct pr_arguments *arguments)
{
    struct pr_snapshot snapshot = { 0 };
    struct pr_error err;
    int status = PR_EXIT_OK;

    if (pr_snapshot_open(&snapshot, arguments, &(struct pr_snapshot_options){ 0 }, &err) == 0)
        show(&snapshot, arguments);
    else
        status = pr_complain(PR_EXIT_BAD_INPUT, "%s", err.text);
    pr_snapshot_close(&snapshot);
    return status;
}

const struct pr_command pr_status_command = {
    .name = "status",
    .operands = "[FILE...]",
    .max_operands = PR_ANY_OPERANDS,
    .summary = "show requests, their bookings, and the room that is left",
    .description =
        "Lists requests and Reservations with their bookings and the time left, and the\n"
        "free, booked and used room of the ready nodes. Reads the cluster and never\n"
        "writes to it. Given files, it reads those instead and decides their requests.\n"
        "Exit status: 0, or 2 for bad input or a cluster that cannot be read.\n",
    .examples = "provreq status -A\n"
                "kubectl provreq status -n research -o json\n"
                "provreq status -f conf/examples/demo.yaml\n",
    .options =
        (const struct pr_option[]){
            { "namespace", 'n', "NAME", "list the requests of this namespace" },
            { "all-namespaces", 'A', NULL, "list the requests of every namespace" },
            PR_SNAPSHOT_OPTIONS,
            { 0 },
        },
    .run = run,
};
