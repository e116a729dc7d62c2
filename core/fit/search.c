#include "fit/search.h"

#include <stdlib.h>
#include <string.h>

#include "fit/domains.h"
#include "fit/fill.h"
#include "fit/filters/topology/fill.h"
#include "model/quantity.h"

/* In nodes looked at. A scope may use half of what is left. */
#define SEARCH_WORK UINT64_C(600000)

enum {
    /* When the job cannot fit, search only improves the count in its refusal. */
    HOPELESS_DIVISOR = 16,
    VAST_JOB = 10000,
};

struct attempt {
    struct pr_search *search;
    struct pr_scope scope;
    uint32_t order[PR_MAX_POD_SETS];
    size_t count;
    int64_t wanted;
    int64_t reach;    /* no more pods than this can fit */
    uint32_t lagging; /* the place in `order` of the first set that the last fill left short */
};

void pr_fill(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope, enum pr_style style)
{
    if (pr_cycle_missing(cycle, set) <= 0 || pr_cycle_spend(cycle, 0))
        return;
    if (pr_topology_request_of(cycle, set))
        pr_topology_fill(cycle, set, scope, style);
    else
        pr_fill_anywhere(cycle, set, scope, style);
}

static bool conclude(struct pr_search *search)
{
    bool done = pr_search_note(search);

    pr_cycle_undo(search->cycle, 0);
    return done;
}

static int64_t capacity_of(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope)
{
    const struct pr_layers *layers = pr_topology_layers(cycle, set);
    int64_t capacity = 0;

    if (layers->first_slices)
        return pr_layer_best_room(cycle, set, scope, 0, 0);
    for (size_t i = 0; i < scope.count && !pr_cycle_spend(cycle, 0); i++)
        capacity = pr_add_capped(capacity,
                                 pr_room(cycle, set, scope.nodes[i], INT64_MAX, PR_WAIVE_OPENING));
    return capacity;
}

/* Most constrained first: the set that needs the largest share of the room that it has. */
static void order_sets(struct attempt *attempt)
{
    struct pr_cycle *cycle = attempt->search->cycle;
    double slacks[PR_MAX_POD_SETS];

    for (uint32_t set = 0; set < cycle->set_count; set++) {
        int64_t wanted = cycle->sets[set].wanted, capacity;
        size_t at = attempt->count;
        double slack;

        if (!wanted)
            continue;
        capacity = capacity_of(cycle, set, attempt->scope);
        slack = (double)capacity / (double)wanted;
        for (; at > 0 && slacks[at - 1] > slack; at--) {
            slacks[at] = slacks[at - 1];
            attempt->order[at] = attempt->order[at - 1];
        }
        slacks[at] = slack;
        attempt->order[at] = set;
        attempt->count++;
        attempt->wanted += wanted;
        attempt->reach += PR_MIN(wanted, capacity);
    }
}

/* The sets for which other sets' pods may open nodes by a rule of this kind. */
static pr_set_mask dependent_sets(const struct pr_cycle *cycle, enum pr_reason kind)
{
    pr_set_mask sets = 0;

    for (uint32_t set = 0; set < cycle->set_count; set++)
        for (size_t i = 0; i < cycle->sets[set].rule_count; i++)
            if (cycle->sets[set].rules[i].kind == kind &&
                cycle->sets[set].rules[i].matching_sets & ~PR_SET_BIT(set))
                sets |= PR_SET_BIT(set);
    return sets;
}

static bool fill_in_order(struct attempt *attempt, struct pr_scope scope, enum pr_style style)
{
    struct pr_cycle *cycle = attempt->search->cycle;
    pr_set_mask spreading = dependent_sets(cycle, PR_CAUSE_SPREAD);
    pr_set_mask dependent = spreading | dependent_sets(cycle, PR_CAUSE_AFFINITY);
    pr_set_mask sets = pr_cycle_unfinished(cycle);

    for (size_t pass = 0; sets && pass < attempt->count; pass++) {
        size_t mark = cycle->step_count;

        for (size_t i = 0; i < attempt->count; i++)
            if (sets & PR_SET_BIT(attempt->order[i]))
                pr_fill(cycle, attempt->order[i], scope, style);
        sets = cycle->step_count > mark ? dependent & pr_cycle_unfinished(cycle) : 0;
    }
    if (sets & spreading)
        pr_fill_round_robin(cycle, sets, scope, style);
    for (size_t i = attempt->count; i > 0; i--)
        if (pr_cycle_missing(cycle, attempt->order[i - 1]) > 0)
            attempt->lagging = (uint32_t)(i - 1);
    return conclude(attempt->search);
}

/* Moves the set that fell short to the front, or to the back if it was there. */
static void reorder(struct attempt *attempt)
{
    uint32_t *order = attempt->order;
    uint32_t set = order[attempt->lagging];

    if (attempt->lagging) {
        memmove(order + 1, order, attempt->lagging * sizeof *order);
        order[0] = set;
    } else {
        memmove(order, order + 1, (attempt->count - 1) * sizeof *order);
        order[attempt->count - 1] = set;
    }
}

static bool is_worth_more(const struct attempt *attempt, uint64_t limit)
{
    return attempt->search->cycle->work < limit && attempt->search->best_count < attempt->reach;
}

