/* Node objects, real and planned. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "model/devices/private.h"
#include "model/label_set.h"
#include "model/taints.h"

static bool exists(const struct pr_node *node)
{
    return node->state != PR_NODE_ABSENT && node->state != PR_NODE_PLANNED;
}

static void mark(struct pr_bitmap *bitmap, pr_node_id id, bool member)
{
    (member ? pr_bitmap_set : pr_bitmap_clear)(bitmap, id);
}

static void set_state(struct pr_cluster *cluster, pr_node_id id, enum pr_node_state state)
{
    cluster->nodes[id].state = state;
    mark(&cluster->existing, id, exists(&cluster->nodes[id]));
    mark(&cluster->ready, id, state == PR_NODE_READY);
    mark(&cluster->planned, id, state == PR_NODE_PLANNED);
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

/* `hostname` may be NULL. */
static void read_placement(struct pr_cluster *cluster, pr_node_id id, const struct pr_field *root,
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

static const char *annotation(const struct pr_field *annotations, const char *key)
{
    struct pr_field entry = pr_field_entry(annotations, key);

    return entry.value ? pr_field_text(&entry) : NULL;
}

/* Whether any but the resource version changed. */
static bool read_facts(struct pr_node_record *record, const struct pr_field *root)
{
    struct pr_field annotations = pr_field_map(root, "metadata.annotations");
    const char *version = pr_read_text(root, "metadata.resourceVersion");
    const char *facts[PR_FACT_COUNT] = {
        [PR_FACT_PROVIDER_ID] = pr_read_text(root, "spec.providerID"),
        [PR_FACT_KEEP_FROM_AUTOSCALER] = annotation(&annotations, PR_KEEP_FROM_AUTOSCALER),
        [PR_FACT_KEEP_FROM_KARPENTER] = annotation(&annotations, PR_KEEP_FROM_KARPENTER),
        [PR_FACT_KEPT_BY_PROVREQ] = annotation(&annotations, PR_KEPT_BY_PROVREQ),
    };
    bool changed = false;

    record->created = pr_time_parse_or(pr_read_text(root, "metadata.creationTimestamp"), 0);
    if (!pr_same_text(record->resource_version, version)) {
        free(record->resource_version);
        record->resource_version = version ? pr_strdup(version) : NULL;
    }
    for (size_t i = 0; i < PR_FACT_COUNT; i++) {
        if (!pr_same_text(record->facts[i], facts[i])) {
            pr_unintern(record->facts[i]);
            record->facts[i] = pr_intern(facts[i]);
            changed = true;
        }
    }
    return changed;
}

static void drop_planned_pods(struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];

    for (size_t i = node->occupant_count; i--;)
        if (node->occupants[i].role == PR_ROLE_PLANNED)
            pr_occupy(cluster, id, node->occupants[i].footprint, PR_ROLE_PLANNED, -INT64_MAX);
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
    const char *name = pr_read_text(root, "metadata.name");

    if (!name) {
        pr_field_fail_at(root, "metadata.name", "is missing");
        return;
    }
    pr_node_id id = pr_cluster_pin_node(cluster, name);
    struct pr_node *node = &cluster->nodes[id];
    enum pr_node_state state = read_state(root), old_state = node->state;
    uint64_t digest = placement_digest(root);
    bool annotated = read_facts(node->record, root);
    bool changed = !exists(node) || digest != node->record->digest;
    long minor = read_kubelet_minor(root);

    cluster->kubelet_minor = PR_MAX(cluster->kubelet_minor, minor);
    if (old_state == PR_NODE_PLANNED)
        drop_planned_pods(cluster, id);
    if (changed || old_state == PR_NODE_UNREADABLE)
        read_placement(cluster, id, root, NULL);
    if (root->reader->failed)
        state = PR_NODE_UNREADABLE;
    node->record->digest = digest;
    node->record->listed = true;
    if (changed || state != old_state || state == PR_NODE_UNREADABLE)
        set_state(cluster, id, state);
    pr_cluster_unpin_node(cluster, id);
    if (changed || state != old_state)
        pr_tell_node(cluster, id, PR_NODE_CHANGED);
    else if (annotated)
        pr_tell_node(cluster, id, PR_NODE_ANNOTATED);
}

