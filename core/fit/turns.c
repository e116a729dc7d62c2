/* Several spread rules at once have end states that no order reaches, so here every step is
 * checked. A lane is one set's nodes in one domain of its widest spread; in a round, each lane
 * puts pods on its best node. */
#include <stdlib.h>

#include "fit/fill.h"
#include "fit/repeat.h"

enum {
    /* With more lanes, starting a round afresh for each rank would cost too much. */
    MOST_RANKED_LANES = 64,
    /* Repeats make an even spread a little uneven, so small jobs go without. */
    FEWEST_PODS_TO_REPEAT = 4096,
};

struct entry {
    int64_t load;   /* in the narrower spreads, if the style evens them out; may be too low */
    uint32_t order; /* by packing */
    pr_node_id node;
};

/* entries[0, live) is a heap. entries[live, count) wait for a rule to open. */
struct lane {
    uint32_t set;
    uint32_t domain;
    const struct pr_rule *widest; /* or NULL */
    struct entry *entries;
    size_t live, count;
    uint64_t precedence;
};

struct turns {
    struct pr_trial *trial;
    bool even;
    struct lane *lanes;
    size_t lane_count;
    struct entry *entries[PR_MOST_POD_SETS];
    const struct pr_rule **narrower; /* the spreads that are no lane's widest */
    int64_t *floors;                 /* theirs, when the cycle began */
    size_t narrower_count;
};

static bool is_fed_spread(const struct pr_rule *rule)
{
    return rule->kind == PR_OBSTACLE_SPREAD && rule->feeders;
}

static bool precedes(const struct entry *a, const struct entry *b)
{
    return a->load != b->load ? a->load < b->load : a->order < b->order;
}

static void sift_down(struct lane *lane, size_t at)
{
    struct entry moved = lane->entries[at];

    for (size_t child = 2 * at + 1; child < lane->live; at = child, child = 2 * at + 1) {
        if (child + 1 < lane->live && precedes(&lane->entries[child + 1], &lane->entries[child]))
            child++;
        if (!precedes(&lane->entries[child], &moved))
            break;
        lane->entries[at] = lane->entries[child];
    }
    lane->entries[at] = moved;
}

static void set_aside(struct lane *lane, bool for_good)
{
    struct entry top = lane->entries[0];

    lane->entries[0] = lane->entries[--lane->live];
    lane->entries[lane->live] = for_good ? lane->entries[--lane->count] : top;
    sift_down(lane, 0);
}

static void wake_all(struct turns *turns)
{
    for (size_t i = 0; i < turns->lane_count; i++) {
        struct lane *lane = &turns->lanes[i];

        if (lane->live == lane->count)
            continue;
        lane->live = lane->count;
        for (size_t at = lane->count / 2; at > 0; at--)
            sift_down(lane, at - 1);
        turns->trial->work += lane->count / 4;
    }
}

static const struct pr_rule *sort_out_spreads(struct turns *turns, uint32_t set)
{
    const struct pr_trial_set *pods = &turns->trial->sets[set];
    const struct pr_rule *widest = NULL;

    for (size_t i = 0; i < pods->rule_count; i++)
        if (is_fed_spread(&pods->rules[i]) &&
            (!widest || pods->rules[i].topology->domain_count < widest->topology->domain_count))
            widest = &pods->rules[i];
    for (size_t i = 0; i < pods->rule_count; i++)
        if (is_fed_spread(&pods->rules[i]) && &pods->rules[i] != widest)
            PR_APPEND(turns->narrower, turns->narrower_count) = &pods->rules[i];
    return widest;
}

