/* A scope cut into the topology domains that pods must stay within, in the order in which to try
 * them. */
#ifndef PR_FIT_DOMAINS_H
#define PR_FIT_DOMAINS_H

#include "fit/packing.h"

/* All figures are upper bounds, taking each set by itself. */
struct pr_domain {
    struct pr_scope scope;
    int64_t reach;    /* of the missing pods, how many it may take */
    int32_t rank;     /* the highest that it needs for them */
    int64_t at_rank;  /* how many of them need that rank */
    int64_t capacity; /* how many pods its nodes up to that rank take in all */
    uint32_t score;   /* the least of any node */
    uint32_t position;
};

struct pr_domains {
    struct pr_domain *items; /* none that can take no pod */
    size_t count;
    pr_node_id *nodes;
};

/* The domains are the intersections of those of each topology. The furthest reach comes first,
 * then the lowest ranks, then the tightest; the roomiest for PR_STYLE_ROOMY. */
struct pr_domains pr_domains_make(struct pr_cycle *cycle, pr_set_mask sets, struct pr_scope scope,
                                  const struct pr_topology *const *topologies,
                                  size_t topology_count, enum pr_style style);
void pr_domains_free(struct pr_domains *domains);

/* A copy, with the lowest ranks first. The scope must not be empty. Free `nodes`. */
struct pr_scope pr_scope_by_rank(const struct pr_cycle *cycle, struct pr_scope scope);

#endif
