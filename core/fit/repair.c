/* Local search, for jobs too large to backtrack through. Each try forces a missing pod onto a node,
 * rebuilds the last good placement around it, and fills in what was pushed out. The rebuilding
 * checks every step, so whatever comes of it can be reached. */
#include <stdlib.h>
#include <string.h>

#include "fit/domains.h"
#include "fit/fill.h"
#include "fit/search.h"

enum {
    FIRST_WEIGHT = 8
};

struct repair {
    struct pr_cycle *cycle;
    struct pr_scope scope;
    struct pr_placement kept;
    double weights[PR_MAX_POD_SETS]; /* grow while a set is short, to escape local optima */
    uint64_t random;                 /* PRNG state; the seed is fixed, so answers repeat */
};

static size_t random_below(struct repair *repair, size_t limit)
{
    repair->random = repair->random * UINT64_C(6364136223846793005) + 1;
    return (size_t)((repair->random >> 32) * limit >> 32);
}

static uint32_t pick_short_set(struct repair *repair)
{
    uint32_t set = (uint32_t)random_below(repair, repair->cycle->set_count);

    while (repair->kept.placed[set] == repair->cycle->sets[set].wanted)
        set = (set + 1) % repair->cycle->set_count;
    return set;
}

static void rebuild(struct repair *repair, uint64_t limit)
{
    size_t count = repair->kept.assignment_count + 1;
    struct pr_assignment *assignments = pr_alloc_array(count, sizeof *assignments);
    pr_node_id cleared = repair->scope.nodes[random_below(repair, repair->scope.count)];
    size_t mark;

    assignments[0].set = pick_short_set(repair);
    assignments[0].node = repair->scope.nodes[random_below(repair, repair->scope.count)];
    assignments[0].count = 1;
    if (count > 1)
        memcpy(assignments + 1, repair->kept.assignments, (count - 1) * sizeof *assignments);
    do {
        size_t waiting = 0;

        mark = repair->cycle->step_count;
        for (size_t i = 0; i < count; i++) {
            struct pr_assignment assignment = assignments[i];

            if (assignment.node == cleared)
                continue;
            assignment.count -=
                pr_fill_node(repair->cycle, assignment.set, assignment.node, assignment.count);
            if (assignment.count)
                assignments[waiting++] = assignment;
        }
        count = waiting;
    } while (repair->cycle->step_count > mark && repair->cycle->work < limit);
    free(assignments);
}

/* The scope is in the order of its ranks, which must be kept; without ranks any start will do. */
static void refill(struct repair *repair, uint64_t limit)
{
    struct pr_cycle *cycle = repair->cycle;
    size_t first_set = random_below(repair, cycle->set_count);
    size_t first_node = cycle->job->ranks ? 0 : random_below(repair, repair->scope.count);
    size_t mark;

    do {
        mark = cycle->step_count;
        for (size_t i = 0; i < cycle->set_count; i++) {
            uint32_t set = (uint32_t)((first_set + i) % cycle->set_count);

            for (size_t j = 0; j < repair->scope.count && pr_cycle_missing(cycle, set) > 0; j++)
                pr_fill_node(cycle, set,
                             repair->scope.nodes[(first_node + j) % repair->scope.count],
                             INT64_MAX);
        }
    } while (cycle->step_count > mark && cycle->work < limit);
}

static void keep_if_no_worse(struct repair *repair)
{
    const struct pr_cycle *cycle = repair->cycle;
    double gain = 0;

    for (uint32_t set = 0; set < cycle->set_count; set++)
        gain += (FIRST_WEIGHT + repair->weights[set]) *
                (double)(cycle->sets[set].placed - repair->kept.placed[set]);
    if (gain >= 0) {
        pr_cycle_save(cycle, &repair->kept);
        repair->cycle->work += cycle->cluster->named_count / 16;
    }
    for (uint32_t set = 0; set < cycle->set_count; set++)
        repair->weights[set] += repair->kept.placed[set] < cycle->sets[set].wanted;
}

static bool is_within(const struct pr_placement *placement, struct pr_scope scope)
{
    /* The scopes of one search do not overlap. */
    for (size_t i = 0; placement->assignment_count && i < scope.count; i++)
        if (scope.nodes[i] == placement->assignments[0].node)
            return true;
    return false;
}

bool pr_repair(struct pr_search *search, struct pr_scope scope, uint64_t limit)
{
    struct repair repair = { .cycle = search->cycle,
                             .scope = pr_scope_by_rank(search->cycle, scope) };
    bool done = false;

    if (is_within(search->best, scope)) {
        repair.kept = *search->best;
        repair.kept.assignments = pr_copy_array(
            repair.kept.assignments, repair.kept.assignment_count, sizeof *repair.kept.assignments);
    }
    while (!done && repair.cycle->work < limit) {
        rebuild(&repair, limit);
        refill(&repair, limit);
        done = pr_search_note(search);
        keep_if_no_worse(&repair);
        pr_cycle_undo(repair.cycle, 0);
    }
    pr_placement_free(&repair.kept);
    free(repair.scope.nodes);
    return done;
}
