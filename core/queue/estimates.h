/* Start estimates, by a discrete-event simulation of the queue's own rules: order, starvation
 * protection and backfill. Pods run to their deadlines, and no new request comes. */
#ifndef PR_QUEUE_ESTIMATES_H
#define PR_QUEUE_ESTIMATES_H

#include "queue/kept_nodes.h"

struct pr_estimate {
    /* IN */
    const struct pr_job *job;
    pr_millis run_times[PR_MAX_POD_SETS]; /* PR_NEVER if unknown */
    pr_millis span;                       /* see pr_may_backfill() */
    pr_millis starves_at;                 /* wall, or PR_NEVER */
    const struct pr_bitmap *kept;         /* the nodes that are kept for it now, or NULL */

    /* OUT */
    pr_millis start;
    /* If that is PR_NEVER: pods without a known end that are in the way; or NULL. */
    const struct pr_footprint *blocker;
    pr_node_id blocker_node;
    const struct pr_hold *blocker_hold; /* if they are booked ones; else NULL */
    size_t blocker_job;                 /* if they are a waiting job's, its index from 1; else 0 */
};

/* `estimates` are in queue order. Stops when the timeline has done `max_work`, which leaves the
 * rest with neither a start nor a blocker. Afterwards the timeline can only be closed. */
void pr_estimate_starts(struct pr_timeline *timeline, struct pr_estimate *estimates, size_t count,
                        uint64_t max_work);

#endif
