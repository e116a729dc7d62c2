/* The footprints on each node, and the indexes that follow from them. */
#include <stdlib.h>

#include "model/private.h"

#define MAX_OCCUPANTS ((INT64_C(1) << 55) - 1)

enum {
    CACHE_LINE = 64
};

static void index_traits(struct pr_cluster *cluster, const struct pr_footprint *footprint,
                         void (*mark)(struct pr_bitmap *, uint32_t))
{
    if (footprint->traits->anti_affinity_count)
        mark(&cluster->with_anti_affinity, footprint->id);
    if (footprint->traits->port_count)
        mark(&cluster->with_ports, footprint->id);
    if (footprint->traits->mount_count)
        mark(&cluster->with_mounts, footprint->id);
}

static uint32_t new_list(struct pr_cluster *cluster, pr_node_id first)
{
    struct pr_cluster_indexes *indexes = cluster->indexes;
    uint32_t index = pr_bitmap_next(&indexes->free_lists, 0);

    if (index == PR_BITMAP_END) {
        index = (uint32_t)indexes->list_count;
        PR_APPEND(cluster->node_lists, indexes->list_count) = NULL;
    }
    pr_bitmap_clear(&indexes->free_lists, index);
    cluster->node_lists[index] = pr_copy_array(&first, 1, sizeof first);
    return index;
}

static void arrive(struct pr_cluster *cluster, const struct pr_footprint *footprint,
                   pr_node_id node)
{
    if (footprint->id >= cluster->presence_limit) {
        size_t old = cluster->presence_limit,
               limit = (size_t)footprint->id + footprint->id / 8 + 16;

        cluster->presences =
            pr_lengthen_array(cluster->presences, old, limit, sizeof *cluster->presences);
        cluster->presence_limit = limit;
    }
    struct pr_presence *presence = &cluster->presences[footprint->id];
    if (!presence->footprint) {
        *presence = (struct pr_presence){ pr_footprint_ref(footprint), 1, node };
        index_traits(cluster, footprint, pr_bitmap_set);
        return;
    }
    if (presence->node_count == 1)
        presence->place = new_list(cluster, presence->place);
    PR_APPEND(cluster->node_lists[presence->place], presence->node_count) = node;
}

static void depart(struct pr_cluster *cluster, const struct pr_footprint *footprint,
                   pr_node_id node)
{
    struct pr_presence *presence = &cluster->presences[footprint->id];

    if (presence->node_count == 1) {
        *presence = (struct pr_presence){ 0 };
        index_traits(cluster, footprint, pr_bitmap_clear);
        pr_footprint_unref(footprint);
        return;
    }
    /* From the end, since trial placements are undone last first. */
    pr_node_id *list = cluster->node_lists[presence->place];
    size_t at = --presence->node_count;
    while (list[at] != node)
        at--;
    list[at] = list[presence->node_count];
    if (presence->node_count == 1) {
        cluster->node_lists[presence->place] = NULL;
        pr_bitmap_set(&cluster->indexes->free_lists, presence->place);
        presence->place = list[0];
        free(list);
    }
}

void pr_occupants_prefetch(const struct pr_node *node)
{
    for (size_t i = 0; i < node->occupant_count; i += CACHE_LINE / sizeof *node->occupants)
        __builtin_prefetch(&node->occupants[i]);
}

void pr_occupy(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
               enum pr_role role, int64_t count)
{
    struct pr_node *node = &cluster->nodes[id];
    struct pr_occupant *occupant = NULL;
    bool in_other_role = false;

    for (size_t i = 0; i < node->occupant_count; i++) {
        if (node->occupants[i].footprint != footprint)
            continue;
        if (node->occupants[i].role == role)
            occupant = &node->occupants[i];
        else
            in_other_role = true;
    }
    int64_t before = occupant ? occupant->count : 0;
    count = count < 0 ? PR_MAX(count, -before) : PR_MIN(count, MAX_OCCUPANTS - before);
    if (!count)
        return;
    if (!occupant)
        PR_APPEND(node->occupants, node->occupant_count) =
            (struct pr_occupant){ footprint, count, role };
    else if (before + count)
        occupant->count = before + count;
    else
        *occupant = node->occupants[--node->occupant_count];
    pr_columns_add(cluster, id, footprint, role, count);
    if (!in_other_role && !before)
        arrive(cluster, footprint, id);
    else if (!in_other_role && !(before + count))
        depart(cluster, footprint, id);
}

void pr_cluster_hold(struct pr_cluster *cluster, pr_node_id node,
                     const struct pr_footprint *footprint, int64_t count)
{
    pr_occupy(cluster, node, footprint, PR_ROLE_BOOKED, count);
    pr_node_release_if_unused(cluster, node);
}

void pr_drop_planned_pods(struct pr_cluster *cluster, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];

    for (size_t i = node->occupant_count; i--;)
        if (node->occupants[i].role == PR_ROLE_PLANNED)
            pr_occupy(cluster, id, node->occupants[i].footprint, PR_ROLE_PLANNED, -INT64_MAX);
}

bool pr_node_has_nominees(const struct pr_cluster *cluster, pr_node_id node)
{
    return pr_bitmap_has(&cluster->nominated, node);
}

void pr_occupants_free(struct pr_cluster *cluster)
{
    for (size_t i = 0; i < cluster->presence_limit; i++)
        pr_footprint_unref(cluster->presences[i].footprint);
    for (size_t i = 0; i < cluster->indexes->list_count; i++)
        free(cluster->node_lists[i]);
    free(cluster->presences);
    free(cluster->node_lists);
    pr_bitmap_free(&cluster->indexes->free_lists);
    pr_bitmap_free(&cluster->nominated);
    pr_bitmap_free(&cluster->with_expendables);
    pr_bitmap_free(&cluster->with_anti_affinity);
    pr_bitmap_free(&cluster->with_ports);
    pr_bitmap_free(&cluster->with_mounts);
}
