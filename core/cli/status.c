/* provreq status */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "cli/report.h"
#include "cli/room.h"

static json_t *report_requests(const struct pr_snapshot *snapshot, const char *namespace_name)
{
    size_t count;
    struct pr_request_summary *requests = pr_engine_requests(snapshot->engine, &count);
    json_t *reports = json_array();

    for (size_t i = 0; i < count; i++)
        if (!namespace_name || !pr_kind_info(requests[i].kind)->namespaced ||
            strcmp(requests[i].namespace_name, namespace_name) == 0)
            pr_json_append(reports, pr_report_request(snapshot, &requests[i]));
    free(requests);
    return reports;
}

/* Nodes, grouped by a key such as a resource or a label's value. Start from { 0 }. */
struct grouping {
    struct member {
        const char *key; /* interned, or NULL */
        pr_node_id node;
    } * members;
    size_t count, taken;
    const char *key; /* these two are of the current group */
    struct pr_bitmap nodes;
};

/* The nodes that have no key come last. */
static int by_key(const void *a, const void *b)
{
    const char *x = ((const struct member *)a)->key, *y = ((const struct member *)b)->key;

    return x && y ? strcmp(x, y) : !x - !y;
}

/* Goes through the groups in the order of their keys, and frees the grouping after the last. */
static bool next_group(struct grouping *grouping)
{
    if (grouping->taken == grouping->count) {
        pr_bitmap_free(&grouping->nodes);
        free(grouping->members);
        return false;
    }
    if (!grouping->taken)
        qsort(grouping->members, grouping->count, sizeof *grouping->members, by_key);
    grouping->key = grouping->members[grouping->taken].key;
    pr_bitmap_clear_all(&grouping->nodes);
    while (grouping->taken < grouping->count &&
           grouping->members[grouping->taken].key == grouping->key)
        pr_bitmap_set(&grouping->nodes, grouping->members[grouping->taken++].node);
    return true;
}

enum access {
    OPEN,
    CORDONED,
    TAINTED,
};

/* A taint that is named after one of the node's resources, as GPU nodes often have, keeps out only
 * the pods that do not ask for that resource. */
static enum access access_to(const struct pr_cluster *cluster, pr_node_id id)
{
    json_t *node = pr_node_to_json(cluster, id), *taint;
    enum access access = pr_json_at(node, "spec.unschedulable") ? CORDONED : OPEN;
    size_t i;

    json_array_foreach (pr_json_at(node, "spec.taints"), i, taint)
        if (access == OPEN && !pr_same_text(pr_json_text(taint, "effect"), "PreferNoSchedule") &&
            !json_object_get(pr_json_at(node, "status.allocatable"), pr_json_text(taint, "key")))
            access = TAINTED;
    json_decref(node);
    return access;
}

/* Each resource is summed over the nodes that offer it, since names may differ on each node. */
static json_t *report_resources(const struct pr_cluster *cluster, const struct pr_bitmap *ready,
                                const struct pr_bitmap *open)
{
    struct grouping grouping = { 0 };
    json_t *rooms = json_array();

    PR_BITMAP_EACH (node, ready) {
        size_t count;
        const struct pr_amount *amounts = pr_node_resources(cluster, node, &count);

        for (size_t i = 0; i < count; i++)
            PR_APPEND(grouping.members, grouping.count) =
                (struct member){ amounts[i].resource, node };
    }
    while (next_group(&grouping))
        pr_json_append(rooms, pr_report_room(cluster, &grouping.nodes, open, grouping.key));
    return rooms;
}

static void add_room_of(const struct pr_cluster *cluster, const struct pr_bitmap *nodes,
                        json_t *report)
{
    struct pr_bitmap ready = { 0 }, open = { 0 };
    json_int_t counts[TAINTED + 1] = { 0 };

    pr_bitmap_copy(&ready, nodes);
    pr_bitmap_and(&ready, pr_cluster_ready_nodes(cluster));
    PR_BITMAP_EACH (node, &ready) {
        enum access access = access_to(cluster, node);

        counts[access]++;
        if (access == OPEN)
            pr_bitmap_set(&open, node);
    }
    pr_json_set(report, "nodes",
                json_pack("{sI sI sI sI}", "total", (json_int_t)pr_bitmap_count(nodes), "ready",
                          (json_int_t)pr_bitmap_count(&ready), "cordoned", counts[CORDONED],
                          "tainted", counts[TAINTED]));
    pr_json_set(report, "resources", report_resources(cluster, &ready, &open));
    pr_json_set(report, "deviceClasses", pr_report_device_classes(cluster, &ready, &open, NULL));
    pr_bitmap_free(&ready);
    pr_bitmap_free(&open);
}

static json_t *report_groups(const struct pr_cluster *cluster, const char *label)
{
    struct grouping grouping = { 0 };
    json_t *groups = json_array();

    PR_BITMAP_EACH (node, pr_cluster_nodes(cluster))
        PR_APPEND(grouping.members, grouping.count) =
            (struct member){ pr_node_label(cluster, node, label), node };
    while (next_group(&grouping)) {
        json_t *group = json_pack("{ss?}", "value", grouping.key);

        add_room_of(cluster, &grouping.nodes, group);
        pr_json_append(groups, group);
    }
    return groups;
}

