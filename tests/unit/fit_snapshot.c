#include "fit_snapshot.h"

#include <check.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "../yaml_text.h"

void snapshot_start(struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){ .cluster = pr_cluster_create(NULL) };
    snapshot->job.sets = snapshot->sets;
    snapshot->job.candidates = pr_cluster_ready_nodes(snapshot->cluster);
}

void snapshot_end(struct snapshot *snapshot)
{
    for (size_t set = 0; set < PR_MAX_POD_SETS; set++)
        pr_pod_info_destroy(snapshot->pod_infos[set]);
    pr_placement_free(&snapshot->placement);
    pr_buffer_free(&snapshot->text);
    pr_cluster_destroy(snapshot->cluster);
}

json_t *snapshot_parse(const char *format, ...)
{
    struct pr_error err;
    va_list args;

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    json_t *value = yaml_parse("snapshot", text, strlen(text), &err);
    if (!value)
        ck_abort_msg("%s in %s", err.text, text);
    free(text);
    return value;
}

void snapshot_put_json(struct snapshot *snapshot, const json_t *object)
{
    const char *name = pr_json_text_or(object, "kind", "");
    struct pr_error err;
    enum pr_kind kind = 0;

    while (kind < PR_KIND_COUNT && strcmp(pr_kind_info(kind)->name, name) != 0)
        kind++;
    if (kind == PR_KIND_COUNT)
        ck_abort_msg("unknown kind \"%s\"", name);
    if (kind == PR_KIND_POD && !pr_json_text(object, "metadata.uid"))
        pr_json_set(pr_json_at(object, "metadata"), "uid",
                    json_sprintf("u%u", snapshot->pod_count++));
    if (pr_cluster_put(snapshot->cluster, kind, object, &err))
        ck_abort_msg("%s", err.text);
}

static void put_and_release(struct snapshot *snapshot, json_t *object)
{
    snapshot_put_json(snapshot, object);
    json_decref(object);
}

void snapshot_put(struct snapshot *snapshot, const char *objects)
{
    json_t *list = snapshot_parse("[%s]", objects);

    for (size_t i = 0; i < json_array_size(list); i++)
        snapshot_put_json(snapshot, json_array_get(list, i));
    json_decref(list);
}

static json_t *make_node(const char *name, const char *labels, const char *room, const char *spec)
{
    return snapshot_parse("{kind: Node, metadata: {name: '%s', labels: {" HOST ": '%s', %s}},"
                          " spec: {%s}, status: {allocatable: {%s%s},"
                          " conditions: [{type: Ready, status: 'True'}]}}",
                          name, name, labels, spec, strstr(room, "pods:") ? "" : "pods: 110, ",
                          room);
}

void snapshot_node(struct snapshot *snapshot, const char *name, const char *labels,
                   const char *room, const char *spec)
{
    put_and_release(snapshot, make_node(name, labels, room, spec));
}

pr_node_id snapshot_planned_node(struct snapshot *snapshot, const char *name, const char *labels,
                                 const char *room)
{
    json_t *like = make_node(name, labels, room, "");
    pr_node_id node = pr_cluster_plan_node(snapshot->cluster, name, like, NULL);

    ck_assert_uint_ne(node, PR_NO_NODE);
    json_decref(like);
    return node;
}

static json_t *make_pod(struct snapshot *snapshot, const char *labels, const char *spec)
{
    return snapshot_parse("{kind: Pod, metadata: {name: p%u, namespace: default,"
                          " labels: {%s}}, spec: {%s%s}}",
                          snapshot->pod_count++, labels,
                          strstr(spec, "containers:") ? "" : "containers: [{name: main}], ", spec);
}

void snapshot_pod(struct snapshot *snapshot, const char *node, const char *labels, const char *spec)
{
    json_t *pod = make_pod(snapshot, labels, spec);

    pr_json_set_text(pr_json_at(pod, "spec"), "nodeName", node);
    put_and_release(snapshot, pod);
}

