#include "fit/room.h"

#include "model/quantity.h"

enum filter_verdict {
    NOT_ASKED,
    ADMITTED,
    REFUSED,
};

/* The scheduler gives free room to whichever pod comes first. So where the job's pods share a
 * resource, only the evictions count that each of them could bring about. */
static int64_t free_after_evictions(const struct pr_cycle *cycle,
                                    const struct pr_resource_view *resource_view, uint32_t set,
                                    pr_node_id node)
{
    int32_t below = cycle->sets[set].preempts_below;
    uint32_t first = cycle->first_assumed[node];

    for (pr_set_mask sets = first ? cycle->assumed_pods[first - 1].sets : 0; sets;
         sets &= sets - 1) {
        uint32_t other = (uint32_t)__builtin_ctz(sets);

        if (resource_view->asks[other])
            below = PR_MIN(below, cycle->sets[other].preempts_below);
    }
    return pr_cycle_free_after_evictions(cycle, node, resource_view->resource, below);
}

int64_t pr_room_left_among_others(const struct pr_cycle *cycle,
                                  const struct pr_resource_view *resource_view, uint32_t set,
                                  pr_node_id node)
{
    int64_t left = pr_cycle_preempts_on(cycle, node)
                       ? free_after_evictions(cycle, resource_view, set, node)
                       : pr_resource_view_free(cycle, resource_view, node);

    if (cycle->first_assumed[node]) {
        uint32_t row = cycle->assumed_pods[cycle->first_assumed[node] - 1].row;

        left -=
            (int64_t)PR_MIN(pr_cycle_taken(cycle, row)[resource_view->position], (uint64_t)left);
    }
    if (!pr_bitmap_has(&cycle->cluster->nominated, node) || !left)
        return left;
    for (size_t i = 0; i < cycle->cluster->nodes[node].nominee_count; i++) {
        const struct pr_ranked_pod *nominee = &cycle->cluster->nodes[node].nominees[i];

        if (pr_cycle_counts_nominee(cycle, set, nominee))
            left = pr_less(left, pr_footprint_request(nominee->footprint, resource_view->resource));
    }
    return left;
}

static int64_t room_by_resources(const struct pr_cycle *cycle, uint32_t set, pr_node_id node,
                                 int64_t limit)
{
    for (size_t i = 0; i < cycle->resource_view_count; i++) {
        int64_t ask = cycle->resource_views[i].asks[set];
        int64_t left;

        if (!ask)
            continue;
        left = pr_room_left(cycle, &cycle->resource_views[i], set, node);
        if (left < ask)
            return 0;
        if (left < pr_multiply_capped(ask, limit) || left == INT64_MAX)
            limit = PR_MIN(limit, left / ask);
    }
    return limit;
}

static bool is_resolvable(struct pr_cycle *cycle, uint32_t set, pr_node_id node)
{
    struct pr_cycle_set *pods = &cycle->sets[set];

    if (!pods->unresolvable)
        pods->unresolvable = pr_alloc(cycle->cluster->node_limit);
    if (pods->unresolvable[node] == NOT_ASKED)
        pods->unresolvable[node] =
            pr_filters_unresolvable(cycle, set, node).reason ? REFUSED : ADMITTED;
    return pods->unresolvable[node] == ADMITTED;
}

bool pr_set_is_unseeded(const struct pr_cycle *cycle, uint32_t set)
{
    bool unseeded = false;

    for (size_t i = 0; i < cycle->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &cycle->sets[set].rules[i];

        if (rule->kind != PR_CAUSE_AFFINITY)
            continue;
        if (rule->total || !rule->feeds_itself)
            return false;
        unseeded = true;
    }
    return unseeded;
}

