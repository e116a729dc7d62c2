/* The devices that come and go with a node, such as the slices that a planned one will publish. */
#include <stdlib.h>

#include "base/json.h"
#include "model/devices/private.h"

struct pr_planned_slice {
    struct pr_resource_slice slice;
    struct pr_pool pool;
    struct pr_planned_slice *next;
};

void pr_node_reset_devices(struct pr_cluster *cluster, pr_node_id id, bool present)
{
    if (!cluster->devices)
        return;
    struct pr_node_devices *here = pr_node_devices_to_change(cluster, id);

    here->served_count = 0;
    while (here->planned) {
        struct pr_planned_slice *planned = here->planned;

        here->planned = planned->next;
        pr_pool_remove_slice(cluster, &planned->slice);
        pr_pool_free(&planned->pool);
        free(planned);
    }
    if (present)
        pr_node_serve_extended(cluster, id);
}

void pr_node_plan_devices(struct pr_cluster *cluster, pr_node_id id, const json_t *specs)
{
    const char *name = cluster->nodes[id].name;

    for (size_t i = 0; i < json_array_size(specs); i++) {
        struct pr_node_devices *here = pr_node_devices_to_change(cluster, id);
        struct pr_planned_slice *planned = pr_alloc(sizeof *planned);
        struct pr_reader reader = { .pool = &planned->pool };
        json_t *given = json_array_get(specs, i);
        json_t *spec = json_is_object(given) ? json_copy(given) : json_object();
        struct pr_field root = pr_field_root(&reader, spec, "");
        struct pr_resource_slice *slice = &planned->slice;

        pr_json_set_text(spec, "nodeName", name);
        pr_read_slice_spec(&root, slice);
        /* No real pool has a space in its name. */
        slice->pool_name = pr_pool_format(&planned->pool, "%s %s", slice->pool_name, name);
        slice->meta = (struct pr_object){ "", "" };
        slice->node = id;
        planned->next = here->planned;
        here->planned = planned;
        pr_pool_add_slice(cluster, slice);
        json_decref(spec);
    }
}

void pr_devices_free(struct pr_cluster *cluster)
{
    struct pr_devices *all = cluster->devices;

    pr_pool_free(&cluster->placeholder_namespaces);
    if (!all)
        return;
    for (pr_node_id i = 0; i < all->node_count; i++) {
        pr_node_reset_devices(cluster, i, false);
        free((void *)all->nodes[i].pools);
        free((void *)all->nodes[i].served);
    }
    pr_pools_free(all);
    pr_table_free(&all->unsettled);
    free(all->nodes);
    free((void *)all->in_flight);
    free(all);
    cluster->devices = NULL;
}
