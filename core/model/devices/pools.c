/* Resource pools: which devices their slices offer, to which nodes, and how much of them claims
 * use. A change to a slice rebuilds its pool; a change to a claim only adjusts the usage. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "model/devices/private.h"

enum {
    IDLE_IF_SHAREABLE = 1 << 16 /* more shares than one pod asks for */
};

static const char INCOMPLETE[] = "incomplete", INVALID[] = "invalid";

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

struct pr_devices *pr_devices_of(struct pr_cluster *cluster)
{
    if (!cluster->devices) {
        cluster->devices = pr_alloc(sizeof *cluster->devices);
        cluster->devices->books = pr_alloc(sizeof *cluster->devices->books);
        cluster->devices->books->pools.hash = hash_pool;
    }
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

static struct pr_device_pool *pool_named(struct pr_cluster *cluster, const char *driver,
                                         const char *name)
{
    struct pr_devices *all = pr_devices_of(cluster);
    struct pr_device_pool *pool = pr_table_find(&all->books->pools, hash_names(driver, name),
                                                has_names, (const char *[]){ driver, name });

    if (pool)
        return pool;
    pool = pr_alloc(sizeof *pool);
    pool->driver = pr_intern_again(driver);
    pool->name = pr_intern_again(name);
    pool->id = pr_bitmap_next(&all->books->free_pool_ids, 0);
    if (pool->id == PR_BITMAP_END)
        pool->id = all->pool_limit++;
    pr_bitmap_clear(&all->books->free_pool_ids, pool->id);
    pr_table_add(&all->books->pools, pool);
    return pool;
}

static void forget_offer(struct pr_device_pool *pool)
{
    free((void *)pool->devices);
    free(pool->usage);
    free(pool->counter_entries);
    pool->devices = pool->by_name = NULL;
    pool->usage = pool->limits = NULL;
    pool->counter_entries = NULL;
    pool->device_count = pool->entry_count = 0;
}

static void destroy_pool(struct pr_device_pool *pool)
{
    forget_offer(pool);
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
    pr_table_remove(&all->books->pools, pool);
    pr_bitmap_set(&all->books->free_pool_ids, pool->id);
    destroy_pool(pool);
}

/* The scheduler's order. */
static bool comes_before(const struct pr_device_pool *a, const struct pr_device_pool *b)
{
    if (a->has_binding_conditions != b->has_binding_conditions)
        return b->has_binding_conditions;
    return (a->driver != b->driver ? strcmp(a->driver, b->driver) : strcmp(a->name, b->name)) < 0;
}

/* Either may be so already. */
static void set_listed(struct pr_device_pool ***pools, uint32_t *count, struct pr_device_pool *pool,
                       bool listed)
{
    const size_t size = sizeof(struct pr_device_pool *);
    uint32_t at = 0;

    while (at < *count && comes_before((*pools)[at], pool))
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
        const struct {
            struct pr_bitmap *set;
            bool member;
        } marks[] = {
            { &all->offered, true },
            { &all->spanning, pool->spans_nodes },
            { &all->metered, type->shareable || type->counter_count },
            { &all->tainted,
              offered && (type->taint_count || pr_taint_rules_may_match(cluster, device)) },
            { &all->unjudged, type->unjudged != NULL },
        };

        for (size_t k = 0; k < PR_COUNT(marks); k++)
            (offered && marks[k].member ? pr_bitmap_set : pr_bitmap_clear)(marks[k].set,
                                                                           device->id);
    }
}

/* Enters the pool in the cluster's indexes, or takes it out. */
static void publish(struct pr_cluster *cluster, struct pr_device_pool *pool, bool listed)
{
    struct pr_devices *all = cluster->devices;

    mark_devices(cluster, pool, listed);
    if (pool->fault)
        all->faulty_pools = listed ? all->faulty_pools + 1 : all->faulty_pools - 1;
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

static int by_address_of_name(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)(*(struct pr_device *const *)left)->name;
    uintptr_t b = (uintptr_t)(*(struct pr_device *const *)right)->name;

    return (a > b) - (a < b);
}

