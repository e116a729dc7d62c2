/* Looks for room for a whole job: first as it packs best, then in other orders and styles, and
 * last by backtracking and local search, within a fixed amount of work. */
#ifndef PR_FIT_SEARCH_H
#define PR_FIT_SEARCH_H

#include "fit/packing.h"

/* Start from { cycle, best }, with *best empty. Between calls the cycle holds no pods. */
struct pr_search {
    struct pr_cycle *cycle;
    struct pr_placement *best;
    int64_t best_count;
    uint64_t spent; /* on all but first attempts */
};

/* Puts as many of the set's missing pods into the scope as go, without search. */
void pr_fill(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope, enum pr_style style);

/* Whether all pods fit into the scope. `best` is replaced whenever more pods fit than before. */
bool pr_search_scope(struct pr_search *search, struct pr_scope scope);

/* Keeps the cycle's pods if they are the most so far. Returns whether they are all. */
bool pr_search_note(struct pr_search *search);

/* Tries every placement until the cycle's work reaches `limit`. `order` lists the sets that have
 * pods. It gives up on any state that cannot beat `floor` pods. */
bool pr_backtrack(struct pr_search *search, struct pr_scope scope, const uint32_t *order,
                  size_t set_count, int64_t floor, uint64_t limit);

/* Moves pods of the best placement about, until all fit or the cycle's work reaches `limit`. */
bool pr_repair(struct pr_search *search, struct pr_scope scope, uint64_t limit);

#endif