static void add_lanes(struct turns *turns, uint32_t set, struct pr_choices choices)
{
    const struct pr_rule *widest = sort_out_spreads(turns, set);
    size_t domains = widest ? widest->topology->domain_count : 1;
    struct lane *lanes = pr_alloc_array(domains + 1, sizeof *lanes);
    struct entry *next = pr_alloc_array(choices.count + 1, sizeof *next);

    turns->entries[set] = next;
    for (size_t i = 0; i < choices.count; i++)
        lanes[widest ? widest->topology->domain_of[choices.items[i].node] : 0].count++;
    for (uint32_t domain = 0; domain < domains; domain++) {
        lanes[domain] = (struct lane){ set, domain, widest, next, 0, lanes[domain].count, 0 };
        next += lanes[domain].count;
    }
    for (uint32_t i = 0; i < choices.count; i++) {
        struct lane *lane = &lanes[widest ? widest->topology->domain_of[choices.items[i].node] : 0];

        lane->entries[lane->live++] = (struct entry){ 0, i, choices.items[i].node };
    }
    for (size_t domain = 0; domain < domains; domain++)
        if (lanes[domain].count)
            PR_APPEND(turns->lanes, turns->lane_count) = lanes[domain];
    turns->trial->work += domains;
    free(lanes);
    free(choices.items);
}

static int64_t load_of(const struct pr_trial *trial, const struct lane *lane, pr_node_id node)
{
    const struct pr_trial_set *pods = &trial->sets[lane->set];
    int64_t load = 0;

    for (size_t i = 0; i < pods->rule_count; i++) {
        const struct pr_rule *rule = &pods->rules[i];

        if (is_fed_spread(rule) && rule != lane->widest)
            load += rule->counts[rule->topology->domain_of[node]];
    }
    return load;
}

/* The last domain to rise could overtake the others, but then no two cycles would be alike. */
static int64_t keep_in_step(const struct pr_trial_set *pods, pr_node_id node, int64_t room)
{
    for (size_t i = 0; i < pods->rule_count && room > 1; i++) {
        const struct pr_rule *rule = &pods->rules[i];

        if (rule->kind == PR_OBSTACLE_SPREAD && rule->feeds_itself &&
            rule->topology->domain_count > 1)
            room = PR_MIN(room, pr_spread_floor(rule) + rule->max_skew -
                                    rule->counts[rule->topology->domain_of[node]]);
    }
    return room;
}

/* How many pods the lane's best node takes, once that is at the top of the heap; or 0. */
static int64_t bring_up_best(struct turns *turns, struct lane *lane)
{
    struct pr_trial *trial = turns->trial;
    const struct pr_rule *widest = lane->widest;
    int64_t limit = pr_trial_missing(trial, lane->set);

    if (limit <= 0 || (widest && widest->counts[lane->domain] + widest->self_weight >
                                     pr_spread_ceiling(widest, lane->domain)))
        return 0;
    while (lane->live) {
        struct entry *top = &lane->entries[0];
        int64_t load = turns->even ? load_of(trial, lane, top->node) : 0;
        int64_t room;

        if (load != top->load) {
            top->load = load;
            sift_down(lane, 0);
            trial->work++;
            continue;
        }
        room = pr_room(trial, lane->set, top->node, turns->even ? 1 : limit, PR_WAIVE_NOTHING);
        if (room)
            return keep_in_step(&trial->sets[lane->set], top->node, room);
        set_aside(lane, !pr_room(trial, lane->set, top->node, 1, PR_WAIVE_OPENING));
    }
    return 0;
}

static int compare_lanes(const void *left, const void *right)
{
    const struct lane *a = left, *b = right;

    if (a->precedence != b->precedence)
        return a->precedence < b->precedence ? -1 : 1;
    if (a->set != b->set)
        return a->set < b->set ? -1 : 1;
    return a->domain < b->domain ? -1 : a->domain > b->domain;
}

static void order_lanes(struct turns *turns)
{
    size_t kept = 0;
    bool sorted = true;

    for (size_t i = 0; i < turns->lane_count; i++) {
        struct lane lane = turns->lanes[i];

        if (!lane.count || pr_trial_missing(turns->trial, lane.set) <= 0)
            continue;
        if (turns->even && lane.widest)
            lane.precedence = (uint64_t)lane.widest->counts[lane.domain];
        else
            lane.precedence = lane.entries[0].order;
        sorted = sorted && (!kept || compare_lanes(&turns->lanes[kept - 1], &lane) < 0);
        turns->lanes[kept++] = lane;
    }
    turns->lane_count = kept;
    turns->trial->work += kept;
    if (!sorted)
        qsort(turns->lanes, kept, sizeof *turns->lanes, compare_lanes);
}