static void apply(struct pr_device_pool *pool, const struct pr_device_result *result, int change)
{
    const struct pr_device *key = &(struct pr_device){ .name = result->device_name };
    struct pr_device *const *found =
        pool->device_count
            ? (struct pr_device *const *)bsearch((const void *)&key, (void *)pool->by_name,
                                                 pool->device_count, sizeof(struct pr_device *),
                                                 by_address_of_name)
            : NULL;

    if (!found)
        return;
    const struct pr_device *device = *found;
    const struct pr_device_type *type = device->type;
    int64_t before = pool->usage[device->entry];

    pool->usage[device->entry] += change * (result->is_share ? 1 : PR_WHOLE_DEVICE);
    /* Sums wrap, so that taking a result away restores them whatever a claim says. */
    for (size_t i = 0; (!before || !pool->usage[device->entry]) && i < type->counter_count; i++) {
        int64_t *used = &pool->usage[pool->counter_entries[device->first_counter + i]];

        (void)__builtin_add_overflow(*used, change * type->counters[i].value, used);
    }
    for (size_t i = 0; type->shareable && i < type->capacity_count; i++) {
        int64_t *used = &pool->usage[device->first_capacity + i];

        for (size_t k = 0; k < result->consumed_count; k++)
            if (result->consumed[k].name == type->capacities[i].name)
                (void)__builtin_add_overflow(*used, change * result->consumed[k].value, used);
    }
}

/* Counters follow the devices, slice by slice. 0 unless exactly one counter has these names. */
static uint32_t counter_entry(const struct pr_device_pool *pool,
                              const struct pr_device_amount *wanted)
{
    uint32_t entry = (uint32_t)pool->device_count, found = 0;

    for (size_t i = 0; i < pool->current_count; i++) {
        for (size_t k = 0; k < pool->slices[i]->counter_count; k++, entry++) {
            const struct pr_device_amount *counter = &pool->slices[i]->counters[k];

            if (counter->set != wanted->set || counter->name != wanted->name)
                continue;
            if (found)
                return 0;
            found = entry;
        }
    }
    return found;
}

static bool repeats_a_counter_set(const struct pr_device_pool *pool)
{
    const char **sets = NULL;
    size_t count = 0;
    bool repeats = false;

    for (size_t i = 0; i < pool->current_count; i++) {
        const struct pr_device_amount *counters = pool->slices[i]->counters;

        for (size_t k = 0; k < pool->slices[i]->counter_count; k++) {
            if (k && counters[k - 1].set == counters[k].set)
                continue;
            for (size_t seen = 0; seen < count; seen++)
                repeats |= sets[seen] == counters[k].set;
            PR_APPEND(sets, count) = counters[k].set;
        }
    }
    free((void *)sets);
    return repeats;
}

/* False if a name repeats. */
static bool list_devices(struct pr_device_pool *pool)
{
    size_t count = 0;

    for (size_t i = 0; i < pool->current_count; i++)
        count += pool->slices[i]->device_count;
    pool->devices = (struct pr_device **)pr_alloc_array(2 * count + 1, sizeof(struct pr_device *));
    pool->by_name = pool->devices + count;
    for (size_t i = 0; i < pool->current_count; i++) {
        for (size_t k = 0; k < pool->slices[i]->device_count; k++) {
            struct pr_device *device = &pool->slices[i]->devices[k];

            device->entry = (uint32_t)pool->device_count++;
            pool->devices[device->entry] = pool->by_name[device->entry] = device;
            pool->has_binding_conditions |= device->type->has_binding_conditions;
        }
    }
    qsort((void *)pool->by_name, count, sizeof(struct pr_device *), by_address_of_name);
    for (size_t i = 1; i < count; i++)
        if (pool->by_name[i - 1]->name == pool->by_name[i]->name)
            return false;
    return true;
}

