/* What Kueue's Topology objects add to a level. A request does not say which Topology its flavor
 * has, so each that lists the level counts. */
#ifndef PR_FIT_FILTERS_TOPOLOGY_LEVELS_H
#define PR_FIT_FILTERS_TOPOLOGY_LEVELS_H

#include "fit/cycle.h"

/* The cycle's. Nodes share a domain if they agree in the level and in every level above it. */
const struct pr_topology *pr_level_domains(struct pr_cycle *cycle, const char *level);

/* A label without which Kueue gives the node no pod of such a set, or NULL. With `hopeful`, a
 * planned node is taken to get the Topology's levels that PR_UNKNOWN_LABELS allows. */
const char *pr_missing_level(const struct pr_cluster *cluster,
                             const struct pr_topology_request *request, const struct pr_node *node,
                             bool hopeful);

#endif