/* The lowest rank that can take a pod now. */
static int32_t lowest_open_rank(struct turns *turns)
{
    int32_t lowest = INT32_MAX;

    if (!turns->trial->job->ranks || turns->even || turns->lane_count > MOST_RANKED_LANES)
        return lowest;
    for (size_t i = 0; i < turns->lane_count; i++)
        if (bring_up_best(turns, &turns->lanes[i]))
            lowest = PR_MIN(lowest, pr_trial_rank(turns->trial, turns->lanes[i].entries[0].node));
    return lowest;
}

/* A round that misses a domain of a narrower spread soon runs into its skew. */
static bool may_repeat_rounds(const struct turns *turns)
{
    for (size_t i = 0; i < turns->narrower_count; i++) {
        const struct pr_rule *rule = turns->narrower[i];

        if (turns->even || (rule->max_skew < PR_FEWEST_REPEATS && rule->feeds_itself &&
                            rule->topology->domain_count > turns->lane_count))
            return false;
    }
    return true;
}

static bool play_round(struct turns *turns)
{
    struct pr_trial *trial = turns->trial;
    size_t mark = trial->step_count;
    int32_t rank;

    order_lanes(turns);
    rank = lowest_open_rank(turns);
    for (size_t i = 0; i < turns->lane_count; i++) {
        struct lane *lane = &turns->lanes[i];
        int64_t room = bring_up_best(turns, lane);

        if (room && pr_trial_rank(trial, lane->entries[0].node) <= rank)
            pr_trial_put(trial, lane->set, lane->entries[0].node, room);
    }
    if (may_repeat_rounds(turns))
        pr_repeat_steps(trial, mark);
    return trial->step_count > mark;
}

/* A cycle ends when every narrower spread has risen; the state is then much as at its start. */
static bool end_cycle(struct turns *turns)
{
    for (size_t i = 0; i < turns->narrower_count; i++)
        if (pr_spread_floor(turns->narrower[i]) == turns->floors[i])
            return false;
    for (size_t i = 0; i < turns->narrower_count; i++)
        turns->floors[i] = pr_spread_floor(turns->narrower[i]);
    return turns->narrower_count > 0;
}

static void play(struct turns *turns)
{
    struct pr_trial *trial = turns->trial;
    uint64_t limit = trial->work + PR_MOST_FILL_WORK;
    size_t cycle = trial->step_count;
    bool woken = true;

    while (turns->lane_count && trial->work < limit) {
        if (!play_round(turns)) {
            if (woken)
                break;
            wake_all(turns);
            woken = true;
            continue;
        }
        woken = false;
        if (!end_cycle(turns))
            continue;
        if (!turns->even || pr_trial_missing(trial, turns->lanes[0].set) >= FEWEST_PODS_TO_REPEAT)
            pr_repeat_steps(trial, cycle);
        end_cycle(turns);
        wake_all(turns);
        cycle = trial->step_count;
    }
}

void pr_fill_in_turns(struct pr_trial *trial, pr_set_mask sets, struct pr_scope scope,
                      enum pr_style style)
{
    struct turns turns = { .trial = trial, .even = style == PR_STYLE_ROOMY };

    for (uint32_t set = 0; set < trial->set_count; set++)
        if (sets & PR_SET_BIT(set) && pr_trial_missing(trial, set) > 0)
            add_lanes(&turns, set, pr_packing_order(trial, set, scope, style, PR_WAIVE_OPENING));
    turns.floors = pr_alloc_array(turns.narrower_count + 1, sizeof *turns.floors);
    for (size_t i = 0; i < turns.narrower_count; i++)
        turns.floors[i] = pr_spread_floor(turns.narrower[i]);
    play(&turns);
    for (uint32_t set = 0; set < trial->set_count; set++)
        free(turns.entries[set]);
    free(turns.lanes);
    free((void *)turns.narrower);
    free(turns.floors);
}