static json_t *make_report(const struct pr_snapshot *snapshot, const char *namespace_name,
                           const char *label)
{
    const struct pr_cluster *cluster = pr_engine_cluster(snapshot->engine);
    json_t *report = pr_report_begin(snapshot, "StatusReport");

    pr_json_set(report, "namespace", pr_text_or_null(namespace_name));
    pr_json_set(report, "requests", report_requests(snapshot, namespace_name));
    add_room_of(cluster, pr_cluster_nodes(cluster), report);
    if (snapshot->one_namespace)
        pr_json_set(report, "nodes", json_null());
    pr_json_set(report, "groupBy", pr_text_or_null(label));
    pr_json_set(report, "groups", label ? report_groups(cluster, label) : json_array());
    return report;
}

static void add_reason(struct pr_columns *table, const json_t *request)
{
    const char *message = pr_json_text(request, "message");
    const char *reason = pr_json_text_or(request, "reason", message);

    if (json_is_object(json_object_get(request, "booking")) &&
        json_is_true(json_object_get(request, "notHeld")))
        pr_columns_cell(table, PR_PLAIN, "%s; not held against other pods", reason);
    else
        pr_columns_text(table, reason);
}

static void add_request(struct pr_columns *table, const json_t *request, const json_t *report)
{
    const char *state = pr_json_text(request, "state");
    const char *created = pr_json_text(request, "created");

    pr_cell_request(table, request);
    pr_columns_cell(table, pr_outcome_colour(state), "%s", state);
    pr_columns_cell(table, PR_PLAIN, "%" PRId64 "/%" PRId64, pr_number(request, "booking.pods"),
                    pr_number(request, "pods"));
    pr_cell_places(table, pr_json_at(request, "booking.nodes"));
    pr_cell_time_left(table, json_object_get(request, "booking"));
    pr_columns_text(table, pr_time_between(created, pr_json_text(report, "time")).text);
    add_reason(table, request);
}

/* Of the whole report or of a group, which both have `nodes` and `resources`. */
static void print_room(const json_t *part, const char *title)
{
    int64_t cordoned = pr_number(part, "nodes.cordoned");
    int64_t tainted = pr_number(part, "nodes.tainted");
    struct pr_buffer closed = { 0 };

    if (cordoned)
        pr_buffer_printf(&closed, ", %" PRId64 " cordoned", cordoned);
    if (tainted)
        pr_buffer_printf(&closed, ", %" PRId64 " tainted", tainted);
    pr_print_line(PR_PLAIN, "Ready nodes%s: %" PRId64 " of %" PRId64 "%s", title,
                  pr_number(part, "nodes.ready"), pr_number(part, "nodes.total"),
                  pr_buffer_text(&closed));
    pr_buffer_free(&closed);
    pr_print_rooms(part);
}

static void print_tables(const json_t *report)
{
    const char *namespace_name = pr_json_text(report, "namespace");
    const char *label = pr_json_text(report, "groupBy");
    json_t *group;
    size_t i;

    pr_print_rows(report, "requests", SIZE_MAX,
                  "REQUEST\tSTATE\tBOOKED\tNODES\tTIME LEFT\tAGE\tREASON", add_request);
    if (!json_array_size(json_object_get(report, "requests"))) {
        if (namespace_name)
            pr_print_line(PR_PLAIN, "No requests in the namespace %s; -A shows all.",
                          namespace_name);
        else
            pr_print_line(PR_PLAIN, "No requests.");
        pr_print_gap();
    }
    if (!json_is_object(json_object_get(report, "nodes")))
        pr_print_line(PR_PLAIN, "Free room is not shown: that takes the right to list nodes, and "
                                "pods and requests in all namespaces.");
    else if (!json_array_size(json_object_get(report, "groups")))
        print_room(report, "");
    json_array_foreach (json_object_get(report, "groups"), i, group) {
        const char *value = pr_json_text(group, "value");
        char *title =
            value ? pr_format(" with %s=%s", label, value) : pr_format(" without %s", label);

        if (i)
            pr_print_gap();
        print_room(group, title);
        free(title);
    }
}

static int show(const struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                struct pr_error *err PR_UNUSED)
{
    bool all = pr_option_given(arguments, "all-namespaces") ||
               (!snapshot->client && !pr_option_given(arguments, "namespace"));
    json_t *report = make_report(snapshot, all ? NULL : snapshot->namespace_name,
                                 pr_option_value(arguments, "group-by"));

    if (!pr_report_print(arguments, report))
        print_tables(report);
    json_decref(report);
    return PR_EXIT_OK;
}

static int run(const struct pr_arguments *arguments)
{
    return pr_run_on_snapshot(arguments, &(struct pr_snapshot){ 0 }, false, show);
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
                "provreq status -A --group-by topology.kubernetes.io/zone\n"
                "kubectl provreq status -n research -o json\n"
                "provreq status -f conf/examples/demo.yaml\n",
    .options =
        (const struct pr_option[]){
            { "namespace", 'n', "NAME", "list the requests of this namespace" },
            { "all-namespaces", 'A', NULL, "list the requests of every namespace" },
            { "group-by", 0, "LABEL", "show the room for each value of this node label" },
            PR_SNAPSHOT_OPTIONS,
            { 0 },
        },
    .run = run,
};
