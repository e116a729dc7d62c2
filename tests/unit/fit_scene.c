#include "fit_scene.h"

#include <check.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "files/yaml.h"

void scene_start(struct scene *scene)
{
    *scene = (struct scene){ .cluster = pr_cluster_create(NULL) };
    scene->job.sets = scene->sets;
    scene->job.candidates = pr_cluster_ready_nodes(scene->cluster);
}

void scene_end(struct scene *scene)
{
    for (size_t set = 0; set < PR_MAX_POD_SETS; set++)
        pr_pod_info_destroy(scene->pod_infos[set]);
    pr_placement_free(&scene->placement);
    pr_buffer_free(&scene->text);
    pr_cluster_destroy(scene->cluster);
}

json_t *scene_parse(const char *format, ...)
{
    struct pr_error err;
    va_list args;

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    json_t *value = pr_yaml_parse("scene", text, strlen(text), &err);
    if (!value)
        ck_abort_msg("%s in %s", err.text, text);
    free(text);
    return value;
}

void scene_put_json(struct scene *scene, const json_t *object)
{
    const char *name = pr_json_text_or(object, "kind", "");
    struct pr_error err;
    enum pr_kind kind = 0;

    while (kind < PR_KIND_COUNT && strcmp(pr_kind_info(kind)->name, name) != 0)
        kind++;
    if (kind == PR_KIND_COUNT)
        ck_abort_msg("unknown kind \"%s\"", name);
    if (kind == PR_KIND_POD && !pr_json_text(object, "metadata.uid"))
        pr_json_set(pr_json_at(object, "metadata"), "uid", json_sprintf("u%u", scene->pod_count++));
    if (pr_cluster_put(scene->cluster, kind, object, &err))
        ck_abort_msg("%s", err.text);
}

static void put_and_release(struct scene *scene, json_t *object)
{
    scene_put_json(scene, object);
    json_decref(object);
}

void scene_put(struct scene *scene, const char *objects)
{
    json_t *list = scene_parse("[%s]", objects);

    for (size_t i = 0; i < json_array_size(list); i++)
        scene_put_json(scene, json_array_get(list, i));
    json_decref(list);
}

static json_t *make_node(const char *name, const char *labels, const char *room, const char *spec)
{
    return scene_parse("{kind: Node, metadata: {name: '%s', labels: {" HOST ": '%s', %s}},"
                       " spec: {%s}, status: {allocatable: {%s%s},"
                       " conditions: [{type: Ready, status: 'True'}]}}",
                       name, name, labels, spec, strstr(room, "pods:") ? "" : "pods: 110, ", room);
}

void scene_node(struct scene *scene, const char *name, const char *labels, const char *room,
                const char *spec)
{
    put_and_release(scene, make_node(name, labels, room, spec));
}

pr_node_id scene_planned_node(struct scene *scene, const char *name, const char *labels,
                              const char *room)
{
    json_t *like = make_node(name, labels, room, "");
    pr_node_id node = pr_cluster_plan_node(scene->cluster, name, like, NULL);

    ck_assert_uint_ne(node, PR_NO_NODE);
    json_decref(like);
    return node;
}

static json_t *make_pod(struct scene *scene, const char *labels, const char *spec)
{
    return scene_parse("{kind: Pod, metadata: {name: p%u, namespace: default,"
                       " labels: {%s}}, spec: {%s%s}}",
                       scene->pod_count++, labels,
                       strstr(spec, "containers:") ? "" : "containers: [{name: main}], ", spec);
}

void scene_pod(struct scene *scene, const char *node, const char *labels, const char *spec)
{
    json_t *pod = make_pod(scene, labels, spec);

    pr_json_set_text(pr_json_at(pod, "spec"), "nodeName", node);
    put_and_release(scene, pod);
}

void scene_nominee(struct scene *scene, const char *node, const char *labels, const char *spec)
{
    json_t *pod = make_pod(scene, labels, spec);

    pr_json_set(pod, "status", scene_parse("{phase: Pending, nominatedNodeName: '%s'}", node));
    put_and_release(scene, pod);
}

static struct pr_pod_info *make_pod_info(const struct scene *scene, const json_t *pod)
{
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err;

    if (pr_pod_info_of_spec(scene->cluster, "default", pod, &pod_info, &err) != PR_POD_INFO_OK)
        ck_abort_msg("%s", err.text);
    return pod_info;
}

void scene_hold(struct scene *scene, const char *node, int64_t count, const char *labels,
                const char *spec)
{
    json_t *pod = make_pod(scene, labels, spec);
    struct pr_pod_info *pod_info = make_pod_info(scene, pod);

    pr_cluster_hold(scene->cluster, pr_cluster_pin_node(scene->cluster, node), pod_info->footprint,
                    count);
    pr_pod_info_destroy(pod_info);
    json_decref(pod);
}

void scene_set_json(struct scene *scene, const char *name, int64_t count, const json_t *pod)
{
    size_t set = scene->job.set_count++;

    scene->pod_infos[set] = make_pod_info(scene, pod);
    scene->sets[set] = (struct pr_pod_set){ name, scene->pod_infos[set], count };
}

void scene_set(struct scene *scene, const char *name, int64_t count, const char *labels,
               const char *spec)
{
    json_t *pod = make_pod(scene, labels, spec);

    scene_set_json(scene, name, count, pod);
    json_decref(pod);
}

bool scene_place(struct scene *scene)
{
    const struct pr_placement *placement = &scene->placement;
    bool granted = pr_fit_place(scene->cluster, &scene->job, &scene->placement);
    int64_t sums[PR_MAX_POD_SETS] = { 0 };
    bool whole = true;

    for (size_t i = 0; i < placement->assignment_count; i++)
        sums[placement->assignments[i].set] += placement->assignments[i].count;
    for (size_t set = 0; set < scene->job.set_count; set++) {
        if (sums[set] != placement->placed[set] || sums[set] > scene->sets[set].count)
            ck_abort_msg("the spots of set %zu do not add up: %s", set, scene_assignments(scene));
        whole = whole && sums[set] == scene->sets[set].count;
    }
    if (granted != whole)
        ck_abort_msg("the verdict does not match %s", scene_assignments(scene));
    if (!pr_fit_verify(scene->cluster, &scene->job, placement->assignments,
                       placement->assignment_count))
        ck_abort_msg("%s does not verify", scene_assignments(scene));
    return granted;
}

const char *scene_assignments(struct scene *scene)
{
    const struct pr_assignment *assignments = scene->placement.assignments;

    pr_buffer_free(&scene->text);
    for (size_t i = 0; i < scene->placement.assignment_count; i++) {
        if (i)
            pr_buffer_puts(&scene->text,
                           assignments[i].set == assignments[i - 1].set ? " " : " | ");
        pr_buffer_printf(&scene->text, "%s:%" PRId64,
                         pr_node_name(scene->cluster, assignments[i].node), assignments[i].count);
    }
    return pr_buffer_text(&scene->text);
}

const char *scene_refusal(struct scene *scene)
{
    struct pr_refusal refusal = { 0 };

    pr_fit_explain(scene->cluster, &scene->job, &scene->placement, &refusal);
    pr_buffer_free(&scene->text);
    pr_refusal_describe(&refusal, &scene->job, &scene->text);
    pr_refusal_free(&refusal);
    return pr_buffer_text(&scene->text);
}
