/* Gives pods their devices on one node. Shared claims and claims in flight need no search. */
#include <stdlib.h>

#include "fit/filters/devices/state.h"

static const struct pr_filter_reason CLAIM_ELSEWHERE = {
    "DeviceClaimElsewhere",
    PR_CURE_ROOM,
    { "devices of ResourceClaim ", " out of reach" },
    .of_new_node = { "cannot reach the devices of ResourceClaim ", "" },
};
static const struct pr_filter_reason CLAIM_FULL = {
    "DeviceClaimFull",
    PR_CURE_OBJECT,
    { "ResourceClaim ", " at its limit of 256 pods" },
    .of_new_node = { "cannot add a pod to ResourceClaim ", ", which has 256" },
};

static bool reaches(const struct pr_device_state *state, const struct pr_shared_claim *shared)
{
    const struct pr_node *node = &state->cluster->nodes[state->node];

    if (shared->claim->allocated)
        return pr_device_reach_has(shared->claim->reach, node);
    for (size_t i = 0; shared->node != (int64_t)state->node + 1 && i < shared->device_count; i++) {
        const struct pr_device *device = shared->devices[i];

        if (device->type->binds_to_node || !pr_device_reach_has(device->slice->reach, node) ||
            !pr_device_reach_has(device->type->reach, node))
            return false;
    }
    return true;
}

/* The scheduler allocates a pod's claims before it binds the pod, and only the binding takes the
 * pod's place out of its booking. Until then the allocated claim stands in for the booked one.
 * Another pod's claim does not, except that no booking is given up over a pod that may only be
 * unknown so far. */
static bool may_stand_in(const struct pr_device_state *state, const struct pr_resource_claim *claim)
{
    const struct pr_cluster *cluster = state->cluster;

    return state->verifying || !cluster->takes_place ||
           cluster->takes_place(cluster->takes_place_context, claim->owner, state->node);
}

static bool find_stand_in(struct pr_device_state *state, const char *namespace_name,
                          const struct pr_claim_match *match)
{
    const struct pr_device_request *only =
        match->spec->request_count == 1 ? match->spec->requests : NULL;

    for (size_t i = 0; !state->emptied && i < state->devices->in_flight_count; i++) {
        const struct pr_resource_claim *claim = state->devices->in_flight[i];

        if (!claim->allocated || state->stood_in[i] ||
            claim->meta.namespace_name != namespace_name ||
            !pr_device_reach_has(claim->reach, &state->cluster->nodes[state->node]) ||
            !may_stand_in(state, claim))
            continue;
        if (claim->spec == match->spec ||
            (claim->for_extended_resource && only && only->count == claim->result_count &&
             claim->spec->request_count &&
             claim->spec->requests[0].class_name == only->class_name)) {
            pr_device_state_add(state, &state->stood_in[i], 1);
            return true;
        }
    }
    return false;
}

/* Settles the claims that need no search. False if one of them keeps the pod off the node. */
static bool skip_claims(struct pr_device_state *state, const struct pr_device_needs *needs,
                        bool booked, bool *skipped, struct pr_status *status)
{
    for (size_t i = 0; i < needs->count; i++) {
        const struct pr_needed_claim *needed = &needs->claims[i];
        struct pr_shared_claim *shared = needed->shared;

        if (!shared) {
            skipped[i] =
                !pr_claim_is_needed_on(state, needed, state->node) ||
                (booked && find_stand_in(state, needs->footprint->namespace_name, needed->match));
            continue;
        }
        int64_t pods = shared->pods + (state->emptied ? 0 : shared->claim->reserved_count);
        /* A booked pod may be among those that the claim is reserved for already. */
        bool full = (booked ? shared->pods : pods) >= PR_MAX_CLAIM_PODS;

        skipped[i] = shared->claim->allocated || shared->node;
        if (full || (skipped[i] && !reaches(state, shared))) {
            *status =
                pr_filter_status(full ? &CLAIM_FULL : &CLAIM_ELSEWHERE, shared->claim->meta.name);
            return false;
        }
        pr_device_state_add(state, &shared->pods, 1);
    }
    return true;
}

static void settle_shared_claims(struct pr_device_state *state, const struct pr_device_needs *needs,
                                 const bool *skipped)
{
    for (size_t claim = 0; claim < needs->count; claim++) {
        struct pr_shared_claim *shared = needs->claims[claim].shared;

        if (!shared || skipped[claim])
            continue;
        pr_device_state_add(state, &shared->node, (int64_t)state->node + 1);
        shared->device_count = 0;
        for (size_t i = 0; i < state->pick_count; i++)
            if (state->picks[i].claim == claim)
                shared->devices[shared->device_count++] = state->picks[i].device;
    }
}

int64_t pr_allocate_pods(struct pr_device_state *state, const struct pr_device_needs *needs,
                         pr_node_id node, int64_t count, bool booked, struct pr_status *status)
{
    bool *skipped = pr_alloc(needs->count + 1); /* by claim */
    int64_t pods = 0;

    pr_device_state_visit(state, node);
    while (pods < count) {
        size_t mark = state->log_count;

        state->pick_count = 0;
        bool fits = skip_claims(state, needs, booked, skipped, status) &&
                    pr_search_devices(state, needs, skipped, status);

        if (pr_budget_spend(state->budget, state->reachable.count / 4 + 1) || !fits) {
            pr_device_state_undo(state, mark);
            break;
        }
        settle_shared_claims(state, needs, skipped);
        /* If this pod used nothing up, the rest fare the same. */
        pods = state->log_count == mark ? count : pods + 1;
    }
    free(skipped);
    return pods;
}
