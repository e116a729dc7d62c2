/* Node objects, from JSON and back. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "model/devices/private.h"
#include "model/label_set.h"

static bool exists(const struct pr_node *node)
{
    return node->state != PR_NODE_ABSENT && node->state != PR_NODE_PLANNED;
}

void pr_node_set_state(struct pr_cluster *cluster, pr_node_id id, enum pr_node_state state)
{
    cluster->nodes[id].state = state;
    pr_mark(&cluster->existing, id, exists(&cluster->nodes[id]));
    pr_mark(&cluster->ready, id, state == PR_NODE_READY);
    pr_mark(&cluster->planned, id, state == PR_NODE_PLANNED);
}

static enum pr_node_state read_state(const struct pr_field *root)
{
    struct pr_field taints = pr_field_list(root, "spec.taints");
    struct pr_field conditions = pr_field_list(root, "status.conditions");

    if (pr_read_text(root, "metadata.deletionTimestamp"))
        return PR_NODE_LEAVING;
    PR_EACH_ITEM (taint, &taints)
        if (pr_read_is(&taint, "key", "ToBeDeletedByClusterAutoscaler") ||
            pr_read_is(&taint, "key", "karpenter.sh/disrupted"))
            return PR_NODE_LEAVING;
    PR_EACH_ITEM (condition, &conditions)
        if (pr_read_is(&condition, "type", "Ready") && !pr_read_is(&condition, "status", "True"))
            return PR_NODE_NOT_READY;
    return PR_NODE_READY;
}

static struct pr_field allocatable_of(const struct pr_field *root)
{
    struct pr_field allocatable = pr_field_map(root, "status.allocatable");

    return json_object_size(allocatable.value) ? allocatable
                                               : pr_field_map(root, "status.capacity");
}

static unsigned read_features(const struct pr_field *root)
{
    struct pr_field names = pr_field_list(root, "status.declaredFeatures");

    for (size_t i = 0; i < json_array_size(names.value); i++) {
        struct pr_field name = pr_field_item(&names, i);

        if (strcmp(pr_field_text(&name), PR_FEATURE_RESTART_ALL_NAME) == 0)
            return PR_FEATURE_RESTART_ALL;
    }
    return 0;
}

void pr_node_read_placement(struct pr_cluster *cluster, pr_node_id id, const struct pr_field *root,
                            const char *hostname)
{
    struct pr_node *node = &cluster->nodes[id];
    struct pr_field spec = pr_field_map(root, "spec"), allocatable = allocatable_of(root);
    struct pr_pool pool = { 0 };

    root->reader->pool = &pool;
    node->labels = pr_read_labels(root, "metadata.labels",
                                  hostname ? "kubernetes.io/hostname" : NULL, hostname);
    pr_read_taints(&spec, node);
    root->reader->pool = NULL;
    pr_pool_free(&node->record->pool);
    node->record->pool = pool;
    node->storage = NULL;

    node->features = read_features(root);
    pr_node_set_allocatable(cluster, id, &allocatable);
    pr_node_reset_devices(cluster, id, true);
    pr_node_codes_update(cluster, id);
}

/* Keeps `text`, which may be NULL, interned. Returns whether it is news. */
static bool update_fact(const char **fact, const char *text)
{
    if (pr_same_text(*fact, text))
        return false;
    pr_unintern(*fact);
    *fact = pr_intern(text);
    return true;
}

/* Whether any but the resource version changed. */
static bool read_facts(struct pr_node_facts *facts, const struct pr_field *root)
{
    struct pr_field annotations = pr_field_map(root, "metadata.annotations");
    const char *version = pr_read_text(root, "metadata.resourceVersion");
    bool changed = update_fact(&facts->provider_id, pr_read_text(root, "spec.providerID"));

    changed |= update_fact(&facts->keep_from_autoscaler,
                           pr_read_entry(&annotations, PR_KEEP_FROM_AUTOSCALER));
    changed |= update_fact(&facts->keep_from_karpenter,
                           pr_read_entry(&annotations, PR_KEEP_FROM_KARPENTER));
    changed |=
        update_fact(&facts->kept_by_provreq, pr_read_entry(&annotations, PR_KEPT_BY_PROVREQ));
    facts->created = pr_time_parse_or(pr_read_text(root, "metadata.creationTimestamp"), 0);
    if (!pr_same_text(facts->resource_version, version)) {
        free((char *)facts->resource_version);
        facts->resource_version = version ? pr_strdup(version) : NULL;
    }
    return changed;
}

static uint64_t placement_digest(const struct pr_field *root)
{
    return PR_DIGEST(root->value, "metadata.labels", "spec.taints", "spec.unschedulable",
                     "status.declaredFeatures", allocatable_of(root).key);
}

static long read_kubelet_minor(const struct pr_field *root)
{
    const char *version = pr_json_text_or(root->value, "status.nodeInfo.kubeletVersion", "");

    return pr_starts_with(version, "v1.") ? strtol(version + strlen("v1."), NULL, 10) : 0;
}

