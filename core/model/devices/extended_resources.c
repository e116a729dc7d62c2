/* Extended resources that a DeviceClass serves, and the amounts that nodes get of them. */
#include <stdlib.h>

#include "base/json.h"
#include "model/devices/private.h"

enum {
    MAX_SHARES = 1000 /* of one device, for an upper bound; a node takes fewer pods */
};

/* The newest class serves a resource, and of equally new ones the first by name. */
const struct pr_device_class *pr_class_serving(const struct pr_cluster *cluster,
                                               const char *resource)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_DEVICE_CLASS];
    const struct pr_device_class *newest = NULL;

    for (size_t i = 0; resource && i < classes->count && cluster->devices->serving_count; i++) {
        const struct pr_device_class *class = classes->items[i];

        if (class->extended_resource == resource && (!newest || class->created > newest->created))
            newest = class;
    }
    return newest;
}

bool pr_node_serves_by_class(const struct pr_cluster *cluster, pr_node_id node,
                             const char *resource)
{
    const struct pr_node_devices *here = pr_node_devices(cluster, node);

    return pr_is_listed(resource, here->served, here->served_count);
}

/* Devices on which a selector fails count too, so that the filter is asked and names the error. */
static int64_t count_devices(const struct pr_device_list *list, const struct pr_device_class *class)
{
    struct pr_bitmap matches = { 0 }, failing = { 0 };
    int64_t count = 0;

    for (size_t i = 0; i < list->count; i++)
        pr_bitmap_set(&matches, list->items[i]->id);
    pr_devices_select(class->selectors, &matches, &failing);
    pr_bitmap_or(&matches, &failing);
    for (size_t i = 0; i < list->count; i++)
        if (pr_bitmap_has(&matches, list->items[i]->id))
            count += list->items[i]->type->shareable ? MAX_SHARES : 1;
    pr_bitmap_free(&matches);
    pr_bitmap_free(&failing);
    return count;
}

void pr_node_serve_extended(struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_DEVICE_CLASS];
    struct pr_device_list list = { 0 };

    if (!cluster->devices->serving_count && !pr_node_devices(cluster, id)->served_count)
        return;
    struct pr_node_devices *here = pr_node_devices_to_change(cluster, id);
    json_t *allocatable = pr_node_own_allocatable(cluster, id);
    bool changes = here->served_count > 0;

    here->served_count = 0;
    pr_node_list_devices(cluster, id, &list);
    for (size_t i = 0; list.count && i < classes->count; i++) {
        const struct pr_device_class *class = classes->items[i];
        const char *resource = class->extended_resource;
        bool serves = class->serves && !json_object_get(allocatable, resource);
        int64_t count = serves ? count_devices(&list, class) : 0;

        if (!count)
            continue;
        pr_json_set(allocatable, resource, json_integer(count));
        PR_APPEND(here->served, here->served_count) = resource; /* the node's amount holds it */
    }
    if (changes || here->served_count) {
        struct pr_field map = pr_field_root(&(struct pr_reader){ 0 }, allocatable, "");

        pr_node_set_allocatable(cluster, id, &map);
    }
    free((void *)list.items);
    json_decref(allocatable);
}

void pr_nodes_serve_extended(struct pr_cluster *cluster)
{
    for (pr_node_id id = 0; id < cluster->node_limit; id++)
        if (cluster->nodes[id].state != PR_NODE_ABSENT)
            pr_node_serve_extended(cluster, id);
}

bool pr_pod_uses_devices(const struct pr_cluster *cluster, const struct pr_footprint *pod)
{
    for (size_t i = 0; cluster->devices && i < pod->request_count; i++)
        if (pr_class_serving(cluster, pod->requests[i].resource))
            return true;
    return pod->traits->claim_count > 0;
}
