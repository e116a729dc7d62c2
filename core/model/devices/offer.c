/* What one pool offers: the devices of its current slices, and the table of what claims use. */
#include <stdlib.h>

#include "model/devices/private.h"

static const char INCOMPLETE[] = "incomplete", INVALID[] = "invalid";

void pr_pool_clear_offer(struct pr_device_pool *pool)
{
    free((void *)pool->devices);
    free(pool->usage);
    free(pool->counter_entries);
    pool->devices = NULL;
    pool->usage = pool->limits = NULL;
    pool->counter_entries = NULL;
    pool->device_count = pool->entry_count = 0;
}

static int by_address_of_name(const void *left, const void *right)
{
    uintptr_t a = (uintptr_t)(*(struct pr_device *const *)left)->name;
    uintptr_t b = (uintptr_t)(*(struct pr_device *const *)right)->name;

    return (a > b) - (a < b);
}

void pr_pool_apply_result(struct pr_device_pool *pool, const struct pr_device_result *result,
                          int change)
{
    const struct pr_device *key = &(struct pr_device){ .name = result->device_name };

    if (!pool->device_count)
        return;
    struct pr_device *const *found = (struct pr_device *const *)bsearch(
        (const void *)&key, (void *)pool->devices, pool->device_count, sizeof(struct pr_device *),
        by_address_of_name);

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
            repeats |= pr_is_listed(counters[k].set, sets, count);
            PR_APPEND(sets, count) = counters[k].set;
        }
    }
    free((void *)sets);
    return repeats;
}

/* False if a name repeats. */
static bool list_devices(struct pr_device_pool *pool)
{
    bool repeats = false;

    for (size_t i = 0; i < pool->current_count; i++)
        for (size_t k = 0; k < pool->slices[i]->device_count; k++)
            PR_APPEND(pool->devices, pool->device_count) = &pool->slices[i]->devices[k];
    if (pool->device_count)
        qsort((void *)pool->devices, pool->device_count, sizeof(struct pr_device *),
              by_address_of_name);
    for (uint32_t i = 0; i < pool->device_count; i++) {
        pool->devices[i]->entry = i;
        pool->has_binding_conditions |= pool->devices[i]->type->has_binding_conditions;
        repeats |= i && pool->devices[i - 1]->name == pool->devices[i]->name;
    }
    return !repeats;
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

void pr_pool_make_offer(struct pr_device_pool *pool)
{
    pr_pool_clear_offer(pool);
    find_current_slices(pool);
    if (!pool->fault &&
        (!list_devices(pool) || repeats_a_counter_set(pool) || !lay_out_usage(pool))) {
        pr_pool_clear_offer(pool);
        pool->fault = INVALID;
    }
    for (size_t i = 0; i < pool->result_count; i++)
        pr_pool_apply_result(pool, pool->results[i], 1);
}
