/* The cluster's future, as far as it is known: which pods and bookings end when. Looking ahead
 * takes them off the real cluster, so that the real filters judge. Closing puts all back. */
#ifndef PR_QUEUE_TIMELINE_H
#define PR_QUEUE_TIMELINE_H

#include "fit/fit.h"
#include "ledger/ledger.h"
#include "model/lifetimes.h"

/* A pod, or else booked pods. */
struct pr_departure {
    pr_millis at; /* wall; PR_NEVER if it is not known */
    pr_node_id node;
    const struct pr_bound_pod *pod;
    const struct pr_hold *hold;
};

struct pr_job_end {
    uint32_t job; /* see pr_job_key() */
    pr_millis at;
};

/* Set the first two, add the holds and the jobs' ends, and then open it. */
struct pr_timeline {
    struct pr_cluster *cluster;
    pr_millis now;
    pr_millis opened;
    pr_millis horizon; /* where too many pods have an end, those from then on count as unknown */
    uint64_t work;     /* done so far, in nodes and pods looked at */
    int64_t readings;  /* of the clock, by all its searches */
    bool gave_up;      /* a search took too long, and so every later one fails */

    struct pr_departure *departures; /* by time */
    size_t count;
    size_t passed; /* so many of them are off the cluster */
    struct pr_job_end *job_ends;
    size_t job_end_count;
    struct pr_hold **own_holds; /* of the jobs that were started here */
    size_t own_hold_count;
    /* The pods of unknown end, grouped by node: node N has those from first[N] to first[N + 1]. */
    const struct pr_bound_pod **open_ended;
    uint32_t *first;
};

void pr_timeline_add_hold(struct pr_timeline *timeline, const struct pr_hold *hold, pr_millis end);
void pr_timeline_add_job_end(struct pr_timeline *timeline, uint32_t job, pr_millis end);
void pr_timeline_open(struct pr_timeline *timeline);
void pr_timeline_close(struct pr_timeline *timeline);

/* When the next departure is due, or PR_NEVER. */
pr_millis pr_timeline_next(const struct pr_timeline *timeline);
/* How many departures are due by then. */
size_t pr_timeline_after(const struct pr_timeline *timeline, pr_millis time);
/* Moves forward or back, until so many departures have passed. */
void pr_timeline_seek(struct pr_timeline *timeline, size_t passed);
/* Lifts what has no known end from the nodes, but for pods that never end; or restores it. */
void pr_timeline_drain(struct pr_timeline *timeline, const struct pr_bitmap *nodes, bool lifts);

/* Like pr_fit_place(), but it may give up. */
bool pr_timeline_place(struct pr_timeline *timeline, const struct pr_job *job,
                       struct pr_placement *placement);

/* Books a placement from now on. `run_times` has one for each pod set; PR_NEVER if unknown. */
void pr_timeline_start_job(struct pr_timeline *timeline, const struct pr_job *job,
                           const struct pr_placement *placement, const pr_millis *run_times);

#endif