size_t pr_set_ties(const struct pr_cycle *cycle, uint32_t set)
{
    size_t ties = pr_filters_have_trait(cycle, set, PR_ORDER_MATTERS);

    for (size_t i = 0; i < cycle->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &cycle->sets[set].rules[i];

        /* Once it has begun, a set's affinity to itself admits no new domain. */
        if (rule->feeds_itself && rule->kind != PR_CAUSE_AFFINITY)
            ties += rule->kind == PR_CAUSE_SPREAD || !rule->topology->single_nodes;
    }
    return ties;
}

static int64_t room_by_rule(const struct pr_cycle *cycle, uint32_t set, const struct pr_rule *rule,
                            pr_node_id node, enum pr_waiver waiver)
{
    bool waived = false;

    if (waiver == PR_WAIVE_OPENING)
        waived = pr_rule_may_open(rule);
    else if (rule->kind == PR_CAUSE_SPREAD)
        waived = waiver == PR_WAIVE_OWN_SPREAD && rule->feeds_itself;
    else if (rule->kind == PR_CAUSE_AFFINITY)
        waived = !rule->total && pr_set_is_unseeded(cycle, set);
    if (waived)
        return rule->topology->domain_of[node] == PR_NO_DOMAIN ? 0 : INT64_MAX;
    return pr_rule_room(rule, node);
}

int64_t pr_room(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t limit,
                enum pr_waiver waiver)
{
    struct pr_cycle_set *pods = &cycle->sets[set];
    struct pr_status status;
    size_t asking =
        *pr_node_classes_answer(&pods->node_classes, node) ? 0 : pods->node_classes.effort;

    cycle->work++;
    if (pr_cycle_spend(cycle, 1 + asking + pods->rule_count + cycle->resource_view_count) ||
        pr_node_classes_reason(&pods->node_classes, node))
        return 0;
    for (size_t i = 0; i < pods->rule_count && limit > 0; i++) {
        int64_t room = room_by_rule(cycle, set, &pods->rules[i], node, waiver);

        limit = PR_MIN(limit, room);
    }
    if (limit <= 0)
        return 0;
    limit = room_by_resources(cycle, set, node, limit);
    if (!limit || !cycle->filter_count)
        return limit;
    if (!is_resolvable(cycle, set, node))
        return 0;
    return pr_filters_filter(cycle, (struct pr_assignment){ set, node, limit }, &status);
}

static struct pr_status rule_status(const struct pr_cycle *cycle, uint32_t set, pr_node_id node)
{
    for (size_t i = 0; i < cycle->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &cycle->sets[set].rules[i];

        if (room_by_rule(cycle, set, rule, node, PR_WAIVE_NOTHING))
            continue;
        if (rule->topology->domain_of[node] != PR_NO_DOMAIN)
            return (struct pr_status){ rule->kind, .subject = rule->subject };
        /* A node is outside every spread topology if it lacks the label of any. */
        if (!pr_labels_get(cycle->cluster->nodes[node].labels, rule->subject))
            return (struct pr_status){ PR_CAUSE_NO_LABEL, .subject = rule->subject };
    }
    return PR_STATUS_OK;
}

struct pr_status pr_room_status(struct pr_cycle *cycle, uint32_t set, pr_node_id node)
{
    struct pr_status status = { .reason =
                                    pr_node_classes_reason(&cycle->sets[set].node_classes, node) };

    if (status.reason == PR_CAUSE_TAINT)
        return pr_node_status(cycle->sets[set].pod_info, &cycle->cluster->nodes[node],
                              PR_TAINTS_ALL);
    if (!status.reason)
        status = pr_filters_unresolvable(cycle, set, node);
    if (status.reason)
        return status;
    for (const struct pr_resource_view *resource_view = cycle->resource_views;
         resource_view < cycle->resource_views + cycle->resource_view_count; resource_view++)
        if (pr_room_left(cycle, resource_view, set, node) < resource_view->asks[set])
            return (struct pr_status){ .reason = PR_CAUSE_RESOURCES };
    status = rule_status(cycle, set, node);
    if (!status.reason)
        pr_filters_filter(cycle, (struct pr_assignment){ set, node, 1 }, &status);
    return status;
}
