/* Which nodes to keep for a starving job: the reservation of EASY backfilling. */
#ifndef PR_QUEUE_KEPT_NODES_H
#define PR_QUEUE_KEPT_NODES_H

#include "queue/timeline.h"

/* The nodes that a job waits for, and when it will have them. */
struct pr_kept_nodes {
    struct pr_bitmap nodes;
    pr_millis start; /* PR_NEVER if something on them has no known end */
};

/* Finds the candidates on which the job will fit soonest, and prefers those that are kept already.
 * Fails if pods that never end are in the way. The timeline is left as it was. */
bool pr_find_kept_nodes(struct pr_timeline *timeline, const struct pr_job *job,
                        struct pr_kept_nodes *kept);

/* The same without a look at any pod's end, where a timeline cannot tell. */
bool pr_keep_nodes_blindly(struct pr_cluster *cluster, const struct pr_job *job,
                           struct pr_kept_nodes *kept);

/* Whether a later job, which needs its room for this long, may have kept nodes meanwhile. */
static inline bool pr_may_backfill(const struct pr_kept_nodes *kept, pr_millis now, pr_millis span)
{
    return kept->start != PR_NEVER && span <= kept->start - now;
}

#endif
