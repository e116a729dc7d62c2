#include "sim/what_if.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/spelling.h"
#include "fit/fit.h"
#include "model/template_node.h"

static json_t *made(json_t **object)
{
    if (!*object)
        *object = json_object();
    return *object;
}

void pr_what_if_drain(struct pr_what_if *what_if, const char *node)
{
    (void)json_object_set_new_nocheck(made(&what_if->drained), node, json_true());
}

void pr_what_if_copy(struct pr_what_if *what_if, const char *node, int64_t count)
{
    count += json_integer_value(json_object_get(what_if->copies, node));
    (void)json_object_set_new_nocheck(made(&what_if->copies), node, json_integer(count));
}

void pr_what_if_free(struct pr_what_if *what_if)
{
    json_decref(what_if->drained);
    json_decref(what_if->copies);
    json_decref(what_if->nodes);
    json_decref(what_if->pods);
    json_decref(what_if->moved);
}

void pr_what_if_see(struct pr_what_if *what_if, enum pr_kind kind, const json_t *object)
{
    if (!pr_what_if_is_asked(what_if) || (kind != PR_KIND_NODE && kind != PR_KIND_POD))
        return;
    const char *node =
        pr_json_text_or(object, kind == PR_KIND_NODE ? "metadata.name" : "spec.nodeName", "");
    const char *uid = pr_json_text_or(object, "metadata.uid", "");

    if (!json_object_get(what_if->drained, node) && !json_object_get(what_if->copies, node))
        (void)json_object_del(what_if->pods, uid);
    else if (kind == PR_KIND_NODE)
        pr_json_set(made(&what_if->nodes), node, json_deep_copy(object));
    else
        pr_json_set(made(&what_if->pods), uid, json_deep_copy(object));
}

static int check_nodes(const struct pr_what_if *what_if, const struct pr_cluster *cluster,
                       json_t *names, struct pr_error *err)
{
    const char *name;
    json_t *unused;

    json_object_foreach (names, name, unused) {
        struct pr_spelling spelling = { .word = name };

        if (json_object_get(what_if->nodes, name))
            continue;
        PR_BITMAP_EACH (node, pr_cluster_nodes(cluster))
            pr_spelling_offer(&spelling, pr_node_name(cluster, node));
        return spelling.best ? pr_fail(err, "there is no node \"%s\"; did you mean \"%s\"?", name,
                                       spelling.best)
                             : pr_fail(err, "there is no node \"%s\"", name);
    }
    return 0;
}

static bool is_daemon(const json_t *pod)
{
    return pr_json_find(pr_json_at(pod, "metadata.ownerReferences"), "kind", "DaemonSet") != NULL;
}

static const struct pr_footprint *running(const struct pr_cluster *cluster, const json_t *pod)
{
    return pr_cluster_find_pod(cluster, pr_json_text_or(pod, "metadata.uid", ""));
}

/* A healthy node like this one, with its DaemonSets' pods and no others. */
static json_t *template_like(const struct pr_what_if *what_if, const struct pr_cluster *cluster,
                             const char *name)
{
    pr_node_id id = pr_cluster_find_node(cluster, name);
    json_t *template = pr_node_template(cluster, id), *taints = pr_json_at(template, "spec.taints");
    const char *uid;
    json_t *pod;

    (void)json_object_del(json_object_get(template, "spec"), "unschedulable");
    for (size_t i = json_array_size(taints); i--;) {
        const char *key = pr_json_text(json_array_get(taints, i), "key");

        if (pr_starts_with(key, "node.kubernetes.io/") ||
            pr_same_text(key, "ToBeDeletedByClusterAutoscaler") ||
            pr_same_text(key, "karpenter.sh/disrupted"))
            (void)json_array_remove(taints, i);
    }
    pr_node_add_local_storage(cluster, id, pr_json_ensure_object(template, "localStorage"));
    if (!json_object_get(template, "staticPods"))
        pr_json_set(template, "staticPods", json_array());
    json_object_foreach (what_if->pods, uid, pod)
        if (pr_same_text(pr_json_text(pod, "spec.nodeName"), name) && is_daemon(pod) &&
            running(cluster, pod))
            pr_json_append(json_object_get(template, "staticPods"),
                           pr_footprint_to_json(running(cluster, pod)));
    return template;
}

