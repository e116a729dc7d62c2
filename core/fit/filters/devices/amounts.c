/* What taking a device uses up beside the device itself: counters, and shares of its capacities. */
#include "fit/filters/devices/state.h"

#define TOO_MUCH INT64_MAX

/* By the capacity's requestPolicy. */
static int64_t round_up(const struct pr_device_capacity *capacity, int64_t asked)
{
    int64_t least = TOO_MUCH;

    for (size_t i = 0; i < capacity->valid_count; i++)
        if (capacity->valid_values[i] >= asked)
            least = PR_MIN(least, capacity->valid_values[i]);
    if (capacity->valid_count)
        return least;
    asked = PR_MAX(asked, capacity->min);
    if (capacity->step && (asked - capacity->min) % capacity->step)
        asked += capacity->step - (asked - capacity->min) % capacity->step;
    return capacity->max && asked > capacity->max ? TOO_MUCH : asked;
}

static int64_t share_of(const struct pr_device_capacity *capacity,
                        const struct pr_device_request *request)
{
    for (size_t i = 0; i < request->capacity_count; i++)
        if (request->capacities[i].name == capacity->name)
            return round_up(capacity, request->capacities[i].value);
    return capacity->unasked;
}

bool pr_device_is_large_enough(const struct pr_device *device,
                               const struct pr_device_request *request)
{
    const struct pr_device_type *type = device->type;

    for (size_t i = 0; i < request->capacity_count; i++) {
        const struct pr_device_amount *asked = &request->capacities[i];
        const struct pr_device_capacity *capacity = NULL;

        for (size_t k = 0; k < type->capacity_count; k++)
            if (type->capacities[k].name == asked->name)
                capacity = &type->capacities[k];
        if (!capacity ||
            capacity->value < (type->shareable ? round_up(capacity, asked->value) : asked->value))
            return false;
    }
    return true;
}

static bool consume(struct pr_device_state *state, const struct pr_device_pool *pool,
                    uint32_t entry, int64_t amount)
{
    int64_t used = pr_device_state_used(state, pool, entry);

    if (used < 0 || amount > pool->limits[entry] - used)
        return false;
    if (amount)
        pr_device_state_use(state, pool, entry, amount);
    return true;
}

bool pr_device_take(struct pr_device_state *state, const struct pr_device *device,
                    const struct pr_device_request *request)
{
    const struct pr_device_pool *pool = device->slice->pool;
    const struct pr_device_type *type = device->type;
    bool unused = !pr_device_state_used(state, pool, device->entry), fits = true;
    size_t mark = state->log_count;

    for (size_t i = 0; unused && fits && i < type->counter_count; i++)
        fits = consume(state, pool, pool->counter_entries[device->first_counter + i],
                       type->counters[i].value);
    for (size_t i = 0; type->shareable && fits && i < type->capacity_count; i++)
        fits = consume(state, pool, device->first_capacity + (uint32_t)i,
                       share_of(&type->capacities[i], request));
    if (!fits)
        pr_device_state_undo(state, mark);
    else if (unused)
        pr_device_state_use(state, pool, device->entry, type->shareable ? 1 : PR_WHOLE_DEVICE);
    return fits;
}
