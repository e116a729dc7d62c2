/* Look-ups: the devices that a node can use, and one device's attributes. */
#include <string.h>

#include "base/buffer.h"
#include "base/intern.h"
#include "base/json.h"
#include "model/devices/private.h"

struct pr_devices *pr_devices_of(struct pr_cluster *cluster)
{
    if (!cluster->devices)
        cluster->devices = pr_alloc(sizeof *cluster->devices);
    return cluster->devices;
}

const struct pr_node_devices *pr_node_devices(const struct pr_cluster *cluster, pr_node_id node)
{
    static const struct pr_node_devices none;

    return cluster->devices && node < cluster->devices->node_count ? &cluster->devices->nodes[node]
                                                                   : &none;
}

struct pr_node_devices *pr_node_devices_to_change(struct pr_cluster *cluster, pr_node_id node)
{
    struct pr_devices *all = pr_devices_of(cluster);

    while (all->node_count <= node)
        PR_APPEND(all->nodes, all->node_count) = (struct pr_node_devices){ 0 };
    return &all->nodes[node];
}

bool pr_node_has_driver(const struct pr_cluster *cluster, pr_node_id node, const char *driver)
{
    const struct pr_node_devices *here = pr_node_devices(cluster, node);

    for (uint32_t i = 0; i < here->pool_count; i++)
        if (here->pools[i]->device_count && pr_same_text(here->pools[i]->driver, driver))
            return true;
    return false;
}

bool pr_pool_comes_before(const struct pr_device_pool *a, const struct pr_device_pool *b)
{
    if (a->has_binding_conditions != b->has_binding_conditions)
        return b->has_binding_conditions;
    return (a->driver != b->driver ? strcmp(a->driver, b->driver) : strcmp(a->name, b->name)) < 0;
}

bool pr_device_reach_has(struct pr_device_reach reach, const struct pr_node *node)
{
    return reach.node_name ? reach.node_name == node->name
                           : pr_node_selector_matches(reach.selector, node->name, node->labels);
}

static void list_pool(const struct pr_device_pool *pool, const struct pr_node *node,
                      struct pr_device_list *list)
{
    if (list->capacity < list->count + pool->device_count) {
        list->capacity = 2 * (list->count + pool->device_count);
        list->items = (const struct pr_device **)pr_resize_array(
            (void *)list->items, list->capacity, sizeof(struct pr_device *));
    }
    for (size_t i = 0; i < pool->current_count; i++) {
        const struct pr_resource_slice *slice = pool->slices[i];

        if (pool->spans_nodes && !pr_device_reach_has(slice->reach, node))
            continue;
        if (pool->fault)
            list->faulty = pool;
        for (size_t k = 0; !pool->fault && k < slice->device_count; k++)
            if (!pool->is_network || pr_device_reach_has(slice->devices[k].type->reach, node))
                list->items[list->count++] = &slice->devices[k];
    }
}

void pr_node_list_devices(const struct pr_cluster *cluster, pr_node_id node,
                          struct pr_device_list *list)
{
    const struct pr_node_devices *here = pr_node_devices(cluster, node);
    const struct pr_devices *all = cluster->devices;
    uint32_t local = 0, network = 0, network_count = all ? all->network_pool_count : 0;

    list->count = 0;
    list->faulty = NULL;
    while (local < here->pool_count || network < network_count) {
        bool is_local = network == network_count ||
                        (local < here->pool_count &&
                         pr_pool_comes_before(here->pools[local], all->network_pools[network]));

        list_pool(is_local ? here->pools[local++] : all->network_pools[network++],
                  &cluster->nodes[node], list);
    }
}

const char *pr_device_attribute(const struct pr_device *device, const char *name)
{
    for (size_t i = 0; i < device->type->attribute_count; i++)
        if (device->type->attributes[i] == name)
            return device->values[i];
    return NULL;
}

void pr_device_update_json(const struct pr_device *device, uint64_t attributes, json_t *object)
{
    json_t *map = json_object();

    for (size_t i = 0; i < device->type->attribute_count; i++)
        if (attributes >> i & 1)
            pr_json_set(map, device->type->attributes[i], pr_document_load(device->values[i]));
    pr_json_set_text(object, "name", device->name);
    pr_json_set(object, "attributes", map);
}

json_t *pr_device_to_json(const struct pr_device *device, uint64_t attributes)
{
    json_t *object = pr_document_load(device->type->text);

    pr_device_update_json(device, attributes, object);
    return object;
}

void pr_tell_booked_nodes(const struct pr_cluster *cluster)
{
    const struct pr_column *pods = pr_cluster_column(cluster, pr_interned("pods"));

    PR_BITMAP_EACH (node, &cluster->existing)
        if (!pods || pods->held[node])
            pr_tell_node(cluster, node, PR_NODE_POD_CAME);
}