static void add_copies(struct pr_what_if *what_if, struct pr_simulation *simulation,
                       const char *name, int64_t count)
{
    const struct pr_cluster *cluster = pr_engine_cluster(pr_simulation_engine(simulation));
    json_t *node = template_like(what_if, cluster, name), *unused;
    json_t *labels = pr_json_at(node, "metadata.labels");
    const char *key;

    for (int64_t serial = 1; count; serial++) {
        char *copy = pr_format("extra-%" PRId64, serial);

        if (pr_cluster_find_node(cluster, copy) == PR_NO_NODE) {
            pr_json_set_text(json_object_get(node, "metadata"), "name", copy);
            pr_json_set_text(labels, "kubernetes.io/hostname", copy);
            json_object_foreach (json_object_get(node, "ownLabels"), key, unused)
                pr_json_set_text(labels, key, copy);
            pr_simulation_put_node(simulation, node);
            what_if->added++;
            count--;
        }
        free(copy);
    }
    json_decref(node);
}

/* The pod that its controller makes in its stead. It consumes no booking. */
static json_t *replacement_of(const json_t *evicted)
{
    json_t *pod = json_deep_copy(evicted), *metadata = json_object_get(pod, "metadata");

    pr_json_set(metadata, "uid", json_sprintf("%s-again", pr_json_text(evicted, "metadata.uid")));
    (void)json_object_del(metadata, "annotations");
    (void)json_object_del(pod, "status");
    (void)json_object_del(json_object_get(pod, "spec"), "nodeName");
    return pod;
}

static bool find_node_for(struct pr_cluster *cluster, json_t *pod)
{
    struct pr_pod_set set = { .name = "evicted", .count = 1 };
    struct pr_job job = { &set, 1, pr_cluster_ready_nodes(cluster), .spares_expendables = true };
    struct pr_placement placement = { 0 };
    struct pr_pod_info *pod_info;
    struct pr_error why;

    if (pr_pod_info_of_spec(cluster, pr_json_text_or(pod, "metadata.namespace", ""), pod, &pod_info,
                            &why) != PR_POD_INFO_OK)
        return false;
    set.pod_info = pod_info;
    bool found = pr_fit_place(cluster, &job, &placement);
    if (found)
        pr_json_set_text(json_object_get(pod, "spec"), "nodeName",
                         pr_node_name(cluster, placement.assignments[0].node));
    pr_placement_free(&placement);
    pr_pod_info_destroy(pod_info);
    return found;
}

/* As kubectl drain does. The new pods do not queue, so they get room before any request. */
static void evict_pods(struct pr_what_if *what_if, struct pr_simulation *simulation)
{
    struct pr_engine *engine = pr_simulation_engine(simulation);
    json_t *pending = json_array(), *pod;
    const char *uid;
    size_t i;

    json_object_foreach (what_if->pods, uid, pod) {
        if (!json_object_get(what_if->drained, pr_json_text(pod, "spec.nodeName")) ||
            !running(pr_engine_cluster(engine), pod) || is_daemon(pod) ||
            pr_json_annotation(pod, "kubernetes.io/config.mirror"))
            continue;
        pr_engine_remove(engine, PR_KIND_POD, pod);
        what_if->evicted++;
        if (json_array_size(pr_json_at(pod, "metadata.ownerReferences")) &&
            !pr_json_at(pod, "metadata.deletionTimestamp"))
            pr_json_append(pending, replacement_of(pod));
    }
    what_if->moved = json_array();
    json_array_foreach (pending, i, pod) {
        if (find_node_for(pr_engine_cluster(engine), pod)) {
            pr_simulation_put(simulation, PR_KIND_POD, pod);
            pr_json_append(what_if->moved, json_incref(pod));
        } else {
            what_if->without_room++;
        }
    }
    json_decref(pending);
}

int pr_what_if_apply(struct pr_what_if *what_if, struct pr_simulation *simulation,
                     struct pr_error *err)
{
    const struct pr_cluster *cluster = pr_engine_cluster(pr_simulation_engine(simulation));
    const char *name;
    json_t *value;

    if (check_nodes(what_if, cluster, what_if->copies, err) != 0 ||
        check_nodes(what_if, cluster, what_if->drained, err) != 0)
        return -1;
    json_object_foreach (what_if->copies, name, value)
        add_copies(what_if, simulation, name, json_integer_value(value));
    json_object_foreach (what_if->drained, name, value) {
        json_t *node = json_object_get(what_if->nodes, name);

        pr_json_set(pr_json_ensure_object(node, "spec"), "unschedulable", json_true());
        pr_simulation_put(simulation, PR_KIND_NODE, node);
    }
    evict_pods(what_if, simulation);
    return 0;
}
