/* Depth-first search. Where the order of pods matters it adds one pod at a time and remembers the
 * states that it has seen; elsewhere it goes through sets and nodes once, with whole counts. */
#include <stdlib.h>

#include "base/table.h"
#include "fit/domains.h"
#include "fit/search.h"

enum {
    MAX_DEPTH = 1024,
    SEEN_BITS = 15,
};

/* A move is a pair of set and node, numbered set by set. */
struct frame {
    size_t move;
    int64_t count; /* what was last tried for it; 0 before the first try */
    uint64_t state;
};

struct walk {
    struct pr_search *search;
    struct pr_cycle *cycle;
    struct pr_scope scope;
    const uint32_t *order;
    size_t set_count;
    int64_t floor;
    uint64_t *seen; /* NULL if order does not matter; a newer state may push out an older */
};

static bool order_matters(const struct pr_cycle *cycle)
{
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        if (pr_filters_have_trait(cycle, set, PR_ORDER_MATTERS))
            return true;
        for (size_t i = 0; i < cycle->sets[set].rule_count; i++)
            if (pr_rule_may_open(&cycle->sets[set].rules[i]))
                return true;
    }
    return false;
}

/* Branch and bound: whether the moves from `first` on could still place more pods than any state so
 * far. */
static bool may_improve(const struct walk *walk, size_t first)
{
    struct pr_cycle *cycle = walk->cycle;
    int64_t reach = pr_cycle_placed(cycle);

    for (size_t i = 0; i < walk->set_count; i++) {
        int64_t missing = pr_cycle_missing(cycle, walk->order[i]);

        for (size_t at = first - PR_MIN(first, i * walk->scope.count);
             at < walk->scope.count && missing > 0; at++) {
            int64_t room =
                pr_room(cycle, walk->order[i], walk->scope.nodes[at], missing, PR_WAIVE_OPENING);

            missing -= room;
            reach += room;
        }
    }
    return reach > PR_MAX(walk->floor, walk->search->best_count);
}

/* Zobrist hashing: a state's hash is the sum of this over its pods, in whatever order. */
static uint64_t hash_move(uint64_t move)
{
    return pr_hash_mix(0, move + 1);
}

static bool is_new(const struct walk *walk, uint64_t state)
{
    uint64_t *slot = &walk->seen[state >> (64 - SEEN_BITS)];
    bool fresh = *slot != state;

    *slot = state;
    return fresh;
}

/* Assumes the frame's next move in the cycle. False if it has none left. */
static bool advance(const struct walk *walk, struct frame *frame)
{
    struct pr_cycle *cycle = walk->cycle;

    if (frame->count && --frame->count == 0)
        frame->move++;
    for (; frame->move < walk->set_count * walk->scope.count; frame->move++) {
        uint32_t set = walk->order[frame->move / walk->scope.count];
        pr_node_id node = walk->scope.nodes[frame->move % walk->scope.count];
        int64_t missing = pr_cycle_missing(cycle, set);

        if (!frame->count && missing > 0)
            frame->count = pr_room(cycle, set, node, walk->seen ? 1 : missing, PR_WAIVE_NOTHING);
        if (frame->count && (!walk->seen || is_new(walk, frame->state + hash_move(frame->move)))) {
            pr_cycle_put(cycle, set, node, frame->count);
            return true;
        }
        frame->count = 0;
    }
    return false;
}

static bool descend(const struct walk *walk, struct frame *frames, uint64_t limit)
{
    size_t depth = 0;

    while (walk->cycle->work < limit) {
        struct frame *frame = &frames[depth];
        size_t first;

        pr_cycle_undo(walk->cycle, depth);
        if (!advance(walk, frame)) {
            if (depth-- == 0)
                break;
            continue;
        }
        if (pr_search_note(walk->search))
            return true;
        first = walk->seen ? 0 : frame->move + 1;
        if (depth + 1 < MAX_DEPTH && may_improve(walk, first))
            frames[++depth] = (struct frame){ first, 0, frame->state + hash_move(frame->move) };
    }
    return false;
}

bool pr_backtrack(struct pr_search *search, struct pr_scope scope, const uint32_t *order,
                  size_t set_count, int64_t floor, uint64_t limit)
{
    struct pr_cycle *cycle = search->cycle;
    struct walk walk = { search, cycle, pr_scope_by_rank(cycle, scope), order, set_count,
                         floor,  NULL };
    struct frame *frames = pr_alloc_array(MAX_DEPTH, sizeof *frames);
    bool done;

    if (order_matters(cycle))
        walk.seen = pr_alloc_array((size_t)1 << SEEN_BITS, sizeof *walk.seen);
    /* Setting up counts as work, or thousands of small scopes would be free. */
    cycle->work += MAX_DEPTH;
    done = descend(&walk, frames, limit);
    pr_cycle_undo(cycle, 0);
    free(walk.scope.nodes);
    free(walk.seen);
    free(frames);
    return done;
}
