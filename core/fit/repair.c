/* Local search, for jobs too large to backtrack through. Each try forces a missing pod onto a node,
 * rebuilds the last good placement around it, and fills in what was pushed out. The rebuilding
 * checks every step, so whatever comes of it can be reached. */
#include <stdlib.h>
#include <string.h>

#include "fit/districts.h"
#include "fit/search.h"

enum {
    FIRST_WEIGHT = 8
};

struct repair {
    struct pr_trial *trial;
    struct pr_scope scope;
    struct pr_placement kept;
    double weights[PR_MOST_POD_SETS]; /* a set's grows while it is short, to leave a dead end */
    uint64_t dice;                    /* always starts the same */
};

static size_t roll(struct repair *repair, size_t sides)
{
    repair->dice = repair->dice * UINT64_C(6364136223846793005) + 1;
    return (size_t)((repair->dice >> 32) * sides >> 32);
}

static int64_t put_up_to(struct pr_trial *trial, uint32_t set, pr_node_id node, int64_t count)
{
    count =
        pr_room(trial, set, node, PR_MIN(count, pr_trial_missing(trial, set)), PR_WAIVE_NOTHING);
    pr_trial_put(trial, set, node, count);
    return count;
}

static uint32_t pick_short_set(struct repair *repair)
{
    uint32_t set = (uint32_t)roll(repair, repair->trial->set_count);

    while (repair->kept.placed[set] == repair->trial->sets[set].wanted)
        set = (set + 1) % repair->trial->set_count;
    return set;
}

static void rebuild(struct repair *repair, uint64_t limit)
{
    size_t count = repair->kept.spot_count + 1;
    struct pr_spot *spots = pr_alloc_array(count, sizeof *spots);
    pr_node_id cleared = repair->scope.nodes[roll(repair, repair->scope.count)];
    size_t mark;

    spots[0].set = pick_short_set(repair);
    spots[0].node = repair->scope.nodes[roll(repair, repair->scope.count)];
    spots[0].count = 1;
    if (count > 1)
        memcpy(spots + 1, repair->kept.spots, (count - 1) * sizeof *spots);
    do {
        size_t waiting = 0;

        mark = repair->trial->step_count;
        for (size_t i = 0; i < count; i++) {
            struct pr_spot spot = spots[i];

            if (spot.node == cleared)
                continue;
            spot.count -= put_up_to(repair->trial, spot.set, spot.node, spot.count);
            if (spot.count)
                spots[waiting++] = spot;
        }
        count = waiting;
    } while (repair->trial->step_count > mark && repair->trial->work < limit);
    free(spots);
}

/* The scope is in the order of its ranks, which must be kept; without ranks any start will do. */
static void refill(struct repair *repair, uint64_t limit)
{
    struct pr_trial *trial = repair->trial;
    size_t first_set = roll(repair, trial->set_count);
    size_t first_node = trial->job->ranks ? 0 : roll(repair, repair->scope.count);
    size_t mark;

    do {
        mark = trial->step_count;
        for (size_t i = 0; i < trial->set_count; i++) {
            uint32_t set = (uint32_t)((first_set + i) % trial->set_count);

            for (size_t j = 0; j < repair->scope.count && pr_trial_missing(trial, set) > 0; j++)
                put_up_to(trial, set, repair->scope.nodes[(first_node + j) % repair->scope.count],
                          INT64_MAX);
        }
    } while (trial->step_count > mark && trial->work < limit);
}

static void keep_if_no_worse(struct repair *repair)
{
    const struct pr_trial *trial = repair->trial;
    double gain = 0;

    for (uint32_t set = 0; set < trial->set_count; set++)
        gain += (FIRST_WEIGHT + repair->weights[set]) *
                (double)(trial->sets[set].placed - repair->kept.placed[set]);
    if (gain >= 0) {
        pr_trial_save(trial, &repair->kept);
        repair->trial->work += trial->cluster->named_count / 16;
    }
    for (uint32_t set = 0; set < trial->set_count; set++)
        repair->weights[set] += repair->kept.placed[set] < trial->sets[set].wanted;
}

static bool is_within(const struct pr_placement *placement, struct pr_scope scope)
{
    /* The scopes of one search do not overlap. */
    for (size_t i = 0; placement->spot_count && i < scope.count; i++)
        if (scope.nodes[i] == placement->spots[0].node)
            return true;
    return false;
}

bool pr_repair(struct pr_search *search, struct pr_scope scope, uint64_t limit)
{
    struct repair repair = { .trial = search->trial,
                             .scope = pr_scope_by_rank(search->trial, scope) };
    bool done = false;

    if (is_within(search->best, scope)) {
        repair.kept = *search->best;
        repair.kept.spots =
            pr_copy_array(repair.kept.spots, repair.kept.spot_count, sizeof *repair.kept.spots);
    }
    while (!done && repair.trial->work < limit) {
        rebuild(&repair, limit);
        refill(&repair, limit);
        done = pr_search_note(search);
        keep_if_no_worse(&repair);
        pr_trial_undo(repair.trial, 0);
    }
    pr_placement_free(&repair.kept);
    free(repair.scope.nodes);
    return done;
}
