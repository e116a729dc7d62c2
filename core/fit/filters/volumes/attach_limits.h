/* CSI attach limits: how many distinct volumes of a driver a node takes. */
#ifndef PR_FIT_FILTERS_VOLUMES_ATTACH_LIMITS_H
#define PR_FIT_FILTERS_VOLUMES_ATTACH_LIMITS_H

#include "fit/cycle.h"

/* Start from { cycle }. */
struct pr_attacher {
    const struct pr_cycle *cycle;
    /* The cluster's VolumeAttachments, chained by node once needed: an index plus 1, or 0. */
    uint32_t *first_attachment;
    uint32_t *next_attachment;
    struct pr_attached_volume *of_set[PR_MAX_POD_SETS]; /* once needed: one for each mount */
};

void pr_attacher_free(struct pr_attacher *attacher);

/* How many of the assignment's pods stay within the node's limits. Sets *status if none does. */
int64_t pr_attach_room(struct pr_attacher *attacher, struct pr_assignment assignment,
                       struct pr_status *status);

/* The filter's `awaited`. */
char *pr_awaited_driver(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        pr_node_id template_node, pr_node_id node);

#endif
