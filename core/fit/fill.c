#include "fit/fill.h"

#include <stdlib.h>

#include "fit/districts.h"
#include "fit/volumes.h"

/* How much of a node's room for a set one step of mixing takes. */
enum {
    MIXING_STEPS = 4
};

static const struct pr_rule *own_spread(const struct pr_trial *trial, uint32_t set)
{
    for (size_t i = 0; i < trial->sets[set].rule_count; i++) {
        const struct pr_rule *rule = &trial->sets[set].rules[i];

        if (rule->kind == PR_OBSTACLE_SPREAD && rule->feeds_itself)
            return rule;
    }
    return NULL;
}

static void fill_node(struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    pr_trial_put(trial, set, node,
                 pr_room(trial, set, node, pr_trial_missing(trial, set), PR_WAIVE_NOTHING));
}

static void sweep(struct pr_trial *trial, uint32_t set, struct pr_scope scope, enum pr_style style)
{
    struct pr_choices choices = pr_packing_order(trial, set, scope, style, PR_WAIVE_NOTHING);

    for (size_t i = 0; i < choices.count && pr_trial_missing(trial, set) > 0; i++)
        fill_node(trial, set, choices.items[i].node);
    free(choices.items);
}

/* The first pod's node may be the only one that the others can join. */
static void settle_claims(struct pr_trial *trial, uint32_t set, struct pr_scope scope,
                          enum pr_style style)
{
    struct pr_choices choices = pr_packing_order(trial, set, scope, style, PR_WAIVE_NOTHING);
    size_t best = 0;

    for (size_t i = 1; i < choices.count; i++)
        if (choices.items[i].room > choices.items[best].room)
            best = i;
    if (choices.count)
        fill_node(trial, set, choices.items[best].node);
    free(choices.items);
}

static void fill_freely(struct pr_trial *trial, uint32_t set, struct pr_scope scope,
                        enum pr_style style)
{
    const struct pr_rule *spread = own_spread(trial, set);
    size_t ties = pr_set_ties(trial, set);

    if (trial->volumes && pr_volumes_await_first_pod(trial->volumes, set))
        settle_claims(trial, set, scope, style);
    if (pr_trial_missing(trial, set) <= 0)
        return;
    if (scope.count == 1)
        fill_node(trial, set, scope.nodes[0]);
    else if (!ties)
        pr_packing_fill(trial, set, scope, style);
    else if (!spread)
        sweep(trial, set, scope, style);
    else if (ties == 1 && !spread->nominated)
        pr_fill_to_level(trial, set, spread, scope, style);
    else
        pr_fill_in_turns(trial, PR_SET_BIT(set), scope, style);
}

static struct pr_districts affinity_districts(struct pr_trial *trial, uint32_t set,
                                              struct pr_scope scope, enum pr_style style)
{
    const struct pr_trial_set *pods = &trial->sets[set];
    const struct pr_topology **topologies = NULL;
    struct pr_districts districts;
    size_t count = 0;

    for (size_t i = 0; i < pods->rule_count; i++)
        if (pods->rules[i].kind == PR_OBSTACLE_AFFINITY)
            PR_APPEND(topologies, count) = pods->rules[i].topology;
    districts = pr_districts_make(trial, PR_SET_BIT(set), scope, topologies, count, style);
    free((void *)topologies);
    return districts;
}

/* The first pod of a set that keeps to itself may go anywhere, and all others must follow it. */
static void fill_best_district(struct pr_trial *trial, uint32_t set, struct pr_scope scope,
                               enum pr_style style)
{
    struct pr_districts districts = affinity_districts(trial, set, scope, style);
    const struct pr_district *best = NULL;
    int64_t before = trial->sets[set].placed, most = 0;
    size_t mark = trial->step_count;

    for (size_t i = 0; i < districts.count && districts.items[i].reach > most; i++) {
        fill_freely(trial, set, districts.items[i].scope, style);
        if (pr_trial_missing(trial, set) <= 0) {
            best = NULL;
            break;
        }
        if (trial->sets[set].placed - before > most) {
            most = trial->sets[set].placed - before;
            best = &districts.items[i];
        }
        pr_trial_undo(trial, mark);
    }
    if (best)
        fill_freely(trial, set, best->scope, style);
    pr_districts_free(&districts);
}

void pr_fill(struct pr_trial *trial, uint32_t set, struct pr_scope scope, enum pr_style style)
{
    if (pr_trial_missing(trial, set) <= 0)
        return;
    if (pr_set_is_unseeded(trial, set))
        fill_best_district(trial, set, scope, style);
    else
        fill_freely(trial, set, scope, style);
}

bool pr_fill_is_exact(const struct pr_trial *trial, uint32_t set)
{
    const struct pr_rule *spread = own_spread(trial, set);

    if (trial->volumes && pr_volumes_are_shared_out(trial->volumes, set))
        return false;
    if (spread && spread->nominated)
        return false;
    return pr_set_ties(trial, set) <= 1;
}

/* The cosine, squared, between what a pod asks and what the node has left, as shares of it. */
static double alignment(const struct pr_trial *trial, uint32_t set, pr_node_id node)
{
    double product = 0, length = 0;

    for (size_t i = 0; i < trial->gauge_count; i++) {
        const struct pr_gauge *gauge = &trial->gauges[i];
        double whole = (double)pr_gauge_allocatable(trial, gauge, node);
        double ask;

        if (!gauge->asks[set])
            continue;
        ask = (double)gauge->asks[set] / whole;
        product += ask * (double)pr_room_left(trial, gauge, set, node) / whole;
        length += ask * ask;
    }
    return product * product / length;
}

static bool mix_once(struct pr_trial *trial, pr_node_id node)
{
    struct pr_spot best = { 0 };
    double highest = -1;

    for (uint32_t set = 0; set < trial->set_count; set++) {
        int64_t missing = pr_trial_missing(trial, set);
        int64_t room = missing > 0 ? pr_room(trial, set, node, missing, PR_WAIVE_NOTHING) : 0;
        double merit;

        if (!room)
            continue;
        /* Sets that lag behind come first, so that none is left over to fill nodes alone. */
        merit = alignment(trial, set, node) * (double)missing / (double)trial->sets[set].wanted;
        if (merit > highest) {
            highest = merit;
            best = (struct pr_spot){ set, node, PR_MAX(room / MIXING_STEPS, 1) };
        }
    }
    pr_trial_put(trial, best.set, node, best.count);
    return best.count > 0;
}

void pr_fill_mixed(struct pr_trial *trial, struct pr_scope scope)
{
    uint64_t limit = trial->work + PR_MOST_FILL_WORK;
    struct pr_scope ranked = pr_scope_by_rank(trial, scope);

    for (size_t i = 0; i < ranked.count && pr_trial_unfinished(trial); i++)
        while (trial->work < limit && mix_once(trial, ranked.nodes[i]))
            ;
    free(ranked.nodes);
}
