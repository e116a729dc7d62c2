#include "fit/filters/devices/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

void pr_device_state_start(struct pr_device_state *state, const struct pr_cluster *cluster,
                           bool emptied)
{
    static const struct pr_devices none;
    const struct pr_devices *devices = cluster->devices ? cluster->devices : &none;

    *state = (struct pr_device_state){
        .cluster = cluster,
        .devices = devices,
        .pods = pr_cluster_column(cluster, pr_interned("pods")),
        .emptied = emptied,
        .usage = (int64_t **)pr_alloc_array(devices->pool_limit + 1, sizeof(int64_t *)),
        .stood_in = pr_alloc_array(devices->in_flight_count + 1, sizeof(int64_t)),
        .node = PR_NO_NODE,
    };
}

void pr_device_state_free(struct pr_device_state *state)
{
    for (size_t i = 0; i < state->match_count; i++) {
        for (size_t k = 0; k < state->matches[i]->spec->request_count; k++) {
            pr_bitmap_free(&state->matches[i]->requests[k].candidates);
            pr_bitmap_free(&state->matches[i]->requests[k].failing);
        }
    }
    pr_table_free(&state->needs);
    pr_pool_free(&state->pool);
    pr_bitmap_free(&state->with_bookings);
    free((void *)state->matches);
    free((void *)state->shared);
    free((void *)state->usage);
    free((void *)state->reachable.items);
    free(state->stood_in);
    free(state->log);
    free(state->picks);
}

void pr_device_state_visit(struct pr_device_state *state, pr_node_id node)
{
    if (state->node != node)
        pr_node_list_devices(state->cluster, node, &state->reachable);
    state->node = node;
}

void pr_device_state_add(struct pr_device_state *state, int64_t *value, int64_t added)
{
    if (state->log_count == state->log_capacity) {
        state->log_capacity = 2 * state->log_capacity + 16;
        state->log = pr_resize_array(state->log, state->log_capacity, sizeof *state->log);
    }
    state->log[state->log_count++] = (struct pr_usage_change){ value, added };
    *value += added;
}

void pr_device_state_use(struct pr_device_state *state, const struct pr_device_pool *pool,
                         uint32_t entry, int64_t added)
{
    if (!state->usage[pool->id]) {
        int64_t *copy = pr_pool_array(&state->pool, pool->entry_count, sizeof *copy);

        if (!state->emptied)
            memcpy(copy, pool->usage, pool->entry_count * sizeof *copy);
        state->usage[pool->id] = copy;
    }
    pr_device_state_add(state, &state->usage[pool->id][entry], added);
}

void pr_device_state_undo(struct pr_device_state *state, size_t log_count)
{
    while (state->log_count > log_count) {
        const struct pr_usage_change *change = &state->log[--state->log_count];

        *change->value -= change->added;
    }
}
