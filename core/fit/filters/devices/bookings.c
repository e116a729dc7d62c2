/* A booking holds claims, not named devices: only the scheduler chooses those. So each cycle first
 * allocates the booked pods' claims, as the scheduler would, and its own pods get what is left. */
#include <stdlib.h>
#include <string.h>

#include "fit/filters/devices/one_node.h"
#include "fit/filters/devices/state.h"

struct booked {
    const struct pr_device_needs *needs;
    int64_t count;
    size_t choices; /* the node's devices that could serve it */
};

/* Booked pods, most constrained first. Ties go by claim text, so that all instances agree. */
static int compare_booked(const void *left, const void *right)
{
    const struct booked *a = left, *b = right;

    if (a->choices != b->choices)
        return a->choices < b->choices ? -1 : 1;
    for (size_t i = 0; i < a->needs->count && i < b->needs->count; i++) {
        const struct pr_claim_match *one = a->needs->claims[i].match,
                                    *other = b->needs->claims[i].match;
        int order = strcmp(one ? one->spec->text : "", other ? other->spec->text : "");

        if (order)
            return order;
    }
    return (a->needs->count > b->needs->count) - (a->needs->count < b->needs->count);
}

/* Pods that find too few devices here keep all that could serve them, until they are moved. */
static void allocate(struct pr_device_state *state, const struct pr_device_needs *needs,
                     pr_node_id node, int64_t count, bool booked)
{
    size_t mark = state->log_count;
    struct pr_status status;

    if (pr_allocate_pods(state, needs, node, count, booked, &status) < count)
        for (size_t i = 0; i < state->reachable.count; i++) {
            const struct pr_device *device = state->reachable.items[i];

            if (pr_device_could_serve(state, needs, device))
                pr_device_state_use(state, device->slice->pool, device->entry, PR_WHOLE_DEVICE);
        }
    state->log_count = mark;
}

/* Spares a look at each of the node's pods. */
static bool may_have_bookings(const struct pr_device_state *state, pr_node_id node)
{
    return !state->pods || state->pods->held[node] || pr_bitmap_has(&state->cluster->planned, node);
}

void pr_allocate_bookings_on(struct pr_device_state *state, pr_node_id id)
{
    const struct pr_node *node = &state->cluster->nodes[id];
    struct booked *all = NULL;
    size_t count = 0;

    if (!may_have_bookings(state, id) || pr_bitmap_has(&state->with_bookings, id))
        return;
    pr_bitmap_set(&state->with_bookings, id);
    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *pods = &node->occupants[i];
        bool is_to_come =
            pods->role == PR_ROLE_PLANNED || (pods->role == PR_ROLE_BOOKED && !state->emptied);

        if (!is_to_come || !pr_pod_uses_devices(state->cluster, pods->footprint))
            continue;
        struct booked booked = { pr_device_needs_of(state, pods->footprint), pods->count, 0 };

        pr_device_state_visit(state, id);
        for (size_t k = 0; k < state->reachable.count; k++)
            booked.choices += pr_device_could_serve(state, booked.needs, state->reachable.items[k]);
        PR_APPEND(all, count) = booked;
    }
    if (count)
        qsort(all, count, sizeof *all, compare_booked);
    for (size_t i = 0; i < count; i++)
        allocate(state, all[i].needs, id, all[i].count, true);
    free(all);
}

void pr_allocate_all_bookings(struct pr_device_state *state)
{
    for (size_t i = 0; i < state->cluster->named_count; i++)
        pr_allocate_bookings_on(state, state->cluster->by_name[i]);
}

/* A bound pod has left its booking, and has devices even if its claim's watch is behind. */
void pr_allocate_late_claims(struct pr_device_state *state)
{
    for (size_t i = 0; !state->emptied && i < state->devices->in_flight_count; i++) {
        const struct pr_resource_claim *claim = state->devices->in_flight[i];
        pr_node_id node =
            claim->allocated ? PR_NO_NODE : pr_cluster_node_of_pod(state->cluster, claim->owner);

        if (node == PR_NO_NODE)
            continue;
        struct pr_needed_claim needed = { .match = pr_match_claim(state, claim->spec) };

        allocate(state, &(struct pr_device_needs){ .claims = &needed, .count = 1 }, node, 1, false);
    }
}

void pr_booked_devices(const struct pr_cluster *cluster, struct pr_bitmap *ids)
{
    struct pr_device_state state;

    pr_device_state_start(&state, cluster, false);
    pr_allocate_late_claims(&state);
    pr_allocate_all_bookings(&state);
    PR_BITMAP_EACH (node, &cluster->existing) {
        pr_device_state_visit(&state, node);
        for (size_t i = 0; i < state.reachable.count; i++) {
            const struct pr_device *device = state.reachable.items[i];

            if (!pr_device_in_use(device) &&
                pr_device_state_used(&state, device->slice->pool, device->entry))
                pr_bitmap_set(ids, device->id);
        }
    }
    pr_device_state_free(&state);
}
