#include "model/template_node.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/intern.h"
#include "base/json.h"
#include "model/devices/devices.h"
#include "model/private.h"

#define HOSTNAME "kubernetes.io/hostname"

/* A shorter text may be part of another by chance, as "n1" is of "n1-standard-4". */
enum {
    MIN_DISTINCTIVE_LENGTH = 8
};

static bool embeds(const char *value, const char *identity)
{
    return identity && strlen(identity) >= MIN_DISTINCTIVE_LENGTH && strstr(value, identity);
}

static bool names_the_node(const struct pr_node *node, const char *value)
{
    const char *provider_id = node->record->facts.provider_id;
    const char *instance = provider_id ? strrchr(provider_id, '/') : NULL;

    return value == node->name || value == pr_labels_get(node->labels, pr_interned(HOSTNAME)) ||
           embeds(value, node->name) || embeds(value, instance ? instance + 1 : NULL);
}

static void set_unless_empty(json_t *template, const char *key, json_t *value)
{
    if (json_array_size(value) || json_object_size(value))
        pr_json_set(template, key, value);
    else
        json_decref(value);
}

static json_t *take_own_labels(const struct pr_node *node, json_t *labels)
{
    json_t *keys = json_object();

    for (const struct pr_labels *label = node->labels; label; label = label->next) {
        if (!names_the_node(node, label->value))
            continue;
        (void)json_object_del(labels, label->key);
        if (strcmp(label->key, HOSTNAME) != 0)
            pr_json_set(keys, label->key, json_true());
    }
    return keys;
}

static json_t *static_pods_of(const struct pr_node_record *record)
{
    json_t *pods = json_array();

    for (size_t i = 0; i < record->static_pod_count; i++)
        pr_json_append(pods, pr_footprint_to_json(record->static_pods[i].footprint));
    return pods;
}

static json_t *attach_limits_of(const struct pr_csi_node *node)
{
    json_t *limits = json_object();

    for (size_t i = 0; node && i < node->limit_count; i++)
        pr_json_set(limits, node->limits[i].driver, json_integer(node->limits[i].count));
    return limits;
}

static bool names_a_uuid(const char *attribute)
{
    size_t length = strlen(attribute);

    return length >= 4 && strcasecmp(attribute + length - 4, "uuid") == 0;
}

/* A new device has no taint from a fault, and other UUIDs. Those that are equal stay so. */
static void renew_device(json_t *device)
{
    const char *name;
    json_t *value;

    (void)json_object_del(device, "taints");
    json_object_foreach (pr_json_at(device, "attributes"), name, value)
        if (names_a_uuid(name) && pr_json_text(value, "string"))
            pr_json_set(value, "string", json_sprintf("%s-new", pr_json_text(value, "string")));
}

static json_t *slices_of(const struct pr_cluster *cluster, pr_node_id id)
{
    json_t *slices = pr_node_slices_to_json(cluster, id), *slice, *device;
    size_t i, k;

    json_array_foreach (slices, i, slice)
        json_array_foreach (pr_json_at(slice, "devices"), k, device)
            renew_device(device);
    return slices;
}

size_t pr_template_device_count(const json_t *template)
{
    json_t *slices = pr_json_at(template, "resourceSlices"), *slice;
    size_t count = 0, i;

    json_array_foreach (slices, i, slice)
        count += json_array_size(pr_json_at(slice, "devices"));
    return count;
}

bool pr_node_lacks_driver(const struct pr_cluster *cluster, pr_node_id id, const json_t *template)
{
    json_t *slices = pr_json_at(template, "resourceSlices"), *slice;
    size_t i;

    /* With no DeviceClass, no pod can have a device, or provreq may not read these kinds. */
    if (!cluster->objects[PR_KIND_DEVICE_CLASS].count)
        return false;
    json_array_foreach (slices, i, slice)
        if (json_array_size(pr_json_at(slice, "devices")) &&
            !pr_node_has_driver(cluster, id, pr_json_text(slice, "driver")))
            return true;
    return false;
}

json_t *pr_node_template(const struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];
    json_t *template = pr_node_to_json(cluster, id);

    (void)json_object_del(pr_json_at(template, "metadata"), "name");
    set_unless_empty(template, "ownLabels",
                     take_own_labels(node, pr_json_at(template, "metadata.labels")));
    set_unless_empty(template, "staticPods", static_pods_of(node->record));
    set_unless_empty(template, "attachLimits", attach_limits_of(pr_node_csi(cluster, id)));
    set_unless_empty(template, "resourceSlices", slices_of(cluster, id));
    return template;
}

uint64_t pr_node_template_digest(const struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node_record *record = cluster->nodes[id].record;
    uint64_t digest = pr_hash_mix(record->digest, (uintptr_t)record->facts.provider_id);
    const struct pr_node_devices *here = pr_node_devices(cluster, id);

    for (uint32_t i = 0; i < here->pool_count; i++) {
        const struct pr_device_pool *pool = here->pools[i];

        digest = pr_hash_mix(digest, (uint64_t)pool->slices[0]->generation);
        for (size_t k = 0; k < pool->device_count; k++)
            digest = pr_hash_mix(digest, (uintptr_t)pool->devices[k]);
    }
    for (size_t i = 0; i < record->static_pod_count; i++) {
        const struct pr_footprint *pod = record->static_pods[i].footprint;

        /* A footprint's address may be used again, by the same pod with other requests. */
        digest = pr_hash_mix(digest, (uintptr_t)pod);
        for (size_t r = 0; r < pod->request_count; r++)
            digest = pr_hash_mix(digest, (uint64_t)pod->requests[r].value);
    }
    return digest;
}

