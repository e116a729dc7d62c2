/* What the files behind queue.h share. */
#ifndef PR_QUEUE_INTERNAL_H
#define PR_QUEUE_INTERNAL_H

#include "queue/queue.h"

/* Bands of the work heap. Upkeep comes first, since every decision must see its results. */
enum pr_band {
    PR_BAND_UPKEEP,
    PR_BAND_FRONT,
    PR_BAND_RETRY,
};

struct pr_queue {
    struct pr_queue_owner owner;
    struct pr_cluster *cluster;
    uint64_t sequence;
    struct pr_heap work, timers;
    bool may_have_retries; /* in `work`, and due */
    struct pr_unschedulable *waiting;
    struct pr_starving starving;
    struct pr_heap starved;                 /* wait for their turn at protection */
    const struct pr_queue_entry *successor; /* the latest of them to be requeued */
    pr_millis successor_at;
};

static inline struct pr_queue_entry *pr_queue_entry_of(const struct pr_heap_entry *work)
{
    return (struct pr_queue_entry *)work; /* its first member */
}

static inline struct pr_queued_request pr_queue_describe(const struct pr_queue *queue,
                                                         const struct pr_queue_entry *entry)
{
    return queue->owner.describe(queue->owner.context, entry->work.owner);
}

/* Requeues the next request to be protected. Returns when to call it again. */
pr_millis pr_starvation_run(struct pr_queue *queue);

struct pr_unschedulable *pr_unschedulable_create(void);
void pr_unschedulable_destroy(struct pr_unschedulable *waiting);
/* The sequence at which a node last changed or had room freed, or 0. */
uint64_t pr_unschedulable_gained_at(const struct pr_unschedulable *waiting, pr_node_id node);
/* True if its pods are not known. */
bool pr_queue_fits_any_pod(const struct pr_queue *queue, const struct pr_queue_entry *entry,
                           pr_node_id node);

#endif
