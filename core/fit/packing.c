#include "fit/packing.h"

#include <stdlib.h>

#include "fit/score.h"
#include "model/quantity.h"

/* A cost packs, from its highest bits down: the rank, whether the node must be bought, the style,
 * the score. */
enum {
    STYLE_BITS = 31 - PR_SCORE_BITS,
    MAX_STYLE = (1 << STYLE_BITS) - 1,
    SHORTLIST_SLACK = 32,
};

struct chooser {
    struct pr_cycle *cycle;
    uint32_t set;
    enum pr_style style;
    enum pr_waiver waiver;
    bool any_planned;
    const struct pr_weights *weights;
};

static struct chooser start_choosing(struct pr_cycle *cycle, uint32_t set, enum pr_style style,
                                     enum pr_waiver waiver)
{
    return (struct chooser){ cycle,
                             set,
                             style,
                             waiver,
                             !pr_bitmap_is_empty(&cycle->cluster->planned),
                             pr_weights_of(cycle, set) };
}

static bool is_unopened(const struct pr_cycle *cycle, pr_node_id id)
{
    const struct pr_node *node = &cycle->cluster->nodes[id];

    if (!pr_bitmap_has(&cycle->cluster->planned, id) || cycle->first_assumed[id])
        return false;
    for (size_t i = 0; i < node->occupant_count; i++)
        if (node->occupants[i].role == PR_ROLE_BOOKED)
            return false;
    return true;
}

static uint64_t style_cost(const struct chooser *chooser, pr_node_id node, uint32_t score)
{
    struct pr_cycle *cycle = chooser->cycle;
    uint64_t rivals = 0;

    if (chooser->style == PR_STYLE_ROOMY)
        return INT32_MAX - pr_room(cycle, chooser->set, node, INT32_MAX, PR_WAIVE_OPENING);
    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (set != chooser->set && pr_cycle_missing(cycle, set) > 0)
            rivals += pr_room(cycle, set, node, 1, PR_WAIVE_OPENING);
    return PR_MIN(rivals, MAX_STYLE) << PR_SCORE_BITS | score;
}

static inline uint64_t rank_cost(const struct pr_cycle *cycle, pr_node_id node)
{
    return (uint64_t)((int64_t)pr_cycle_rank(cycle, node) - INT32_MIN) << 32;
}

/* False if the node lacks the resources for one pod. */
static inline bool find_cost(const struct chooser *chooser, pr_node_id node, uint64_t *cost)
{
    uint32_t score = pr_score(chooser->weights, node);

    if (score == PR_NO_FIT)
        return false;
    *cost = chooser->style == PR_STYLE_TIGHT ? score : style_cost(chooser, node, score);
    *cost |= rank_cost(chooser->cycle, node);
    if (chooser->any_planned && is_unopened(chooser->cycle, node))
        *cost |= UINT64_C(1) << 31;
    return true;
}

static inline bool is_better(const struct pr_choice *a, const struct pr_choice *b)
{
    return a->cost != b->cost ? a->cost < b->cost : a->position < b->position;
}

static int compare_choices(const void *left, const void *right)
{
    return is_better(right, left) - is_better(left, right);
}

static bool find_room(const struct chooser *chooser, struct pr_choice *choice)
{
    choice->room = pr_room(chooser->cycle, chooser->set, choice->node,
                           pr_cycle_missing(chooser->cycle, chooser->set), chooser->waiver);
    return choice->room > 0;
}

/* A bound for pruning: a domain's nodes that cost no more than `bar` have room for all the pods. */
struct standard {
    uint64_t bar;
    uint64_t next_bar; /* the highest cost among the nodes taken since */
    int64_t next_room; /* and their room */
};

static void raise_standard(struct standard *standard, const struct pr_choice *choice,
                           int64_t wanted)
{
    standard->next_bar = PR_MAX(standard->next_bar, choice->cost);
    standard->next_room += choice->room;
    if (standard->next_room >= wanted)
        *standard = (struct standard){ .bar = standard->next_bar };
}

