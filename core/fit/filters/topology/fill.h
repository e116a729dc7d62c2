/* Chooses domains for a set that has topology annotations, and measures what they could take. */
#ifndef PR_FIT_FILTERS_TOPOLOGY_FILL_H
#define PR_FIT_FILTERS_TOPOLOGY_FILL_H

#include "fit/filters/topology/filter.h"
#include "fit/packing.h"

/* pr_fill() for such a set. It also places the other set of its group. */
void pr_topology_fill(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                      enum pr_style style);

/* Whether its choice of domains loses no pod, given that each domain is filled exactly. */
bool pr_topology_fill_is_exact(const struct pr_cycle *cycle, uint32_t set);

/* The most further pods of the set that one domain of the layer at `depth` has room for, in whole
 * slices of the layers within it down to `innermost`. With no such layer it is an upper bound. */
int64_t pr_layer_best_room(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                           size_t depth, size_t innermost);

#endif
