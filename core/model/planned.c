/* What is counted before it exists: planned nodes, their pods, and a new node's DaemonSet pods. */
#include <stdlib.h>

#include "base/json.h"
#include "model/devices/private.h"

static const struct pr_planned_storage *read_storage(struct pr_pool *pool, const json_t *template)
{
    json_t *limits = pr_json_at(template, "attachLimits");
    json_t *local = pr_json_at(template, "localStorage"), *value;
    const char *key;

    if (!limits && !local)
        return NULL;
    struct pr_planned_storage *storage = pr_pool_array(pool, 1, sizeof *storage);
    struct pr_attach_limit *limit = pr_pool_array(pool, json_object_size(limits), sizeof *limit);
    struct pr_storage_capacity *capacity =
        pr_pool_array(pool, json_object_size(local), sizeof *capacity);

    *storage = (struct pr_planned_storage){
        .csi = { .limits = limit, .limit_count = json_object_size(limits) },
        .capacities = capacity,
        .capacity_count = json_object_size(local),
    };
    json_object_foreach (limits, key, value)
        *limit++ = (struct pr_attach_limit){ pr_pool_intern(pool, key), json_integer_value(value) };
    json_object_foreach (local, key, value)
        *capacity++ = (struct pr_storage_capacity){ .class_name = pr_pool_intern(pool, key),
                                                    .largest = json_integer_value(value) };
    return storage;
}

const struct pr_csi_node *pr_node_csi(const struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];

    if (node->state == PR_NODE_PLANNED)
        return node->storage ? &node->storage->csi : NULL;
    return pr_cluster_object(cluster, PR_KIND_CSI_NODE, "", node->name);
}

/* Gives a planned node what its template has beyond a Node's fields. */
static void complete_plan(struct pr_cluster *cluster, pr_node_id id, const json_t *template)
{
    struct pr_node *node = &cluster->nodes[id];
    struct pr_pool *pool = &node->record->pool;
    const char *key;
    json_t *value;
    size_t i;

    json_object_foreach (pr_json_at(template, "ownLabels"), key, value) {
        struct pr_labels *label = pr_pool_array(pool, 1, sizeof *label);

        *label = (struct pr_labels){ pr_pool_intern(pool, key), node->name, node->labels };
        node->labels = label;
        pr_node_codes_update(cluster, id);
    }
    node->storage = read_storage(pool, template);
    json_array_foreach (pr_json_at(template, "staticPods"), i, value) {
        const struct pr_footprint *footprint = pr_footprint_from_json(value, NULL);

        if (footprint)
            pr_cluster_plan_pod(cluster, id, footprint);
        pr_footprint_unref(footprint);
    }
}

pr_node_id pr_cluster_plan_node(struct pr_cluster *cluster, const char *name, const json_t *like,
                                struct pr_error *err)
{
    struct pr_reader reader = { .err = err };
    struct pr_field root = pr_field_root(&reader, like, "");
    pr_node_id id = pr_cluster_pin_node(cluster, name);

    if (cluster->nodes[id].state != PR_NODE_ABSENT) {
        pr_cluster_unpin_node(cluster, id);
        pr_fail(err, "there is a node named %s already", name);
        return PR_NO_NODE;
    }
    pr_node_read_placement(cluster, id, &root, name);
    /* A kubelet declares its features only once it runs, and no node group shows them. */
    cluster->nodes[id].features = PR_FEATURE_RESTART_ALL;
    pr_node_set_state(cluster, id, PR_NODE_PLANNED);
    complete_plan(cluster, id, like);
    pr_node_plan_devices(cluster, id, json_object_get(like, "resourceSlices"));
    if (!reader.failed)
        return id;
    pr_cluster_unplan_node(cluster, id);
    return PR_NO_NODE;
}

void pr_cluster_plan_pod(struct pr_cluster *cluster, pr_node_id node,
                         const struct pr_footprint *footprint)
{
    if (cluster->nodes[node].state == PR_NODE_PLANNED)
        pr_occupy(cluster, node, footprint, PR_ROLE_PLANNED, 1);
}

void pr_cluster_unplan_node(struct pr_cluster *cluster, pr_node_id node)
{
    /* A real node of the same name may have taken its place. */
    if (cluster->nodes[node].state == PR_NODE_PLANNED) {
        pr_drop_planned_pods(cluster, node);
        pr_node_make_absent(cluster, node);
    }
    pr_cluster_unpin_node(cluster, node);
}

/* A pod's owner is not kept, so it is known by its namespace and labels. Of several, the one with
 * the fewest other labels is taken, since one template's labels may be a part of another's. */
static size_t find_daemon_pod(const struct pr_node *node, const int64_t *taken,
                              const struct pr_footprint *template)
{
    size_t best = SIZE_MAX, fewest = SIZE_MAX;

    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *pod = &node->occupants[i];

        if (pod->role != PR_ROLE_DAEMON || taken[i] == pod->count ||
            pod->footprint->namespace_name != template->namespace_name ||
            pr_footprint_labels_missing(pod->footprint, template))
            continue;
        size_t others = pr_footprint_labels_missing(template, pod->footprint);

        if (others < fewest) {
            fewest = others;
            best = i;
        }
    }
    return best;
}

size_t pr_cluster_expect_daemon_pods(struct pr_cluster *cluster, pr_node_id id,
                                     const struct pr_footprint *const *templates, size_t count)
{
    const struct pr_node *node = &cluster->nodes[id];
    size_t missing = 0;

    pr_drop_planned_pods(cluster, id);
    int64_t *taken = pr_alloc_array(node->occupant_count + count, sizeof(*taken));

    for (size_t i = 0; i < count; i++) {
        size_t pod = find_daemon_pod(node, taken, templates[i]);

        if (pod != SIZE_MAX) {
            taken[pod]++;
        } else {
            pr_occupy(cluster, id, templates[i], PR_ROLE_PLANNED, 1);
            missing++;
        }
    }
    free(taken);
    return missing;
}
