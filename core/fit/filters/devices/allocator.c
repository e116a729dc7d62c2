/* kube-scheduler's allocator: a depth-first search over a pod's claims, their requests, the
 * alternatives of each and the node's devices. The first answer stands, and no later pod moves it.
 */
#include <string.h>

#include "fit/filters/devices/state.h"

enum {
    /* Devices picked for one pod on one node. The scheduler has 10 s; a real claim needs few. */
    MAX_PICKS = 4096,
};

enum search_outcome {
    FOUND,
    NOT_FOUND,
    STOPPED, /* by an error, or by the limit; the status says which */
};

struct allocation {
    struct pr_device_state *state;
    const struct pr_device_needs *needs;
    const bool *skipped; /* by claim: it needs no devices from this search */
    size_t picks_left;
    const struct pr_request_match *short_of; /* the furthest request that found no device */
    size_t short_at;                         /* its claim */
    struct pr_status *status;
};

/* A request of one of the pod's claims. */
struct position {
    size_t claim;
    size_t request;
};

static const struct pr_filter_reason NO_FREE_DEVICE = {
    "DeviceNotFree",
    PR_CURE_ROOM,
    { "no free device of class ", "" },
    .of_new_node = { "has no device of class ", "" },
};
static const struct pr_filter_reason GAVE_UP = {
    "DeviceSearchTooLong",
    PR_CURE_ROOM,
    { "too many combinations of devices to try", "" },
    .of_new_node = { "has too many combinations of devices to try", "" },
};

static enum search_outcome allocate_from(struct allocation *allocation, struct position at);

struct pr_status pr_no_free_device(const struct pr_request_match *match)
{
    return pr_filter_status(&NO_FREE_DEVICE, match->subject);
}

static const struct pr_request_match *match_at(const struct allocation *allocation,
                                               struct position at)
{
    return &allocation->needs->claims[at.claim].match->requests[at.request];
}

static enum search_outcome stop(struct allocation *allocation, const char *error)
{
    *allocation->status = pr_filter_status(&pr_device_error, error);
    return STOPPED;
}

static enum search_outcome stop_at_selector(struct allocation *allocation,
                                            const struct pr_request_match *match,
                                            const struct pr_device *device)
{
    struct pr_error err = { "" };

    if (pr_device_passes(match->class->selectors, device, &err) < 0)
        pr_fail_at(&err, "DeviceClass \"%s\"", match->class->meta.name);
    else if (pr_device_passes(match->request->selectors, device, &err) < 0)
        pr_fail_at(&err, "request \"%s\"", match->request->name);
    return stop(allocation, pr_pool_format(&allocation->state->pool, "%s", err.text));
}

static enum search_outcome fall_short(struct allocation *allocation, struct position at)
{
    const struct pr_request_match *match = match_at(allocation, at);

    if (!allocation->short_of || at.claim > allocation->short_at ||
        (at.claim == allocation->short_at &&
         match->request->end > allocation->short_of->request->end)) {
        allocation->short_of = match;
        allocation->short_at = at.claim;
    }
    return NOT_FOUND;
}

/* Admin access ignores other pods and uses nothing up, so only the picks show it. */
static bool is_free(const struct pr_device_state *state, const struct pr_device *device,
                    const struct pr_device_request *request, size_t claim)
{
    int64_t used = pr_device_state_used(state, device->slice->pool, device->entry);

    if (!request->admin_access && used >= (device->type->shareable ? PR_WHOLE_DEVICE : 1))
        return false;
    for (size_t i = 0; !device->type->shareable && i < state->pick_count; i++)
        if (state->picks[i].device == device &&
            (!request->admin_access || state->picks[i].claim == claim))
            return false;
    return true;
}

static bool meets_constraints(const struct allocation *allocation, struct position at,
                              const struct pr_device *device)
{
    const struct pr_device_state *state = allocation->state;
    const struct pr_claim_spec *spec = allocation->needs->claims[at.claim].match->spec;

    for (uint32_t rest = spec->requests[at.request].constraints; rest; rest &= rest - 1) {
        int index = __builtin_ctz(rest);
        const struct pr_device_constraint *constraint = &spec->constraints[index];
        const char *value = pr_device_attribute(device, constraint->attribute);

        if (!value)
            return false;
        for (size_t i = state->pick_count; i-- && state->picks[i].claim == at.claim;)
            if (state->picks[i].request->constraints >> index & 1 &&
                (pr_device_attribute(state->picks[i].device, constraint->attribute) == value) ==
                    constraint->distinct)
                return false;
    }
    return true;
}

