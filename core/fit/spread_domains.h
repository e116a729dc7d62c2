/* The domains of a job's topology spread constraints. Equal ones are made once. */
#ifndef PR_FIT_SPREAD_DOMAINS_H
#define PR_FIT_SPREAD_DOMAINS_H

#include "fit/cycle.h"

/* Start from { cycle }. */
struct pr_spread_domains {
    struct pr_cycle *cycle;
    /* The nodes that count for a set, by each pair of nodeAffinityPolicy and nodeTaintsPolicy. */
    struct pr_bitmap eligible[4];
    const struct pr_cycle_set *eligible_for[4];
    struct pr_spread_topology *made;
    size_t made_count;
};

/* The topology is the cycle's. `counts` are the constraint's pods by node, or NULL for none. */
const struct pr_topology *pr_spread_domains_of(struct pr_spread_domains *domains, uint32_t set,
                                               const struct pr_spread *spread,
                                               const int64_t *counts);
void pr_spread_domains_free(struct pr_spread_domains *domains);

#endif
