/* Several spread rules at once have end states that no order reaches, so here every step is
 * checked. Each set has a heap of its nodes for each domain of its widest spread; in a round, each
 * heap puts pods on its best node. */
#include <stdlib.h>

#include "fit/fill.h"

enum {
    /* With more heaps, starting a round afresh for each rank would cost too much. */
    MAX_RANKED_HEAPS = 64,
    /* Repeats make an even spread a little uneven, so small jobs go without. */
    FEWEST_PODS_TO_REPEAT = 4096,
};

struct domain_entry {
    int64_t load;   /* in the narrower spreads, if the style evens them out; may be too low */
    uint32_t order; /* by packing */
    pr_node_id node;
};

/* entries[0, live) are in heap order. entries[live, count) wait for a rule to open. */
struct node_heap {
    uint32_t set;
    uint32_t domain;
    const struct pr_rule *widest; /* or NULL */
    struct domain_entry *entries;
    size_t live, count;
    uint64_t precedence;
};

struct round_robin {
    struct pr_cycle *cycle;
    bool even;
    struct node_heap *heaps;
    size_t heap_count;
    struct domain_entry *entries[PR_MAX_POD_SETS];
    struct narrower_spread {
        const struct pr_rule *rule; /* no heap's widest */
        int64_t floor;              /* when the period began */
    } * narrower;
    size_t narrower_count;
};

static bool is_fed_spread(const struct pr_rule *rule)
{
    return rule->kind == PR_CAUSE_SPREAD && rule->matching_sets;
}

static bool precedes(const struct domain_entry *a, const struct domain_entry *b)
{
    return a->load != b->load ? a->load < b->load : a->order < b->order;
}

static void sift_down(struct node_heap *heap, size_t at)
{
    struct domain_entry moved = heap->entries[at];

    for (size_t child = 2 * at + 1; child < heap->live; at = child, child = 2 * at + 1) {
        if (child + 1 < heap->live && precedes(&heap->entries[child + 1], &heap->entries[child]))
            child++;
        if (!precedes(&heap->entries[child], &moved))
            break;
        heap->entries[at] = heap->entries[child];
    }
    heap->entries[at] = moved;
}

static void set_aside(struct node_heap *heap, bool for_good)
{
    struct domain_entry top = heap->entries[0];

    heap->entries[0] = heap->entries[--heap->live];
    heap->entries[heap->live] = for_good ? heap->entries[--heap->count] : top;
    sift_down(heap, 0);
}

static void retry_set_aside(struct round_robin *round_robin)
{
    for (size_t i = 0; i < round_robin->heap_count; i++) {
        struct node_heap *heap = &round_robin->heaps[i];

        if (heap->live == heap->count)
            continue;
        heap->live = heap->count;
        for (size_t at = heap->count / 2; at > 0; at--)
            sift_down(heap, at - 1);
        round_robin->cycle->work += heap->count / 4;
    }
}

static const struct pr_rule *classify_spreads(struct round_robin *round_robin, uint32_t set)
{
    const struct pr_cycle_set *pods = &round_robin->cycle->sets[set];
    const struct pr_rule *widest = NULL;

    for (size_t i = 0; i < pods->rule_count; i++)
        if (is_fed_spread(&pods->rules[i]) &&
            (!widest || pods->rules[i].topology->domain_count < widest->topology->domain_count))
            widest = &pods->rules[i];
    for (size_t i = 0; i < pods->rule_count; i++)
        if (is_fed_spread(&pods->rules[i]) && &pods->rules[i] != widest)
            PR_APPEND(round_robin->narrower, round_robin->narrower_count) =
                (struct narrower_spread){ &pods->rules[i], pr_spread_floor(&pods->rules[i]) };
    return widest;
}