/* False if a device consumes a counter that the pool lacks. */
static bool lay_out_usage(struct pr_device_pool *pool)
{
    size_t entry = pool->device_count, charges = 0;

    pool->entry_count = pool->device_count;
    for (size_t i = 0; i < pool->current_count; i++)
        pool->entry_count += pool->slices[i]->counter_count;
    for (size_t i = 0; i < pool->device_count; i++) {
        struct pr_device *device = pool->devices[i];

        device->first_capacity = (uint32_t)pool->entry_count;
        pool->entry_count += device->type->shareable ? device->type->capacity_count : 0;
    }
    pool->usage = pr_alloc_array(2 * pool->entry_count + 1, sizeof *pool->usage);
    pool->limits = pool->usage + pool->entry_count;
    for (size_t i = 0; i < pool->current_count; i++)
        for (size_t k = 0; k < pool->slices[i]->counter_count; k++)
            pool->limits[entry++] = pool->slices[i]->counters[k].value;
    for (size_t i = 0; i < pool->device_count; i++) {
        const struct pr_device_type *type = pool->devices[i]->type;

        for (size_t k = 0; type->shareable && k < type->capacity_count; k++)
            pool->limits[entry++] = type->capacities[k].value;
        pool->devices[i]->first_counter = (uint32_t)charges;
        for (size_t k = 0; k < type->counter_count; k++) {
            uint32_t counter = counter_entry(pool, &type->counters[k]);

            if (!counter)
                return false;
            PR_APPEND(pool->counter_entries, charges) = counter;
        }
    }
    return true;
}

static void find_current_slices(struct pr_device_pool *pool)
{
    pool->current_count = 0;
    pool->is_network = pool->spans_nodes = pool->has_binding_conditions = false;
    pool->fault = NULL;
    for (size_t i = 0; i < pool->slice_count; i++) {
        const struct pr_resource_slice *slice = pool->slices[i];

        if (slice->generation != pool->slices[0]->generation)
            break;
        pool->current_count++;
        pool->is_network |= slice->node == PR_NO_NODE;
        pool->spans_nodes |= slice->node == PR_NO_NODE || slice->node != pool->slices[0]->node;
        if (slice->faulty)
            pool->fault = INVALID;
    }
    if (pool->current_count && (int64_t)pool->current_count != pool->slices[0]->slice_count)
        pool->fault = INCOMPLETE;
}

/* The pool is not published when this begins. */
static void rebuild(struct pr_cluster *cluster, struct pr_device_pool *pool)
{
    forget_offer(pool);
    find_current_slices(pool);
    if (!pool->fault &&
        (!list_devices(pool) || repeats_a_counter_set(pool) || !lay_out_usage(pool))) {
        forget_offer(pool);
        pool->fault = INVALID;
    }
    for (size_t i = 0; i < pool->result_count; i++)
        apply(pool, pool->results[i], 1);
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
    apply(pool, result, change);
    count_idle(cluster->devices, pool);
    release_if_unused(cluster->devices, pool);
    return node;
}

void pr_pools_mark_tainted(struct pr_cluster *cluster)
{
    const struct pr_table *pools = &pr_devices_of(cluster)->books->pools;

    for (size_t i = 0; i < pools->size; i++)
        if (pools->slots[i])
            mark_devices(cluster, pools->slots[i], true);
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
                         comes_before(here->pools[local], all->network_pools[network]));

        list_pool(is_local ? here->pools[local++] : all->network_pools[network++],
                  &cluster->nodes[node], list);
    }
}

void pr_devices_free(struct pr_cluster *cluster)
{
    struct pr_devices *all = cluster->devices;

    if (!all)
        return;
    for (size_t i = 0; i < all->node_count; i++)
        if (all->nodes[i].planned)
            pr_node_reset_devices(cluster, (pr_node_id)i, false);
    for (size_t i = 0; i < all->node_count; i++) {
        free((void *)all->nodes[i].pools);
        free((void *)all->nodes[i].served);
    }
    for (size_t i = 0; i < all->books->pools.size; i++)
        if (all->books->pools.slots[i])
            destroy_pool(all->books->pools.slots[i]);
    struct pr_bitmap *sets[] = { &all->offered, &all->spanning, &all->metered,
                                 &all->tainted, &all->unjudged, &all->books->free_pool_ids };

    for (size_t i = 0; i < PR_COUNT(sets); i++)
        pr_bitmap_free(sets[i]);
    pr_table_free(&all->books->pools);
    pr_table_free(&all->books->unsettled);
    free(all->books);
    free(all->nodes);
    free((void *)all->network_pools);
    free((void *)all->serving);
    free((void *)all->in_flight);
    free(all);
    cluster->devices = NULL;
}
