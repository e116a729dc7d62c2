#include "fit/fill.h"

#include <stdlib.h>

#include "fit/domains.h"

/* pr_fill_mixed() fills a node's room for a set in this many steps. */
enum {
    MIXING_STEPS = 4
};

static const struct pr_rule *own_spread(const struct pr_cycle *cycle, uint32_t set)
{
    for (size_t i = 0; i < cycle->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &cycle->sets[set].rules[i];

        if (rule->kind == PR_CAUSE_SPREAD && rule->feeds_itself)
            return rule;
    }
    return NULL;
}

int64_t pr_fill_node(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t most)
{
    int64_t count =
        pr_room(cycle, set, node, PR_MIN(most, pr_cycle_missing(cycle, set)), PR_WAIVE_NOTHING);

    pr_cycle_put(cycle, set, node, count);
    return count;
}

static void sweep(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope, enum pr_style style)
{
    struct pr_choices choices = pr_packing_order(cycle, set, scope, style, PR_WAIVE_NOTHING, NULL);

    for (size_t i = 0; i < choices.count && pr_cycle_missing(cycle, set) > 0; i++)
        pr_fill_node(cycle, set, choices.items[i].node, INT64_MAX);
    free(choices.items);
}

/* The first pod's node may be the only one that the others can join. */
static void fill_roomiest_node(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                               enum pr_style style)
{
    struct pr_choices choices = pr_packing_order(cycle, set, scope, style, PR_WAIVE_NOTHING, NULL);
    size_t best = 0;

    for (size_t i = 1; i < choices.count; i++)
        if (choices.items[i].room > choices.items[best].room)
            best = i;
    if (choices.count)
        pr_fill_node(cycle, set, choices.items[best].node, INT64_MAX);
    free(choices.items);
}

static void fill_freely(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                        enum pr_style style)
{
    const struct pr_rule *spread = own_spread(cycle, set);
    size_t ties = pr_set_ties(cycle, set);

    if (pr_filters_have_trait(cycle, set, PR_FIRST_POD_DECIDES))
        fill_roomiest_node(cycle, set, scope, style);
    if (pr_cycle_missing(cycle, set) <= 0)
        return;
    if (scope.count == 1)
        pr_fill_node(cycle, set, scope.nodes[0], INT64_MAX);
    else if (!ties)
        pr_packing_fill(cycle, set, scope, style);
    else if (!spread)
        sweep(cycle, set, scope, style);
    else if (ties == 1 && !spread->nominated)
        pr_fill_to_level(cycle, set, spread, scope, style);
    else
        pr_fill_round_robin(cycle, PR_SET_BIT(set), scope, style);
}

static struct pr_domains affinity_domains(struct pr_cycle *cycle, uint32_t set,
                                          struct pr_scope scope, enum pr_style style)
{
    const struct pr_cycle_set *pods = &cycle->sets[set];
    const struct pr_topology **topologies = NULL;
    struct pr_domains domains;
    size_t count = 0;

    for (size_t i = 0; i < pods->rule_count; i++)
        if (pods->rules[i].kind == PR_CAUSE_AFFINITY)
            PR_APPEND(topologies, count) = pods->rules[i].topology;
    domains = pr_domains_make(cycle, PR_SET_BIT(set), scope, topologies, count, style);
    free((void *)topologies);
    return domains;
}

/* Self-affinity: the set's first pod may go anywhere, and the rest must join its domain. */
static void fill_best_domain(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                             enum pr_style style)
{
    struct pr_domains domains = affinity_domains(cycle, set, scope, style);
    const struct pr_domain *best = NULL;
    int64_t before = cycle->sets[set].placed, most = 0;
    size_t mark = cycle->step_count;

    for (size_t i = 0; i < domains.count && domains.items[i].reach > most; i++) {
        fill_freely(cycle, set, domains.items[i].scope, style);
        if (pr_cycle_missing(cycle, set) <= 0) {
            best = NULL;
            break;
        }
        if (cycle->sets[set].placed - before > most) {
            most = cycle->sets[set].placed - before;
            best = &domains.items[i];
        }
        pr_cycle_undo(cycle, mark);
    }
    if (best)
        fill_freely(cycle, set, best->scope, style);
    pr_domains_free(&domains);
}

void pr_fill_anywhere(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                      enum pr_style style)
{
    if (pr_cycle_missing(cycle, set) <= 0 || pr_cycle_spend(cycle, 0))
        return;
    if (pr_set_is_unseeded(cycle, set))
        fill_best_domain(cycle, set, scope, style);
    else
        fill_freely(cycle, set, scope, style);
}

bool pr_fill_is_exact(const struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_rule *spread = own_spread(cycle, set);

    return !pr_filters_have_trait(cycle, set, PR_ORDER_MATTERS) && !(spread && spread->nominated) &&
           pr_set_ties(cycle, set) <= 1;
}

/* The cosine, squared, between what a pod asks and what the node has left, as shares of it. */
static double alignment(const struct pr_cycle *cycle, uint32_t set, pr_node_id node)
{
    double product = 0, length = 0;

    for (size_t i = 0; i < cycle->resource_view_count; i++) {
        const struct pr_resource_view *resource_view = &cycle->resource_views[i];
        double whole = (double)pr_resource_view_allocatable(cycle, resource_view, node);
        double ask;

        if (!resource_view->asks[set])
            continue;
        ask = (double)resource_view->asks[set] / whole;
        product += ask * (double)pr_room_left(cycle, resource_view, set, node) / whole;
        length += ask * ask;
    }
    return product * product / length;
}

static bool mix_once(struct pr_cycle *cycle, pr_node_id node)
{
    struct pr_assignment best = { 0 };
    double highest = -1;

    for (uint32_t set = 0; set < cycle->set_count; set++) {
        int64_t missing = pr_cycle_missing(cycle, set);
        int64_t room = missing > 0 ? pr_room(cycle, set, node, missing, PR_WAIVE_NOTHING) : 0;
        double merit;

        if (!room)
            continue;
        /* Sets that lag behind come first, so that none is left over to fill nodes alone. */
        merit = alignment(cycle, set, node) * (double)missing / (double)cycle->sets[set].wanted;
        if (merit > highest) {
            highest = merit;
            best = (struct pr_assignment){ set, node, PR_MAX(room / MIXING_STEPS, 1) };
        }
    }
    pr_cycle_put(cycle, best.set, node, best.count);
    return best.count > 0;
}

void pr_fill_mixed(struct pr_cycle *cycle, struct pr_scope scope)
{
    uint64_t limit = cycle->work + PR_MAX_FILL_WORK;
    struct pr_scope ranked = pr_scope_by_rank(cycle, scope);

    for (size_t i = 0; i < ranked.count && pr_cycle_unfinished(cycle); i++)
        while (cycle->work < limit && mix_once(cycle, ranked.nodes[i]))
            ;
    free(ranked.nodes);
}
