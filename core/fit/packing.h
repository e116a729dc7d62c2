/* Which nodes a set's pods should go to first. */
#ifndef PR_FIT_PACKING_H
#define PR_FIT_PACKING_H

#include "fit/room.h"

/* Ranks come first in each style. The first packs best; the others are fallbacks. */
enum pr_style {
    PR_STYLE_TIGHT,
    PR_STYLE_YIELDING, /* nodes that the fewest other unfinished sets could use */
    PR_STYLE_ROOMY,    /* nodes with the most room, and spread as evenly as can be */
};

struct pr_choice {
    uint64_t cost;
    uint32_t position; /* in the scope, which breaks ties by name */
    pr_node_id node;
    int64_t room;
};

/* The caller frees `items`. */
struct pr_choices {
    struct pr_choice *items;
    size_t count;
};

/* Every node that has room under the waiver, best first. With `domains`, which may be NULL, it may
 * leave out an unused node whose domain has better ones for all the missing pods. */
struct pr_choices pr_packing_order(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                                   enum pr_style style, enum pr_waiver waiver,
                                   const struct pr_topology *domains);

/* For a set with no cross-node rule: fills the best nodes, without sorting the rest. */
void pr_packing_fill(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                     enum pr_style style);

#endif
