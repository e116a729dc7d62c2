/* Dynamic Resource Allocation: whether a pod's claims can be allocated on a node. */
#include <stdlib.h>

#include "fit/filters/devices/state.h"
#include "fit/room.h"

struct device_set {
    const struct pr_device_needs *needs; /* NULL if it needs no devices */
    struct pr_status unusable;
    const struct pr_request_match *only; /* its one request, if it is that simple; or NULL */
    pr_set_mask competitors; /* the sets with which the order on one node decides what fits */
    bool spans_nodes;
};

struct reservation_mark {
    size_t step;
    size_t log_count;
};

struct device_filter {
    const struct pr_cycle *cycle;
    struct pr_device_state state;
    struct pr_budget selector_budget;
    struct device_set sets[PR_MAX_POD_SETS];
    struct reservation_mark *marks;
    size_t mark_count;
};

static const struct pr_filter_reason TOO_FEW = {
    "DevicesTooFew",
    PR_CURE_NONE,
    { "no free device of class ", " even with no other pods" },
    .of_new_node = { "has no device of class ", "" },
};
static const struct pr_filter_reason UNJUDGED = {
    "DeviceUnjudged",
    PR_CURE_ROOM,
    { "provreq cannot judge the device field ", "" },
    .of_new_node = { "has devices with the field ", ", which provreq cannot judge" },
};

static bool concerns(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info)
{
    return pr_pod_uses_devices(cluster, pod_info->footprint);
}

static bool overlap(const struct pr_bitmap *a, const struct pr_bitmap *b)
{
    for (size_t i = 0; i < a->word_count && i < b->word_count; i++)
        if (a->words[i] & b->words[i])
            return true;
    return false;
}

static bool is_subset(const struct pr_bitmap *part, const struct pr_bitmap *whole)
{
    for (size_t i = 0; i < part->word_count; i++)
        if (part->words[i] & ~(i < whole->word_count ? whole->words[i] : 0))
            return false;
    return true;
}

/* Adds the candidates of all its requests. */
static void add_candidates(const struct pr_device_needs *needs, struct pr_bitmap *devices)
{
    for (size_t i = 0; i < needs->count; i++)
        for (size_t k = 0;
             needs->claims[i].match && k < needs->claims[i].match->spec->request_count; k++)
            pr_bitmap_or(devices, &needs->claims[i].match->requests[k].candidates);
}

/* Whether it asks only for numbers of any of these devices, so that it is indifferent to which. */
static bool only_counts(const struct pr_device_needs *needs, const struct pr_bitmap *devices)
{
    for (size_t i = 0; i < needs->count; i++) {
        const struct pr_claim_match *match = needs->claims[i].match;

        for (size_t k = 0; match && k < match->spec->request_count; k++) {
            const struct pr_device_request *request = &match->spec->requests[k];
            const struct pr_bitmap *candidates = &match->requests[k].candidates;

            if (!request->count || request->end != k + 1 || request->constraints ||
                request->capacity_count ||
                (!is_subset(devices, candidates) && overlap(devices, candidates)))
                return false;
        }
    }
    return true;
}

static bool same_needs(const struct pr_device_needs *a, const struct pr_device_needs *b)
{
    for (size_t i = 0; a->count == b->count && i < a->count; i++)
        if (a->claims[i].match != b->claims[i].match)
            return false;
    return a->count == b->count;
}

/* First fit makes it matter which of two pods comes first, unless they cannot tell apart the
 * devices that they compete for. */
static bool order_matters(const struct pr_devices *all, const struct pr_device_needs *a,
                          const struct pr_device_needs *b)
{
    struct pr_bitmap of_a = { 0 }, of_b = { 0 };
    bool matters = false;

    if (same_needs(a, b))
        return false;
    add_candidates(a, &of_a);
    add_candidates(b, &of_b);
    if (overlap(&of_a, &all->metered) && overlap(&of_b, &all->metered))
        matters = true;
    else if (overlap(&of_a, &of_b))
        matters = !only_counts(a, &of_a) || !only_counts(b, &of_b) || !is_subset(&of_a, &of_b) ||
                  !is_subset(&of_b, &of_a);
    pr_bitmap_free(&of_a);
    pr_bitmap_free(&of_b);
    return matters;
}

static void read_set(struct device_filter *filter, uint32_t index)
{
    struct device_set *set = &filter->sets[index];
    const struct pr_device_needs *needs = set->needs =
        pr_device_needs_of(&filter->state, filter->cycle->sets[index].pod_info->footprint);
    struct pr_bitmap candidates = { 0 };

    set->unusable = needs->unusable;
    if (set->unusable.reason)
        return;
    add_candidates(needs, &candidates);
    set->spans_nodes = overlap(&candidates, &filter->state.devices->spanning);
    pr_bitmap_free(&candidates);
    for (size_t i = 0; i < needs->count; i++)
        set->spans_nodes |= needs->claims[i].shared != NULL;
    const struct pr_claim_match *match = needs->count == 1 ? needs->claims[0].match : NULL;

    if (match && !set->spans_nodes && !needs->claims[0].resource && !match->may_fail &&
        match->spec->request_count == 1 && !match->spec->requests[0].admin_access)
        set->only = match->requests;
    for (uint32_t other = 0; other < index; other++) {
        if (filter->sets[other].needs &&
            order_matters(filter->state.devices, filter->sets[other].needs, needs)) {
            set->competitors |= PR_SET_BIT(other);
            filter->sets[other].competitors |= PR_SET_BIT(index);
        }
    }
}

