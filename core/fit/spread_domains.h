/* The domains of a job's topology spread constraints. Equal ones are made once. */
#ifndef PR_FIT_SPREAD_DOMAINS_H
#define PR_FIT_SPREAD_DOMAINS_H

#include "fit/cycle.h"

/* Start from { cycle }. */
struct pr_spread_domains {
    struct pr_cycle *cycle;
    /* The nodes that count for one pod, by its constraints' nodeAffinityPolicy and
     * nodeTaintsPolicy; each once needed. */
    const struct pr_pod_info *pod_info;
    struct pr_bitmap eligible[2][2];
    bool is_known[2][2];
    struct pr_spread_topology *made;
    size_t made_count;
};

/* The topology is the cycle's. `counts` are the constraint's pods by node, or NULL for none. */
const struct pr_topology *pr_spread_domains_of(struct pr_spread_domains *domains,
                                               const struct pr_pod_info *pod_info,
                                               const struct pr_spread *spread,
                                               const int64_t *counts);
void pr_spread_domains_free(struct pr_spread_domains *domains);

#endif
