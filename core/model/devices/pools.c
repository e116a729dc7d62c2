/* Resource pools, and their place in the cluster's indexes. A change to a slice rebuilds its pool;
 * a change to a claim only adjusts the usage. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "model/devices/private.h"

enum {
    IDLE_IF_SHAREABLE = 1 << 16 /* more shares than one pod asks for */
};

static uint32_t hash_names(const char *driver, const char *name)
{
    return (uint32_t)pr_hash_mix(pr_hash_mix(0, (uintptr_t)driver), (uintptr_t)name);
}

static uint32_t hash_pool(const void *item)
{
    const struct pr_device_pool *pool = item;

    return hash_names(pool->driver, pool->name);
}

static bool has_names(const void *item, const void *key)
{
    const struct pr_device_pool *pool = item;
    const char *const *names = key;

    return pool->driver == names[0] && pool->name == names[1];
}

static struct pr_device_pool *pool_named(struct pr_cluster *cluster, const char *driver,
                                         const char *name)
{
    struct pr_devices *all = pr_devices_of(cluster);
    struct pr_device_pool *pool = pr_table_find(&all->pools, hash_names(driver, name), has_names,
                                                (const char *[]){ driver, name });

    if (pool)
        return pool;
    pool = pr_alloc(sizeof *pool);
    pool->driver = pr_intern_again(driver);
    pool->name = pr_intern_again(name);
    pool->id = pr_bitmap_next(&all->free_pool_ids, 0);
    if (pool->id == PR_BITMAP_END)
        pool->id = all->pool_limit++;
    pr_bitmap_clear(&all->free_pool_ids, pool->id);
    all->pools.hash = hash_pool;
    pr_table_add(&all->pools, pool);
    return pool;
}

static void destroy_pool(struct pr_device_pool *pool)
{
    pr_pool_clear_offer(pool);
    pr_unintern(pool->driver);
    pr_unintern(pool->name);
    free((void *)pool->slices);
    free((void *)pool->results);
    free(pool);
}

static void release_if_unused(struct pr_devices *all, struct pr_device_pool *pool)
{
    if (pool->slice_count || pool->result_count)
        return;
    pr_table_remove(&all->pools, pool);
    pr_bitmap_set(&all->free_pool_ids, pool->id);
    destroy_pool(pool);
}

/* Either may be so already. */
static void set_listed(struct pr_device_pool ***pools, uint32_t *count, struct pr_device_pool *pool,
                       bool listed)
{
    const size_t size = sizeof(struct pr_device_pool *);
    uint32_t at = 0;

    while (at < *count && pr_pool_comes_before((*pools)[at], pool))
        at++;
    if (listed == (at < *count && (*pools)[at] == pool))
        return;
    if (!listed) {
        memmove((void *)(*pools + at), (void *)(*pools + at + 1), (--*count - at) * size);
        return;
    }
    *pools = (struct pr_device_pool **)pr_resize_array((void *)*pools, *count + 1, size);
    memmove((void *)(*pools + at + 1), (void *)(*pools + at), ((*count)++ - at) * size);
    (*pools)[at] = pool;
}

static void add_up_idle(struct pr_node_devices *here)
{
    here->idle = 0;
    for (uint32_t i = 0; i < here->pool_count; i++)
        here->idle += here->pools[i]->idle;
}

static void count_idle(struct pr_devices *all, struct pr_device_pool *pool)
{
    pool->idle = 0;
    for (size_t i = 0; i < pool->device_count && pool->idle < IDLE_IF_SHAREABLE; i++)
        pool->idle += pool->devices[i]->type->shareable ? IDLE_IF_SHAREABLE : !pool->usage[i];
    for (size_t i = 0; !pool->is_network && i < pool->current_count; i++)
        add_up_idle(&all->nodes[pool->slices[i]->node]);
}

static void mark_devices(struct pr_cluster *cluster, const struct pr_device_pool *pool,
                         bool offered)
{
    struct pr_devices *all = cluster->devices;

    for (size_t i = 0; i < pool->device_count; i++) {
        const struct pr_device *device = pool->devices[i];
        const struct pr_device_type *type = device->type;

        pr_mark(&all->offered, device->id, offered);
        pr_mark(&all->spanning, device->id, offered && pool->spans_nodes);
        pr_mark(&all->metered, device->id, offered && (type->shareable || type->counter_count));
        pr_mark(&all->tainted, device->id,
                offered && (type->taint_count || pr_taint_rules_may_match(cluster, device)));
    }
}