static int64_t try_pods(struct device_filter *filter, struct pr_assignment assignment,
                        struct pr_status *status)
{
    struct pr_device_state *state = &filter->state;

    pr_allocate_bookings_on(state, assignment.node);
    size_t mark = state->log_count;
    int64_t count = pr_allocate_pods(state, filter->sets[assignment.set].needs, assignment.node,
                                     assignment.count, filter->cycle->job->verifying, status);

    pr_device_state_undo(state, mark);
    return count;
}

/* An error on any node that passes the other filters fails the scheduler's whole attempt. */
static struct pr_status find_error(struct device_filter *filter, struct pr_cycle *cycle,
                                   uint32_t set)
{
    const struct pr_device_needs *needs = filter->sets[set].needs;
    const struct pr_cluster *cluster = cycle->cluster;
    bool may_fail = false;

    for (size_t i = 0; i < needs->count; i++)
        may_fail |= needs->claims[i].match && needs->claims[i].match->may_fail;
    for (size_t i = 0; may_fail && i < cluster->named_count; i++) {
        pr_node_id node = cluster->by_name[i];
        struct pr_status status = PR_STATUS_OK;

        if (pr_bitmap_has(&cluster->existing, node) && !pr_room_status(cycle, set, node).reason &&
            !try_pods(filter, (struct pr_assignment){ set, node, 1 }, &status) &&
            status.of_filter == &pr_device_error)
            return pr_filter_status(&pr_device_error,
                                    pr_pool_format(&filter->state.pool, "%s, first on node %s",
                                                   status.subject, cluster->nodes[node].name));
    }
    return PR_STATUS_OK;
}

/* Selectors get a budget of their own, so that each turn gets further whatever came before them. */
static void limit_selectors(struct device_filter *filter, const struct pr_cycle *cycle)
{
    struct pr_device_state *state = &filter->state;
    struct pr_budget *budget = cycle->budget;

    if (cycle->job->cache_budget) {
        state->selector_budget = state->callers_budget = cycle->job->cache_budget;
    } else if (budget) {
        filter->selector_budget = (struct pr_budget){ budget->context, budget->micros,
                                                      budget->limit, .spent = budget->resumable };
        state->selector_budget = &filter->selector_budget;
        state->callers_budget = budget;
    }
}

static void *prefilter(struct pr_cycle *cycle)
{
    struct device_filter *filter = pr_alloc(sizeof *filter);
    bool spans_nodes = false;

    filter->cycle = cycle;
    pr_device_state_start(&filter->state, cycle->cluster, cycle->emptied);
    filter->state.verifying = cycle->job->verifying;
    limit_selectors(filter, cycle);
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        if (cycle->sets[set].pod_info && concerns(cycle->cluster, cycle->sets[set].pod_info))
            read_set(filter, set);
        spans_nodes |= filter->sets[set].spans_nodes;
    }
    pr_allocate_late_claims(&filter->state);
    if (spans_nodes)
        pr_allocate_all_bookings(&filter->state);
    /* A grant does not end over an error on some other node, which may be mended. */
    for (uint32_t set = 0; !cycle->job->verifying && set < cycle->set_count; set++)
        if (filter->sets[set].needs && !filter->sets[set].unusable.reason)
            filter->sets[set].unusable = find_error(filter, cycle, set);
    return filter;
}

static void destroy(void *data)
{
    struct device_filter *filter = data;

    pr_device_state_free(&filter->state);
    free(filter->marks);
    free(filter);
}

/* By the node's devices alone, whoever uses them. */
static struct pr_status check_node_devices(const struct pr_device_state *state,
                                           const struct pr_claim_match *claim)
{
    bool served = false;

    for (size_t i = 0; i < claim->spec->request_count; i++) {
        const struct pr_request_match *match = &claim->requests[i];
        size_t count = 0;

        for (size_t k = 0; k < state->reachable.count; k++) {
            const struct pr_device *device = state->reachable.items[k];
            bool matches = pr_bitmap_has(&match->candidates, device->id);

            if (matches && device->type->unjudged)
                return pr_filter_status(&UNJUDGED, device->type->unjudged);
            served |= pr_bitmap_has(&match->failing, device->id);
            count += matches && pr_device_is_large_enough(device, match->request);
        }
        served |= state->reachable.faulty || count >= PR_MAX(match->request->count, 1);
        if (i + 1 == match->request->end && !served)
            return pr_filter_status(&TOO_FEW, match->subject);
        served &= i + 1 < match->request->end;
    }
    return PR_STATUS_OK;
}

static struct pr_status unresolvable(void *data, uint32_t index, pr_node_id node)
{
    struct device_filter *filter = data;
    const struct device_set *set = &filter->sets[index];
    struct pr_status status = set->unusable;

