/* What the files behind queue.h share. */
#ifndef PR_QUEUE_INTERNAL_H
#define PR_QUEUE_INTERNAL_H

#include "base/hash.h"
#include "queue/queue.h"
#include "queue/size_index.h"

#define PR_MAX_CREDIT PR_SECOND /* the size of a token bucket, in time */

/* Bands of the work heap. Upkeep comes first, since every decision must see its results. */
enum pr_band {
    PR_BAND_UPKEEP,
    PR_BAND_FRONT,
    PR_BAND_RETRY,
};

/* Which departures of pods can help a request that waits for room. A changed node always can. */
enum pr_hint {
    PR_HINT_NONE,    /* no node could take its pod even when empty */
    PR_HINT_COUNTED, /* only resources keep its one pod set out, so gains are added up */
    PR_HINT_ROOM,    /* any gain in resources */
    PR_HINT_ANY,     /* ports, or what a filter counts, may have been freed too */
};

/* What makes a round try a request. */
enum pr_hint_scope {
    PR_HINT_SCOPE_NONE,
    PR_HINT_SCOPE_RELATED,  /* a node changed, or a pod moved that its rules count */
    PR_HINT_SCOPE_ANYTHING, /* any change at all */
};

/* Flat, so that thousands are passed over without touching their requests. */
struct pr_waiter {
    struct pr_queue_entry *entry;
    /* The least that any of its pods asks for; NULL if it does not wait for room. */
    struct pr_request_size *size;
    int64_t missing;    /* pods, less the gains so far */
    int64_t enough;     /* more room than for so many on one node is no use; 0 if unknown */
    uint64_t templates; /* a bit for each template's name */
    pr_kind_mask requeue_on;
    enum pr_hint hint;
    enum pr_hint_scope hint_scope;
};

/* What has happened since the hints last ran. */
struct pr_changes {
    /* Nodes: with any event; with a gain of room that can be counted; with any other gain. */
    struct pr_bitmap touched, freed, updated;
    const char **names; /* of templates; interned */
    size_t name_count;
    uint64_t templates; /* their bits */
    pr_kind_mask kinds;
    bool supply, kept_room, requeue_all;
};

/* The kinds of pod that have come or gone, for requests that wait on rules between pods. */
struct pr_changed_pods {
    const struct pr_footprint **items; /* references */
    size_t count;
    struct pr_bitmap ids;
    bool unknown; /* more has changed than the items tell */
};

struct pr_queue {
    struct pr_queue_owner owner;
    struct pr_cluster *cluster;
    uint64_t sequence;
    struct pr_heap work, timers;
    bool may_have_retries; /* in `work`, and due */

    struct pr_waiter *waiters;
    size_t waiter_count;
    size_t scoped_count; /* with a hint scope */
    size_t uncounted;    /* of PR_HINT_ROOM and PR_HINT_ANY */
    struct pr_size_index size_index;
    pr_millis next_rewording;

    struct pr_changes changes;
    uint64_t *gained_at; /* by node: the sequence at which it last changed or had room freed */
    size_t gained_count;
    struct pr_changed_pods changed_pods; /* since the last round */
    bool hinted;                         /* by anything at all, since the last round */
    pr_millis next_round;
    pr_millis credit_from; /* steady; the time since then fills the retries' token bucket */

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

static inline uint64_t pr_template_bit(const char *name)
{
    return UINT64_C(1) << (pr_stable_hash(name) >> 32 & 63);
}

/* changes.c */
void pr_changes_clear(struct pr_changes *changes);
void pr_changed_pods_free(struct pr_changed_pods *pods); /* leaves it empty */

/* unschedulable.c. For a waiter of PR_HINT_NONE: from now on, departures may help it. */
void pr_waiter_may_fit(struct pr_queue *queue, struct pr_waiter *waiter);
/* True if its pods are not known. */
bool pr_queue_fits_any_pod(const struct pr_queue *queue, const struct pr_queue_entry *entry,
                           pr_node_id node);

#endif