void snapshot_nominee(struct snapshot *snapshot, const char *node, const char *labels,
                      const char *spec)
{
    json_t *pod = make_pod(snapshot, labels, spec);

    pr_json_set(pod, "status", snapshot_parse("{phase: Pending, nominatedNodeName: '%s'}", node));
    put_and_release(snapshot, pod);
}

static struct pr_pod_info *make_pod_info(const struct snapshot *snapshot, const json_t *pod)
{
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err;

    if (pr_pod_info_of_spec(snapshot->cluster, "default", pod, &pod_info, &err) != PR_POD_INFO_OK)
        ck_abort_msg("%s", err.text);
    return pod_info;
}

void snapshot_hold(struct snapshot *snapshot, const char *node, int64_t count, const char *labels,
                   const char *spec)
{
    json_t *pod = make_pod(snapshot, labels, spec);
    struct pr_pod_info *pod_info = make_pod_info(snapshot, pod);

    pr_cluster_hold(snapshot->cluster, pr_cluster_pin_node(snapshot->cluster, node),
                    pod_info->footprint, count);
    pr_pod_info_destroy(pod_info);
    json_decref(pod);
}

void snapshot_set_json(struct snapshot *snapshot, const char *name, int64_t count,
                       const json_t *pod)
{
    size_t set = snapshot->job.set_count++;

    snapshot->pod_infos[set] = make_pod_info(snapshot, pod);
    snapshot->sets[set] =
        (struct pr_pod_set){ .name = name, .pod_info = snapshot->pod_infos[set], .count = count };
}

void snapshot_set(struct snapshot *snapshot, const char *name, int64_t count, const char *labels,
                  const char *spec)
{
    json_t *pod = make_pod(snapshot, labels, spec);

    snapshot_set_json(snapshot, name, count, pod);
    json_decref(pod);
}

bool snapshot_place(struct snapshot *snapshot)
{
    const struct pr_placement *placement = &snapshot->placement;
    bool granted = pr_fit_place(snapshot->cluster, &snapshot->job, &snapshot->placement);
    int64_t sums[PR_MAX_POD_SETS] = { 0 };
    bool whole = true;

    for (size_t i = 0; i < placement->assignment_count; i++)
        sums[placement->assignments[i].set] += placement->assignments[i].count;
    for (size_t set = 0; set < snapshot->job.set_count; set++) {
        if (sums[set] != placement->placed[set] || sums[set] > snapshot->sets[set].count)
            ck_abort_msg("the spots of set %zu do not add up: %s", set,
                         snapshot_assignments(snapshot));
        whole = whole && sums[set] == snapshot->sets[set].count;
    }
    if (granted != whole)
        ck_abort_msg("the verdict does not match %s", snapshot_assignments(snapshot));
    if (!pr_fit_verify(snapshot->cluster, &snapshot->job, placement->assignments,
                       placement->assignment_count))
        ck_abort_msg("%s does not verify", snapshot_assignments(snapshot));
    return granted;
}

const char *snapshot_assignments(struct snapshot *snapshot)
{
    const struct pr_assignment *assignments = snapshot->placement.assignments;

    pr_buffer_free(&snapshot->text);
    for (size_t i = 0; i < snapshot->placement.assignment_count; i++) {
        if (i)
            pr_buffer_puts(&snapshot->text,
                           assignments[i].set == assignments[i - 1].set ? " " : " | ");
        pr_buffer_printf(&snapshot->text, "%s:%" PRId64,
                         pr_node_name(snapshot->cluster, assignments[i].node),
                         assignments[i].count);
    }
    return pr_buffer_text(&snapshot->text);
}

const char *snapshot_refusal(struct snapshot *snapshot)
{
    struct pr_refusal refusal = { 0 };

    pr_fit_explain(snapshot->cluster, &snapshot->job, &snapshot->placement, &refusal);
    pr_buffer_free(&snapshot->text);
    pr_refusal_describe(&refusal, &snapshot->job, &snapshot->text);
    pr_refusal_free(&refusal);
    return pr_buffer_text(&snapshot->text);
}