    for (size_t i = 0; set->needs && !status.reason && i < set->needs->count; i++) {
        const struct pr_needed_claim *claim = &set->needs->claims[i];

        if (!claim->match || claim->match->unusable.reason ||
            !pr_claim_is_needed_on(&filter->state, claim, node))
            continue;
        pr_device_state_visit(&filter->state, node);
        status = check_node_devices(&filter->state, claim->match);
    }
    return status;
}

/* Competitors go onto a node in the order of their sets, the one in which a booking is verified. */
static bool has_later_competitor(const struct device_filter *filter,
                                 struct pr_assignment assignment)
{
    const struct pr_cycle *cycle = filter->cycle;

    for (uint32_t assumed = cycle->first_assumed[assignment.node]; assumed;
         assumed = cycle->assumed_pods[assumed - 1].next) {
        uint32_t other = cycle->assumed_pods[assumed - 1].assignment.set;

        if (other > assignment.set && filter->sets[assignment.set].competitors & PR_SET_BIT(other))
            return true;
    }
    return false;
}

static int64_t filter_node(void *data, struct pr_assignment assignment, struct pr_status *status)
{
    struct device_filter *filter = data;
    const struct device_set *set = &filter->sets[assignment.set];
    const struct pr_cycle *cycle = filter->cycle;

    if (!set->needs)
        return assignment.count;
    if (set->only && !cycle->emptied && !cycle->job->verifying &&
        pr_node_devices(cycle->cluster, assignment.node)->idle < set->only->request->count) {
        *status = pr_no_free_device(set->only);
        return 0;
    }
    filter->state.budget = cycle->budget;
    assignment.count = try_pods(filter, assignment, status);
    filter->state.budget = NULL;
    return !cycle->job->verifying && has_later_competitor(filter, assignment) ? 0
                                                                              : assignment.count;
}

static void reserve(void *data, struct pr_assignment assignment, size_t step)
{
    struct device_filter *filter = data;
    const struct pr_device_needs *needs = filter->sets[assignment.set].needs;
    struct pr_status status;

    if (!needs)
        return;
    pr_allocate_bookings_on(&filter->state, assignment.node);
    PR_APPEND(filter->marks, filter->mark_count) =
        (struct reservation_mark){ step, filter->state.log_count };
    (void)pr_allocate_pods(&filter->state, needs, assignment.node, assignment.count,
                           filter->cycle->job->verifying, &status);
}

static void unreserve(void *data, size_t mark)
{
    struct device_filter *filter = data;

    while (filter->mark_count && filter->marks[filter->mark_count - 1].step >= mark)
        pr_device_state_undo(&filter->state, filter->marks[--filter->mark_count].log_count);
}

static unsigned traits(const void *data, uint32_t index)
{
    const struct device_set *set = &((const struct device_filter *)data)->sets[index];

    for (size_t i = 0; set->spans_nodes && i < set->needs->count; i++) {
        const struct pr_needed_claim *claim = &set->needs->claims[i];

        if (claim->shared && claim->match && !claim->shared->node)
            return PR_ORDER_MATTERS | PR_FIRST_POD_DECIDES;
    }
    return set->spans_nodes || set->competitors ? PR_ORDER_MATTERS : 0;
}

/* A driver is awaited only if it has published nothing: waiting adds no devices to a complete pool.
 */
static char *awaited(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                     pr_node_id template_node, pr_node_id node)
{
    struct pr_bitmap candidates = { 0 };
    struct pr_device_state state;
    char *text = NULL;

    if (template_node >= cluster->node_limit)
        return NULL;
    pr_device_state_start(&state, cluster, true);
    add_candidates(pr_device_needs_of(&state, pod_info->footprint), &candidates);
    pr_device_state_visit(&state, template_node);
    for (size_t i = 0; !text && i < state.reachable.count; i++) {
        const struct pr_device *device = state.reachable.items[i];

        if (pr_bitmap_has(&candidates, device->id) && device->slice->node == template_node &&
            !pr_node_has_driver(cluster, node, device->slice->driver))
            text = pr_format("lacks the devices of driver %s", device->slice->driver);
    }
    pr_bitmap_free(&candidates);
    pr_device_state_free(&state);
    return text;
}

const struct pr_filter pr_device_filter = {
    .name = "devices",
    .requeue_on = PR_KIND_BIT(PR_KIND_RESOURCE_SLICE) | PR_KIND_BIT(PR_KIND_DEVICE_CLASS) |
                  PR_KIND_BIT(PR_KIND_RESOURCE_CLAIM) | PR_KIND_BIT(PR_KIND_CLAIM_TEMPLATE) |
                  PR_KIND_BIT(PR_KIND_DEVICE_TAINT_RULE),
    .carried_as = PR_CARRIED_AS_CLAIMS,
    .concerns = concerns,
    .prefilter = prefilter,
    .destroy = destroy,
    .unresolvable = unresolvable,
    .filter = filter_node,
    .reserve = reserve,
    .unreserve = unreserve,
    .traits = traits,
    .awaited = awaited,
};