void pr_nodes_put(struct pr_cluster *cluster, const struct pr_field *root)
{
    const char *name = pr_read_needed_text(root, "metadata.name");

    if (!name)
        return;
    pr_node_id id = pr_cluster_pin_node(cluster, name);
    struct pr_node *node = &cluster->nodes[id];
    enum pr_node_state state = read_state(root), old_state = node->state;
    uint64_t digest = placement_digest(root);
    bool annotated = read_facts(&node->record->facts, root);
    bool changed = !exists(node) || digest != node->record->digest;
    long minor = read_kubelet_minor(root);

    cluster->kubelet_minor = PR_MAX(cluster->kubelet_minor, minor);
    if (old_state == PR_NODE_PLANNED)
        pr_drop_planned_pods(cluster, id);
    if (changed || old_state == PR_NODE_UNREADABLE)
        pr_node_read_placement(cluster, id, root, NULL);
    if (root->reader->failed)
        state = PR_NODE_UNREADABLE;
    node->record->digest = digest;
    node->record->list = cluster->indexes->lists[PR_KIND_NODE];
    if (state != old_state)
        pr_node_set_state(cluster, id, state);
    pr_cluster_unpin_node(cluster, id);
    if (changed || state != old_state)
        pr_tell_node(cluster, id, PR_NODE_CHANGED);
    else if (annotated)
        pr_tell_node(cluster, id, PR_NODE_ANNOTATED);
}

void pr_node_make_absent(struct pr_cluster *cluster, pr_node_id id)
{
    struct pr_node *node = &cluster->nodes[id];

    pr_node_record_clear(node->record);
    node->labels = NULL;
    node->taints = NULL;
    node->taint_count = 0;
    node->taint_set = NULL;
    node->storage = NULL;
    node->unschedulable = node->cordon_implied = false;
    node->features = 0;
    pr_node_set_allocatable(cluster, id, NULL);
    pr_node_codes_update(cluster, id);
    pr_node_set_state(cluster, id, PR_NODE_ABSENT);
    pr_node_reset_devices(cluster, id, false);
}

static void remove_node(struct pr_cluster *cluster, pr_node_id id)
{
    pr_node_make_absent(cluster, id);
    pr_tell_node(cluster, id, PR_NODE_CHANGED);
    pr_node_release_if_unused(cluster, id);
}

void pr_nodes_remove(struct pr_cluster *cluster, const json_t *object)
{
    pr_node_id id = pr_cluster_find_node(cluster, pr_json_text(object, "metadata.name"));

    if (id != PR_NO_NODE && exists(&cluster->nodes[id]))
        remove_node(cluster, id);
}

void pr_nodes_sweep(struct pr_cluster *cluster)
{
    PR_BITMAP_EACH (id, &cluster->existing)
        if (cluster->nodes[id].record->list != cluster->indexes->lists[PR_KIND_NODE])
            remove_node(cluster, id);
}

const char *pr_node_label(const struct pr_cluster *cluster, pr_node_id node, const char *key)
{
    return pr_labels_get(cluster->nodes[node].labels, pr_interned(key));
}

const struct pr_taint *pr_node_taint(const struct pr_cluster *cluster, pr_node_id node,
                                     size_t index)
{
    return index < cluster->nodes[node].taint_count ? &cluster->nodes[node].taints[index] : NULL;
}

struct pr_node_facts pr_node_facts(const struct pr_cluster *cluster, pr_node_id node)
{
    const struct pr_node_record *record = cluster->nodes[node].record;

    return record ? record->facts : (struct pr_node_facts){ 0 };
}

static json_t *taints_to_json(const struct pr_node *node)
{
    json_t *taints = json_array();

    for (size_t i = 0; i + node->cordon_implied < node->taint_count; i++) {
        const struct pr_taint *taint = &node->taints[i];

        pr_json_append(taints, json_pack("{ss ss* ss}", "key", taint->key, "value",
                                         *taint->value ? taint->value : NULL, "effect",
                                         pr_effect_name(taint->effect)));
    }
    return taints;
}

json_t *pr_node_own_allocatable(const struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];
    json_t *allocatable = json_object();

    for (size_t i = 0; i < node->allocatable_count; i++) {
        const struct pr_amount *amount = &node->allocatable[i];

        if (!pr_node_serves_by_class(cluster, id, amount->resource))
            pr_json_set_text(allocatable, amount->resource,
                             pr_amount_text(amount->resource, amount->value).text);
    }
    return allocatable;
}

json_t *pr_node_to_json(const struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];

    return json_pack("{ss ss s{so so} s{so so*} s{so}}", "apiVersion", "v1", "kind", "Node",
                     "metadata", "name", pr_json_string(node->name), "labels",
                     pr_labels_to_json(node->labels), "spec", "taints", taints_to_json(node),
                     "unschedulable", node->unschedulable ? json_true() : NULL, "status",
                     "allocatable", pr_node_own_allocatable(cluster, id));
}