static bool selects_only(const struct pr_selector *selector, const struct pr_node *node)
{
    if (!pr_selector_matches(selector, node->labels))
        return false;
    for (size_t i = 0; i < selector->count; i++) {
        const struct pr_requirement *requirement = &selector->requirements[i];

        if (requirement->op == PR_OP_IN && requirement->value_count == 1 &&
            names_the_node(node, requirement->values[0]))
            return true;
    }
    return false;
}

static void raise_to(json_t *storage, const char *class_name, int64_t bytes)
{
    const json_t *known = json_object_get(storage, class_name);

    if (!known || json_integer_value(known) < bytes)
        pr_json_set(storage, class_name, json_integer(bytes));
}

void pr_node_add_local_storage(const struct pr_cluster *cluster, pr_node_id id, json_t *storage)
{
    const struct pr_objects *capacities = &cluster->objects[PR_KIND_STORAGE_CAPACITY];
    const struct pr_objects *volumes = &cluster->objects[PR_KIND_VOLUME];
    const struct pr_node *node = &cluster->nodes[id];

    for (size_t i = 0; i < capacities->count; i++) {
        const struct pr_storage_capacity *capacity = capacities->items[i];

        if (capacity->class_name && selects_only(capacity->nodes, node))
            raise_to(storage, capacity->class_name, capacity->largest);
    }
    /* A capacity tells what is left. A new node can also give what this one has given. */
    for (size_t i = 0; json_object_size(storage) && i < volumes->count; i++) {
        const struct pr_volume *volume = volumes->items[i];

        if (volume->class_name && volume->node_affinity && volume->node_affinity->count == 1 &&
            selects_only(&volume->node_affinity->terms[0].labels, node) &&
            json_object_get(storage, volume->class_name))
            raise_to(storage, volume->class_name, volume->capacity);
    }
}

/* Takes `object` over. */
static void add_object(json_t *objects, enum pr_kind kind, const char *node_name, json_t *object)
{
    char *name = pr_format("%s.%zu", node_name, json_array_size(objects));

    pr_json_append(objects, object);
    pr_json_set_text(object, "apiVersion",
                     kind == PR_KIND_POD              ? "v1"
                     : kind == PR_KIND_RESOURCE_SLICE ? "resource.k8s.io/v1"
                                                      : "storage.k8s.io/v1");
    pr_json_set_text(object, "kind", pr_kind_info(kind)->name);
    pr_json_set_text(pr_json_at(object, "metadata"), "uid", name);
    if (!pr_json_at(object, "metadata.name"))
        pr_json_set_text(pr_json_at(object, "metadata"), "name", name);
    free(name);
}

json_t *pr_template_node_objects(const json_t *node)
{
    const char *name = pr_json_text(node, "metadata.name"), *key;
    json_t *objects = json_array(), *drivers = json_array(), *value;
    size_t i;

    json_object_foreach (pr_json_at(node, "attachLimits"), key, value)
        pr_json_append(drivers,
                       json_pack("{ss s{sO}}", "name", key, "allocatable", "count", value));
    if (json_array_size(drivers))
        add_object(
            objects, PR_KIND_CSI_NODE, name,
            json_pack("{s{ss} s{sO}}", "metadata", "name", name, "spec", "drivers", drivers));
    json_decref(drivers);
    json_object_foreach (pr_json_at(node, "localStorage"), key, value)
        add_object(objects, PR_KIND_STORAGE_CAPACITY, name,
                   json_pack("{s{} ss sO s{s{ss}}}", "metadata", "storageClassName", key,
                             "capacity", value, "nodeTopology", "matchLabels", HOSTNAME,
                             pr_json_label(node, HOSTNAME)));
    json_array_foreach (pr_json_at(node, "staticPods"), i, value)
        add_object(objects, PR_KIND_POD, name,
                   json_pack("{s{sO sO* s{ss}} s{ss s[{s{sO}}]}}", "metadata", "namespace",
                             pr_json_at(value, "namespace"), "labels", pr_json_at(value, "labels"),
                             "annotations", "kubernetes.io/config.mirror", "", "spec", "nodeName",
                             name, "containers", "resources", "requests",
                             pr_json_at(value, "requests")));
    json_array_foreach (pr_json_at(node, "resourceSlices"), i, value) {
        json_t *spec = json_deep_copy(value);

        pr_json_set_text(spec, "nodeName", name);
        pr_json_set(pr_json_at(spec, "pool"), "name",
                    json_sprintf("%s/%s", name, pr_json_text_or(value, "pool.name", "")));
        add_object(objects, PR_KIND_RESOURCE_SLICE, name,
                   json_pack("{s{} so}", "metadata", "spec", spec));
    }
    return objects;
}