static bool is_tolerated(const struct pr_device_state *state, const struct pr_device *device,
                         const struct pr_device_request *request)
{
    return pr_device_is_tolerated(state->cluster, device, request->tolerations,
                                  request->toleration_count);
}

static bool is_candidate(const struct pr_request_match *match, const struct pr_device *device)
{
    return pr_bitmap_has(&match->candidates, device->id) &&
           (!match->request->capacity_count || pr_device_is_large_enough(device, match->request));
}

/* The caller undoes it by the log's count and the picks'. */
static bool pick(struct allocation *allocation, struct position at, const struct pr_device *device)
{
    struct pr_device_state *state = allocation->state;
    const struct pr_device_request *request = match_at(allocation, at)->request;

    if (!request->admin_access && !pr_device_take(state, device, request))
        return false;
    if (state->pick_count == state->pick_capacity) {
        state->pick_capacity = 2 * state->pick_capacity + 16;
        state->picks = pr_resize_array(state->picks, state->pick_capacity, sizeof *state->picks);
    }
    state->picks[state->pick_count++] = (struct pr_device_pick){ device, request, at.claim };
    allocation->picks_left -= allocation->picks_left > 0;
    return true;
}

static size_t picks_of_claim(const struct pr_device_state *state, size_t claim)
{
    size_t count = 0;

    while (count < state->pick_count && state->picks[state->pick_count - count - 1].claim == claim)
        count++;
    return count;
}

/* Whether `wanted` devices from `start` on are free candidates, or would end the search. */
static bool has_enough(const struct allocation *allocation, struct position at, size_t start,
                       size_t wanted)
{
    const struct pr_device_state *state = allocation->state;
    const struct pr_request_match *match = match_at(allocation, at);

    for (size_t i = start; wanted && i < state->reachable.count; i++) {
        const struct pr_device *device = state->reachable.items[i];

        if (pr_bitmap_has(&match->failing, device->id))
            return true;
        wanted -= is_candidate(match, device) && is_free(state, device, match->request, at.claim);
    }
    return !wanted;
}

static enum search_outcome pick_some(struct allocation *allocation, struct position at,
                                     size_t start, size_t left)
{
    struct pr_device_state *state = allocation->state;
    const struct pr_request_match *match = match_at(allocation, at);
    size_t mark = state->log_count;

    if (!left)
        return allocate_from(allocation, (struct position){ at.claim, match->request->end });
    if (!allocation->picks_left) {
        *allocation->status = pr_filter_status(&GAVE_UP, "");
        return STOPPED;
    }
    for (size_t i = start; i < state->reachable.count; i++) {
        const struct pr_device *device = state->reachable.items[i];
        bool fails = pr_bitmap_has(&match->failing, device->id);

        if ((!fails && !is_candidate(match, device)) ||
            !is_free(state, device, match->request, at.claim))
            continue;
        if (fails)
            return stop_at_selector(allocation, match, device);
        if (!has_enough(allocation, at, i + 1, left - 1))
            break;
        if (!is_tolerated(state, device, match->request) ||
            !meets_constraints(allocation, at, device) || !pick(allocation, at, device))
            continue;
        enum search_outcome outcome = pick_some(allocation, at, i + 1, left - 1);

        if (outcome != NOT_FOUND)
            return outcome;
        state->pick_count--;
        pr_device_state_undo(state, mark);
    }
    return fall_short(allocation, at);
}

static enum search_outcome pick_all(struct allocation *allocation, struct position at)
{
    struct pr_device_state *state = allocation->state;
    const struct pr_request_match *match = match_at(allocation, at);
    size_t before = state->pick_count;

    for (size_t i = 0; i < state->reachable.count; i++) {
        const struct pr_device *device = state->reachable.items[i];

        if (!is_candidate(match, device))
            continue;
        if (!is_free(state, device, match->request, at.claim) ||
            !is_tolerated(state, device, match->request))
            return fall_short(allocation, at);
        if (!meets_constraints(allocation, at, device))
            return stop(
                allocation,
                pr_pool_format(&state->pool,
                               "request \"%s\" is for all devices, and one breaks a constraint",
                               match->request->name));
        if (!pick(allocation, at, device))
            return fall_short(allocation, at);
    }
    if (state->pick_count == before || picks_of_claim(state, at.claim) > PR_MAX_CLAIM_DEVICES)
        return fall_short(allocation, at);
    return allocate_from(allocation, (struct position){ at.claim, match->request->end });
}

