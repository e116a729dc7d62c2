/* A division of nodes into domains, whose numbers follow from the nodes' names. */
#ifndef PR_FIT_TOPOLOGY_H
#define PR_FIT_TOPOLOGY_H

#include "model/internal.h"

#define PR_NO_DOMAIN UINT32_MAX

struct pr_topology {
    const char *key;     /* interned, or NULL */
    const char *level;   /* likewise: see pr_level_domains() */
    uint32_t *domain_of; /* by node id */
    size_t domain_count;
    bool single_nodes; /* no domain has two nodes */
};

/* These four return the caller's. `key` is interned; `members` is NULL for every node. */
struct pr_topology *pr_topology_by_label(const struct pr_cluster *cluster, const char *key,
                                         const struct pr_bitmap *members);
/* The intersections of the domains of two. */
struct pr_topology *pr_topology_within(const struct pr_cluster *cluster,
                                       const struct pr_topology *inner,
                                       const struct pr_topology *outer);
struct pr_topology *pr_topology_by_node(const struct pr_cluster *cluster);
struct pr_topology *pr_topology_of_one_domain(const struct pr_cluster *cluster);
void pr_topology_destroy(struct pr_topology *topology);

/* Whether each domain of `inner` lies in one of `outer`, so that intersecting changes nothing. */
bool pr_topology_is_within(const struct pr_cluster *cluster, const struct pr_topology *inner,
                           const struct pr_topology *outer);

#endif