struct pr_choices pr_packing_order(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                                   enum pr_style style, enum pr_waiver waiver,
                                   const struct pr_topology *domains)
{
    struct chooser chooser = start_choosing(cycle, set, style, waiver);
    size_t domain_count = domains && !domains->single_nodes ? domains->domain_count : 0;
    struct standard *standards = pr_alloc_array(domain_count, sizeof *standards);
    struct pr_choices choices = { pr_resize_array(NULL, scope.count + 1, sizeof *choices.items),
                                  0 };

    for (size_t domain = 0; domain < domain_count; domain++)
        standards[domain].bar = UINT64_MAX;
    for (uint32_t i = 0; i < scope.count; i++) {
        struct pr_choice choice = { .position = i, .node = scope.nodes[i] };
        uint32_t domain = domain_count ? domains->domain_of[choice.node] : PR_NO_DOMAIN;
        bool competes = domain != PR_NO_DOMAIN && !cycle->first_assumed[choice.node];

        if (!find_cost(&chooser, choice.node, &choice.cost) ||
            (competes && choice.cost >= standards[domain].bar) || !find_room(&chooser, &choice))
            continue;
        choices.items[choices.count++] = choice;
        if (competes)
            raise_standard(&standards[domain], &choice, pr_cycle_missing(cycle, set));
    }
    free(standards);
    qsort(choices.items, choices.count, sizeof *choices.items, compare_choices);
    cycle->work += scope.count + 2 * choices.count;
    return choices;
}

static void swap(struct pr_choice *a, struct pr_choice *b)
{
    struct pr_choice kept = *a;

    *a = *b;
    *b = kept;
}

/* Quickselect by room. Keeps the fewest best choices that take `wanted` pods, which all together
 * must do, with the worst of them last. */
static void keep_best(struct pr_choices *choices, int64_t wanted)
{
    struct pr_choice *items = choices->items;
    size_t low = 0, high = choices->count;

    while (high - low > 1) {
        size_t split = low;
        int64_t room = 0;

        swap(&items[low + (high - low) / 2], &items[high - 1]);
        for (size_t i = low; i < high - 1; i++) {
            if (is_better(&items[i], &items[high - 1])) {
                room = pr_add_capped(room, items[i].room);
                swap(&items[i], &items[split++]);
            }
        }
        swap(&items[split], &items[high - 1]);
        if (room >= wanted) {
            high = split;
        } else if (room + items[split].room >= wanted) {
            low = split;
            break;
        } else {
            wanted -= room + items[split].room;
            low = split + 1;
        }
    }
    choices->count = low + 1;
}

/* The first position from `start` on whose node might cost less than the bar, and is not known to
 * refuse the pod. Most are passed over, so the loop has one branch. */
static uint32_t next_contender(const struct chooser *chooser, struct pr_scope scope, uint32_t start,
                               uint64_t bar)
{
    const struct pr_cycle *cycle = chooser->cycle;
    const struct pr_node_classes *node_classes = &cycle->sets[chooser->set].node_classes;
    const uint32_t *scores = chooser->weights->scores;

    if (chooser->style != PR_STYLE_TIGHT)
        return start;
    for (; start < scope.count; start++) {
        pr_node_id node = scope.nodes[start];
        int is_cheap = (rank_cost(cycle, node) | scores[node]) < bar;
        int has_room = scores[node] != PR_NO_FIT, is_used = cycle->first_assumed[node] != 0;
        int may_admit = *pr_node_classes_answer(node_classes, node) <= PR_NODE_CLASSES_ADMITS;

        if (((is_cheap & has_room) | is_used) & may_admit)
            break;
    }
    return start;
}

void pr_packing_fill(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                     enum pr_style style)
{
    struct chooser chooser = start_choosing(cycle, set, style, PR_WAIVE_NOTHING);
    int64_t wanted = pr_cycle_missing(cycle, set), room = 0;
    struct pr_choices best = { pr_resize_array(NULL, scope.count + 1, sizeof *best.items), 0 };
    size_t trim_at = 1;
    uint64_t bar = UINT64_MAX;

    /* Only a node that beats the shortlist's worst is asked about its labels and its room. */
    for (uint32_t i = 0; i < scope.count; i = next_contender(&chooser, scope, i + 1, bar)) {
        struct pr_choice choice = { .position = i, .node = scope.nodes[i] };

        if (!find_cost(&chooser, choice.node, &choice.cost) ||
            (room >= wanted && choice.cost >= bar) || !find_room(&chooser, &choice))
            continue;
        best.items[best.count++] = choice;
        room = pr_add_capped(room, choice.room);
        if (room >= wanted && best.count >= trim_at) {
            keep_best(&best, wanted);
            bar = best.items[best.count - 1].cost;
            trim_at = 2 * best.count + SHORTLIST_SLACK;
        }
    }
    if (room >= wanted && best.count)
        keep_best(&best, wanted);
    for (size_t i = 0; i < best.count; i++)
        pr_cycle_put(cycle, set, best.items[i].node,
                     PR_MIN(best.items[i].room, pr_cycle_missing(cycle, set)));
    cycle->work += scope.count;
    free(best.items);
}