static enum search_outcome allocate_from(struct allocation *allocation, struct position at)
{
    struct pr_device_state *state = allocation->state;
    const struct pr_device_needs *needs = allocation->needs;
    size_t mark = state->log_count, picks = state->pick_count;

    while (at.claim < needs->count &&
           (allocation->skipped[at.claim] ||
            at.request == needs->claims[at.claim].match->spec->request_count))
        at = (struct position){ at.claim + 1, 0 };
    if (at.claim == needs->count)
        return FOUND;
    for (size_t end = match_at(allocation, at)->request->end; at.request < end; at.request++) {
        size_t count = match_at(allocation, at)->request->count;
        enum search_outcome outcome;

        if (picks_of_claim(state, at.claim) + count > PR_MAX_CLAIM_DEVICES)
            outcome = fall_short(allocation, at);
        else
            outcome = count ? pick_some(allocation, at, 0, count) : pick_all(allocation, at);
        if (outcome != NOT_FOUND)
            return outcome;
        state->pick_count = picks;
        pr_device_state_undo(state, mark);
    }
    return NOT_FOUND;
}

/* The scheduler lists the devices of a request for all of them before it searches. */
static enum search_outcome check_request_for_all(struct allocation *allocation, struct position at)
{
    struct pr_device_state *state = allocation->state;
    const struct pr_request_match *match = match_at(allocation, at);
    const struct pr_device_pool *faulty = state->reachable.faulty;
    size_t count = 0;

    if (faulty)
        return stop(allocation,
                    pr_pool_format(&state->pool,
                                   "request \"%s\" is for all devices, and a pool of %s is %s",
                                   match->request->name, faulty->driver, faulty->fault));
    for (size_t i = 0; i < state->reachable.count; i++) {
        if (pr_bitmap_has(&match->failing, state->reachable.items[i]->id))
            return stop_at_selector(allocation, match, state->reachable.items[i]);
        count += is_candidate(match, state->reachable.items[i]);
    }
    if (count > PR_MAX_CLAIM_DEVICES && !strchr(match->request->name, '/'))
        return stop(allocation, pr_pool_format(&state->pool, "a claim may have at most %d devices",
                                               PR_MAX_CLAIM_DEVICES));
    return FOUND;
}

/* Finds a request that is short by itself, before the search tries every choice for earlier ones.
 * Not if the search might meet an error first. */
static enum search_outcome look_ahead(struct allocation *allocation)
{
    const struct pr_device_needs *needs = allocation->needs;
    bool may_fail = false;

    for (struct position at = { 0, 0 }; at.claim < needs->count; at.claim++) {
        const struct pr_claim_match *match = needs->claims[at.claim].match;
        bool served = false;

        if (allocation->skipped[at.claim])
            continue;
        if (match->unusable.reason) {
            *allocation->status = match->unusable;
            return STOPPED;
        }
        may_fail |= match->may_fail;
        for (at.request = 0; at.request < match->spec->request_count; at.request++) {
            const struct pr_device_request *request = &match->spec->requests[at.request];

            if (!request->count && check_request_for_all(allocation, at) == STOPPED)
                return STOPPED;
            served = served || may_fail || has_enough(allocation, at, 0, request->count);
            if (at.request + 1 == request->end && !served)
                return fall_short(allocation, at);
            served &= at.request + 1 < request->end;
        }
    }
    return FOUND;
}

bool pr_search_devices(struct pr_device_state *state, const struct pr_device_needs *needs,
                       const bool *skipped, struct pr_status *status)
{
    struct allocation allocation = { state, needs, skipped, MAX_PICKS, .status = status };
    enum search_outcome outcome = look_ahead(&allocation);

    if (outcome == FOUND)
        outcome = allocate_from(&allocation, (struct position){ 0, 0 });
    if (outcome == NOT_FOUND && allocation.short_of)
        *status = pr_no_free_device(allocation.short_of);
    (void)pr_budget_spend(state->budget, MAX_PICKS - allocation.picks_left);
    return outcome == FOUND;
}
