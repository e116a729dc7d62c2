/* Kueue's required topology and slices, as a filter. It admits pods for as long as the set can
 * still end in whole slices; a required level is one slice of all the pods. That only ever closes
 * nodes, so the order of pods does not matter. */
#ifndef PR_FIT_FILTERS_TOPOLOGY_FILTER_H
#define PR_FIT_FILTERS_TOPOLOGY_FILTER_H

#include "fit/cycle.h"

/* The pods of a set, or of a group of sets, by domain of one level. */
struct pr_layer {
    const char *level;
    const struct pr_topology *topology; /* a domain lies within one of the layer before */
    int64_t size;                       /* of a slice */
    int64_t whole;                      /* how many whole slices the pods make */
    int64_t rest;                       /* the size of the last slice if that is short, else 0 */
    int64_t *counts;                    /* with the pods that are bound already */
    int64_t begun;                      /* slices, in all domains */
    int64_t unfinished;                 /* domains whose last slice is not whole */
    int64_t may_be_short;               /* those of them that have at most `rest` pods in it */
};

/* What binds one set. It has no layer if its bound pods have broken the rules already. */
struct pr_layers {
    struct pr_layer *items[1 + PR_MAX_SLICE_LAYERS]; /* the widest first */
    size_t count;
    size_t first_slices; /* 1 if a required level comes first, else 0 */
};

/* NULL for a set that has no pods to place, or no annotations. */
static inline const struct pr_topology_request *pr_topology_request_of(const struct pr_cycle *cycle,
                                                                       uint32_t set)
{
    return cycle->sets[set].pod_info ? cycle->sets[set].pod_info->topology : NULL;
}

/* These two are for a set that has a request. The second gives it with the rest of its group. */
const struct pr_layers *pr_topology_layers(const struct pr_cycle *cycle, uint32_t set);
pr_set_mask pr_topology_group(const struct pr_cycle *cycle, uint32_t set);

/* How many of `count` more pods the layers admit to the node's domain. Sets *status if none. */
int64_t pr_layers_admit(const struct pr_layers *layers, pr_node_id node, int64_t count,
                        struct pr_status *status);

/* Whether every set that is short of pods has whole slices only, as a partial grant must. */
bool pr_topology_has_whole_slices(const struct pr_cycle *cycle);

#endif