static void add_heaps(struct round_robin *round_robin, uint32_t set, struct pr_choices choices)
{
    const struct pr_rule *widest = classify_spreads(round_robin, set);
    size_t domains = widest ? widest->topology->domain_count : 1;
    struct node_heap *heaps = pr_alloc_array(domains, sizeof *heaps);
    struct domain_entry *next = pr_alloc_array(choices.count, sizeof *next);

    round_robin->entries[set] = next;
    for (size_t i = 0; i < choices.count; i++)
        heaps[widest ? widest->topology->domain_of[choices.items[i].node] : 0].count++;
    for (uint32_t domain = 0; domain < domains; domain++) {
        heaps[domain] = (struct node_heap){ set, domain, widest, next, 0, heaps[domain].count, 0 };
        next += heaps[domain].count;
    }
    for (uint32_t i = 0; i < choices.count; i++) {
        struct node_heap *heap =
            &heaps[widest ? widest->topology->domain_of[choices.items[i].node] : 0];

        heap->entries[heap->live++] = (struct domain_entry){ 0, i, choices.items[i].node };
    }
    for (size_t domain = 0; domain < domains; domain++)
        if (heaps[domain].count)
            PR_APPEND(round_robin->heaps, round_robin->heap_count) = heaps[domain];
    round_robin->cycle->work += domains;
    free(heaps);
    free(choices.items);
}

static int64_t load_of(const struct pr_cycle *cycle, const struct node_heap *heap, pr_node_id node)
{
    const struct pr_cycle_set *pods = &cycle->sets[heap->set];
    int64_t load = 0;

    for (size_t i = 0; i < pods->rule_count; i++) {
        const struct pr_rule *rule = &pods->rules[i];

        if (is_fed_spread(rule) && rule != heap->widest)
            load += rule->counts[rule->topology->domain_of[node]];
    }
    return load;
}

/* The last domain to rise could overtake the others, but then the rounds would not be periodic. */
static int64_t keep_in_step(const struct pr_cycle_set *pods, pr_node_id node, int64_t room)
{
    for (size_t i = 0; i < pods->rule_count && room > 1; i++) {
        const struct pr_rule *rule = &pods->rules[i];

        if (rule->kind == PR_CAUSE_SPREAD && rule->feeds_itself && rule->topology->domain_count > 1)
            room = PR_MIN(room, pr_spread_floor(rule) + rule->max_skew -
                                    rule->counts[rule->topology->domain_of[node]]);
    }
    return room;
}

/* How many pods the heap's best node takes, once that is at the top; or 0. */
static int64_t find_best_node(struct round_robin *round_robin, struct node_heap *heap)
{
    struct pr_cycle *cycle = round_robin->cycle;
    const struct pr_rule *widest = heap->widest;
    int64_t limit = pr_cycle_missing(cycle, heap->set);

    if (limit <= 0 || (widest && widest->counts[heap->domain] + widest->self_weight >
                                     pr_spread_ceiling(widest, heap->domain)))
        return 0;
    while (heap->live) {
        struct domain_entry *top = &heap->entries[0];
        int64_t load = round_robin->even ? load_of(cycle, heap, top->node) : 0;
        int64_t room;

        if (load != top->load) {
            top->load = load;
            sift_down(heap, 0);
            cycle->work++;
            continue;
        }
        room =
            pr_room(cycle, heap->set, top->node, round_robin->even ? 1 : limit, PR_WAIVE_NOTHING);
        if (room)
            return keep_in_step(&cycle->sets[heap->set], top->node, room);
        set_aside(heap, !pr_room(cycle, heap->set, top->node, 1, PR_WAIVE_OPENING));
    }
    return 0;
}

static int compare_heaps(const void *left, const void *right)
{
    const struct node_heap *a = left, *b = right;

    if (a->precedence != b->precedence)
        return a->precedence < b->precedence ? -1 : 1;
    if (a->set != b->set)
        return a->set < b->set ? -1 : 1;
    return a->domain < b->domain ? -1 : a->domain > b->domain;
}

static void order_heaps(struct round_robin *round_robin)
{
    size_t kept = 0;
    bool sorted = true;

    for (size_t i = 0; i < round_robin->heap_count; i++) {
        struct node_heap heap = round_robin->heaps[i];

        if (!heap.count || pr_cycle_missing(round_robin->cycle, heap.set) <= 0)
            continue;
        if (round_robin->even && heap.widest)
            heap.precedence = (uint64_t)heap.widest->counts[heap.domain];
        else
            heap.precedence = heap.entries[0].order;
        sorted = sorted && (!kept || compare_heaps(&round_robin->heaps[kept - 1], &heap) < 0);
        round_robin->heaps[kept++] = heap;
    }
    round_robin->heap_count = kept;
    round_robin->cycle->work += kept;
    if (!sorted)
        qsort(round_robin->heaps, kept, sizeof *round_robin->heaps, compare_heaps);
}