void pr_node_record_clear(struct pr_node_record *record)
{
    pr_pool_free(&record->pool);
    free(record->resource_version);
    record->resource_version = NULL;
    record->created = 0;
    for (size_t i = 0; i < PR_FACT_COUNT; i++) {
        pr_unintern(record->facts[i]);
        record->facts[i] = NULL;
    }
}

static void make_absent(struct pr_cluster *cluster, pr_node_id id)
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
    set_state(cluster, id, PR_NODE_ABSENT);
    pr_node_reset_devices(cluster, id, false);
}

static void remove_node(struct pr_cluster *cluster, pr_node_id id)
{
    make_absent(cluster, id);
    pr_tell_node(cluster, id, PR_NODE_CHANGED);
    pr_node_release_if_unused(cluster, id);
}

void pr_nodes_remove(struct pr_cluster *cluster, const json_t *object)
{
    pr_node_id id = pr_cluster_find_node(cluster, pr_json_text(object, "metadata.name"));

    if (id != PR_NO_NODE && exists(&cluster->nodes[id]))
        remove_node(cluster, id);
}

void pr_nodes_unmark(struct pr_cluster *cluster)
{
    PR_BITMAP_EACH (id, &cluster->existing)
        cluster->nodes[id].record->listed = false;
}

void pr_nodes_sweep(struct pr_cluster *cluster)
{
    PR_BITMAP_EACH (id, &cluster->existing)
        if (!cluster->nodes[id].record->listed)
            remove_node(cluster, id);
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
    read_placement(cluster, id, &root, name);
    /* A kubelet declares its features only once it runs, and no node group shows them. */
    cluster->nodes[id].features = PR_FEATURE_RESTART_ALL;
    set_state(cluster, id, PR_NODE_PLANNED);
    pr_node_complete_plan(cluster, id, like);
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
        drop_planned_pods(cluster, node);
        make_absent(cluster, node);
    }
    pr_cluster_unpin_node(cluster, node);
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

    if (!record)
        return (struct pr_node_facts){ 0 };
    return (struct pr_node_facts){
        .resource_version = record->resource_version,
        .provider_id = record->facts[PR_FACT_PROVIDER_ID],
        .keep_from_autoscaler = record->facts[PR_FACT_KEEP_FROM_AUTOSCALER],
        .keep_from_karpenter = record->facts[PR_FACT_KEEP_FROM_KARPENTER],
        .kept_by_provreq = record->facts[PR_FACT_KEPT_BY_PROVREQ],
        .created = record->created,
        .tenants = record->tenants,
    };
}

static json_t *taints_to_json(const struct pr_node *node)
{
    json_t *taints = json_array();

    for (size_t i = 0; i + node->cordon_implied < node->taint_count; i++) {
        json_t *taint = json_object();

        pr_json_set_text(taint, "key", node->taints[i].key);
        if (*node->taints[i].value)
            pr_json_set_text(taint, "value", node->taints[i].value);
        pr_json_set_text(taint, "effect", pr_effect_name(node->taints[i].effect));
        pr_json_append(taints, taint);
    }
    return taints;
}

static json_t *add_map(json_t *object, const char *key)
{
    json_t *map = json_object();

    pr_json_set(object, key, map);
    return map;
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
    json_t *object = json_object();

    pr_json_set_text(object, "apiVersion", "v1");
    pr_json_set_text(object, "kind", "Node");
    json_t *metadata = add_map(object, "metadata"), *spec = add_map(object, "spec");

    pr_json_set_text(metadata, "name", node->name);
    pr_json_set(metadata, "labels", pr_labels_to_json(node->labels));
    pr_json_set(spec, "taints", taints_to_json(node));
    if (node->unschedulable)
        pr_json_set(spec, "unschedulable", json_true());
    pr_json_set(add_map(object, "status"), "allocatable", pr_node_own_allocatable(cluster, id));
    return object;
}