/* Enters the pool in the cluster's indexes, or takes it out. */
static void publish(struct pr_cluster *cluster, struct pr_device_pool *pool, bool listed)
{
    struct pr_devices *all = cluster->devices;

    mark_devices(cluster, pool, listed);
    if (pool->is_network) {
        set_listed(&all->network_pools, &all->network_pool_count, pool, listed);
        if (all->serving_count)
            pr_nodes_serve_extended(cluster);
        return;
    }
    for (size_t i = 0; i < pool->current_count; i++) {
        pr_node_id node = pool->slices[i]->node;
        struct pr_node_devices *here = pr_node_devices_to_change(cluster, node);

        set_listed(&here->pools, &here->pool_count, pool, listed);
        add_up_idle(here);
        if (cluster->nodes[node].state != PR_NODE_ABSENT)
            pr_node_serve_extended(cluster, node);
    }
}

/* The pool is not published when this begins. */
static void rebuild(struct pr_cluster *cluster, struct pr_device_pool *pool)
{
    pr_pool_make_offer(pool);
    publish(cluster, pool, true);
    count_idle(cluster->devices, pool);
}

static bool is_later(const struct pr_resource_slice *a, const struct pr_resource_slice *b)
{
    return a->generation != b->generation ? a->generation < b->generation
                                          : strcmp(a->meta.name, b->meta.name) > 0;
}

void pr_pool_add_slice(struct pr_cluster *cluster, struct pr_resource_slice *slice)
{
    struct pr_device_pool *pool = slice->pool =
        pool_named(cluster, slice->driver, slice->pool_name);
    size_t at = pool->slice_count;

    publish(cluster, pool, false);
    PR_APPEND(pool->slices, pool->slice_count) = slice;
    for (; at > 0 && is_later(pool->slices[at - 1], slice); at--)
        pool->slices[at] = pool->slices[at - 1];
    pool->slices[at] = slice;
    rebuild(cluster, pool);
}

void pr_pool_remove_slice(struct pr_cluster *cluster, const struct pr_resource_slice *slice)
{
    struct pr_device_pool *pool = slice->pool;
    size_t kept = 0;

    publish(cluster, pool, false);
    for (size_t i = 0; i < pool->slice_count; i++)
        if (pool->slices[i] != slice)
            pool->slices[kept++] = pool->slices[i];
    pool->slice_count = kept;
    rebuild(cluster, pool);
    release_if_unused(cluster->devices, pool);
}

pr_node_id pr_pool_count_result(struct pr_cluster *cluster, const struct pr_device_result *result,
                                int change)
{
    struct pr_device_pool *pool = pool_named(cluster, result->driver, result->pool_name);
    pr_node_id node =
        pool->current_count && !pool->spans_nodes ? pool->slices[0]->node : PR_NO_NODE;
    size_t at = 0;

    if (change > 0) {
        PR_APPEND(pool->results, pool->result_count) = result;
    } else {
        while (pool->results[at] != result)
            at++;
        pool->results[at] = pool->results[--pool->result_count];
    }
    pr_pool_apply_result(pool, result, change);
    count_idle(cluster->devices, pool);
    release_if_unused(cluster->devices, pool);
    return node;
}

void pr_pools_mark_tainted(struct pr_cluster *cluster)
{
    const struct pr_table *pools = &pr_devices_of(cluster)->pools;

    for (size_t i = 0; i < pools->size; i++)
        if (pools->slots[i])
            mark_devices(cluster, pools->slots[i], true);
}

void pr_pools_free(struct pr_devices *all)
{
    for (size_t i = 0; i < all->pools.size; i++)
        if (all->pools.slots[i])
            destroy_pool(all->pools.slots[i]);
    pr_table_free(&all->pools);
    pr_bitmap_free(&all->free_pool_ids);
    pr_bitmap_free(&all->offered);
    pr_bitmap_free(&all->spanning);
    pr_bitmap_free(&all->metered);
    pr_bitmap_free(&all->tainted);
    free((void *)all->network_pools);
}