/* The lowest rank that can take a pod now. */
static int32_t lowest_open_rank(struct round_robin *round_robin)
{
    int32_t lowest = INT32_MAX;

    if (!round_robin->cycle->job->ranks || round_robin->even ||
        round_robin->heap_count > MAX_RANKED_HEAPS)
        return lowest;
    for (size_t i = 0; i < round_robin->heap_count; i++)
        if (find_best_node(round_robin, &round_robin->heaps[i]))
            lowest = PR_MIN(
                lowest, pr_cycle_rank(round_robin->cycle, round_robin->heaps[i].entries[0].node));
    return lowest;
}

/* A round that misses a domain of a narrower spread soon runs into its skew. */
static bool may_repeat_rounds(const struct round_robin *round_robin)
{
    for (size_t i = 0; i < round_robin->narrower_count; i++) {
        const struct pr_rule *rule = round_robin->narrower[i].rule;

        if (round_robin->even || (rule->max_skew < PR_FEWEST_REPEATS && rule->feeds_itself &&
                                  rule->topology->domain_count > round_robin->heap_count))
            return false;
    }
    return true;
}

static bool run_round(struct round_robin *round_robin)
{
    struct pr_cycle *cycle = round_robin->cycle;
    size_t mark = cycle->step_count;
    int32_t rank;

    order_heaps(round_robin);
    rank = lowest_open_rank(round_robin);
    for (size_t i = 0; i < round_robin->heap_count; i++) {
        struct node_heap *heap = &round_robin->heaps[i];
        int64_t room = find_best_node(round_robin, heap);

        if (room && pr_cycle_rank(cycle, heap->entries[0].node) <= rank)
            pr_cycle_put(cycle, heap->set, heap->entries[0].node, room);
    }
    if (may_repeat_rounds(round_robin))
        pr_repeat_steps(cycle, mark);
    return cycle->step_count > mark;
}

/* A period ends when every narrower spread has risen; the state is then much as at its start. */
static bool end_period(struct round_robin *round_robin)
{
    for (size_t i = 0; i < round_robin->narrower_count; i++)
        if (pr_spread_floor(round_robin->narrower[i].rule) == round_robin->narrower[i].floor)
            return false;
    for (size_t i = 0; i < round_robin->narrower_count; i++)
        round_robin->narrower[i].floor = pr_spread_floor(round_robin->narrower[i].rule);
    return round_robin->narrower_count > 0;
}

static void run_rounds(struct round_robin *round_robin)
{
    struct pr_cycle *cycle = round_robin->cycle;
    uint64_t limit = cycle->work + PR_MAX_FILL_WORK;
    size_t period = cycle->step_count;
    bool retried = true;

    while (round_robin->heap_count && cycle->work < limit) {
        if (!run_round(round_robin)) {
            if (retried)
                break;
            retry_set_aside(round_robin);
            retried = true;
            continue;
        }
        retried = false;
        if (!end_period(round_robin))
            continue;
        if (!round_robin->even ||
            pr_cycle_missing(cycle, round_robin->heaps[0].set) >= FEWEST_PODS_TO_REPEAT)
            pr_repeat_steps(cycle, period);
        end_period(round_robin);
        retry_set_aside(round_robin);
        period = cycle->step_count;
    }
}

void pr_fill_round_robin(struct pr_cycle *cycle, pr_set_mask sets, struct pr_scope scope,
                         enum pr_style style)
{
    struct round_robin round_robin = { .cycle = cycle, .even = style == PR_STYLE_ROOMY };

    for (uint32_t set = 0; set < cycle->set_count && !pr_cycle_spend(cycle, 0); set++)
        if (sets & PR_SET_BIT(set) && pr_cycle_missing(cycle, set) > 0)
            add_heaps(&round_robin, set,
                      pr_packing_order(cycle, set, scope, style, PR_WAIVE_OPENING, NULL));
    run_rounds(&round_robin);
    for (uint32_t set = 0; set < cycle->set_count; set++)
        free(round_robin.entries[set]);
    free(round_robin.heaps);
    free(round_robin.narrower);
}