static bool try_orders(struct attempt attempt, uint64_t limit)
{
    static const enum pr_style styles[] = { PR_STYLE_TIGHT, PR_STYLE_YIELDING, PR_STYLE_ROOMY };

    for (size_t round = 0; round < 2 * attempt.count - 1; round++) {
        for (size_t i = !round; i < PR_COUNT(styles) && is_worth_more(&attempt, limit); i++)
            if (fill_in_order(&attempt, attempt.scope, styles[i]))
                return true;
        reorder(&attempt);
    }
    return false;
}

/* Sets with affinity to each other often fit into one topology domain, so each is tried in turn. */
static bool try_together(struct attempt *attempt, const struct pr_topology *topology)
{
    struct pr_cycle *cycle = attempt->search->cycle;
    struct pr_domains domains = pr_domains_make(cycle, pr_cycle_unfinished(cycle), attempt->scope,
                                                &topology, 1, PR_STYLE_TIGHT);
    bool done = false;

    for (size_t i = 0; !done && i < domains.count && domains.items[i].reach == attempt->wanted; i++)
        done = fill_in_order(attempt, domains.items[i].scope, PR_STYLE_TIGHT);
    pr_domains_free(&domains);
    return done;
}

static bool try_affinity_domains(struct attempt attempt, uint64_t limit)
{
    const struct pr_cycle *cycle = attempt.search->cycle;
    const struct pr_topology *tried = NULL;

    for (uint32_t set = 0; set < cycle->set_count; set++) {
        for (size_t i = 0; i < cycle->sets[set].rule_count; i++) {
            const struct pr_rule *rule = &cycle->sets[set].rules[i];

            if (rule->kind != PR_CAUSE_AFFINITY || !rule->matching_sets ||
                rule->topology == tried || cycle->work >= limit)
                continue;
            if (try_together(&attempt, rule->topology))
                return true;
            tried = rule->topology;
        }
    }
    return false;
}

static bool try_mixing(const struct attempt *attempt, uint64_t limit)
{
    struct pr_cycle *cycle = attempt->search->cycle;

    if (!is_worth_more(attempt, limit))
        return false;
    pr_fill_mixed(cycle, attempt->scope);
    if (conclude(attempt->search))
        return true;
    if (!is_worth_more(attempt, limit) || !dependent_sets(cycle, PR_CAUSE_SPREAD))
        return false;
    pr_fill_round_robin(cycle, pr_cycle_unfinished(cycle), attempt->scope, PR_STYLE_ROOMY);
    return conclude(attempt->search);
}

static bool try_everything(struct attempt *attempt, uint64_t start, uint64_t work)
{
    struct pr_search *search = attempt->search;
    bool several = attempt->count > 1, hopeful = attempt->reach == attempt->wanted;

    if (several && ((hopeful && try_affinity_domains(*attempt, start + work)) ||
                    try_orders(*attempt, start + work / 3) || try_mixing(attempt, start + work)))
        return true;
    if (is_worth_more(attempt, start + work / 2) &&
        pr_backtrack(search, attempt->scope, attempt->order, attempt->count,
                     several && hopeful ? attempt->wanted - 1 : 0, start + work / 2))
        return true;
    /* If backtracking had work to spare, it has seen everything. */
    return search->cycle->work >= start + work / 2 && is_worth_more(attempt, start + work) &&
           pr_repair(search, attempt->scope, start + work);
}

static bool search_further(struct attempt *attempt)
{
    struct pr_search *search = attempt->search;
    uint64_t start = search->cycle->work;
    uint64_t work = search->spent < SEARCH_WORK ? (SEARCH_WORK - search->spent) / 2 : 0;
    bool done = !pr_cycle_spend(search->cycle, 0) &&
                try_everything(attempt, start,
                               attempt->reach == attempt->wanted ? work : work / HOPELESS_DIVISOR);

    search->spent += search->cycle->work - start;
    return done;
}

static bool search_for_one_set(struct attempt *attempt, uint32_t set)
{
    struct pr_cycle *cycle = attempt->search->cycle;

    if (pr_fill_is_exact(cycle, set) && pr_topology_fill_is_exact(cycle, set)) {
        pr_fill(cycle, set, attempt->scope, PR_STYLE_TIGHT);
        return conclude(attempt->search);
    }
    order_sets(attempt);
    /* A vast job that cannot fit gets only the style that places the most. */
    if (attempt->reach == attempt->wanted || attempt->reach < VAST_JOB) {
        pr_fill(cycle, set, attempt->scope, PR_STYLE_TIGHT);
        if (conclude(attempt->search))
            return true;
    }
    if (attempt->search->best_count >= attempt->reach)
        return false;
    pr_fill(cycle, set, attempt->scope, PR_STYLE_ROOMY);
    return conclude(attempt->search) || search_further(attempt);
}

bool pr_search_scope(struct pr_search *search, struct pr_scope scope)
{
    struct attempt attempt = { .search = search, .scope = scope };
    pr_set_mask sets = pr_cycle_unfinished(search->cycle);

    if (!sets || !scope.count)
        return !sets;
    if (!(sets & (sets - 1)))
        return search_for_one_set(&attempt, (uint32_t)__builtin_ctz(sets));
    order_sets(&attempt);
    return fill_in_order(&attempt, scope, PR_STYLE_TIGHT) || search_further(&attempt);
}
