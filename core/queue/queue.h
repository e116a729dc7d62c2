/* The scheduling queue, after kube-scheduler's: a heap of the requests that have work to do, a heap
 * of timers, and the unschedulable requests, which queueing hints bring back. */
#ifndef PR_QUEUE_QUEUE_H
#define PR_QUEUE_QUEUE_H

#include "fit/fit.h"
#include "ledger/record.h"
#include "queue/heap.h"
#include "queue/kept_nodes.h"

struct pr_queue;

/* Lives inside a request. Only the queue writes to it, but for `held_back`. */
struct pr_queue_entry {
    struct pr_heap_entry work, timer, starved;
    pr_millis created;
    int32_t priority; /* as of its latest push */
    bool held_back;   /* its latest try was shut out of nodes that are kept for another */
    size_t waiter;    /* its position among the unschedulable, from 1; else 0 */
    uint64_t arrival, tried, in_front_since; /* by the queue's own sequence */
    pr_millis reword_at, reworded;           /* steady; 0 if not set */
};

/* What the queue needs to know of a request. Borrowed until the request changes. */
struct pr_queued_request {
    const struct pr_set_spec *sets;
    struct pr_pod_info *const *pod_infos; /* one for each set, or NULL */
    size_t set_count;
    bool asks_for_room; /* else its work is the upkeep of a booking */
    bool is_new;        /* it has no verdict yet */
    bool is_due;        /* for a decision */
    bool has_booking;
    bool is_overdue; /* it has waited for its class's starvation time */
};

struct pr_set_spec {
    const char *template_name; /* interned */
    int64_t count;
};

/* Each callback gets the `request` of pr_queue_admit(). */
struct pr_queue_owner {
    void *context;
    const struct pr_instant *now;
    struct pr_queued_request (*describe)(void *context, const void *request);
    int32_t (*priority)(void *context, const void *request);
    /* Another decision is worthwhile. With `reread`, its templates may have changed. */
    void (*requeued)(void *request, bool reread);
    void (*retry_by)(void *context, void *request, pr_millis steady);
};

struct pr_queue *pr_queue_create(struct pr_cluster *cluster, const struct pr_queue_owner *owner);
void pr_queue_destroy(struct pr_queue *queue); /* every entry must have been forgotten */
void pr_queue_admit(struct pr_queue *queue, struct pr_queue_entry *entry, void *request,
                    pr_millis created);
void pr_queue_forget(struct pr_queue *queue, struct pr_queue_entry *entry);

static inline bool pr_queue_is_older(const struct pr_queue_entry *a, const struct pr_queue_entry *b)
{
    return a->created != b->created ? a->created < b->created : a->arrival < b->arrival;
}

/* The one order of requests: by priority, then by age. Whether `a` is served before `b`. */
static inline bool pr_queue_precedes(const struct pr_queue_entry *a, const struct pr_queue_entry *b)
{
    return a->priority != b->priority ? a->priority > b->priority : pr_queue_is_older(a, b);
}

void pr_queue_push(struct pr_queue *queue, struct pr_queue_entry *entry);
void pr_queue_requeue(struct pr_queue *queue, struct pr_queue_entry *entry); /* to decide anew */
void pr_queue_push_by(struct pr_queue *queue, struct pr_queue_entry *entry, pr_millis steady);
/* Takes it off both heaps: each reconcile sets the timer that it needs anew. */
void pr_queue_pop(struct pr_queue *queue, struct pr_queue_entry *entry);
size_t pr_queue_length(const struct pr_queue *queue);
/* The request at 0 is next, and low indexes come soon. NULL past the end. */
void *pr_queue_peek(const struct pr_queue *queue, size_t index);
void pr_queue_fire_timers(struct pr_queue *queue);
pr_millis pr_queue_next_timer(const struct pr_queue *queue);

/* precedence.c. Whether the request must not book this record yet, because one that precedes it
 * could use the room. If so, it is queued again behind those. */
bool pr_queue_gives_way(struct pr_queue *queue, struct pr_queue_entry *entry,
                        const struct pr_record *record);

/* unschedulable.c */
enum pr_wait {
    PR_WAIT_OBJECTS, /* for templates and the like; every waiter does */
    PR_WAIT_ROOM,
    PR_WAIT_ANYTHING,
};

/* `refusal` is NULL unless a placement fell short. */
void pr_queue_wait(struct pr_queue *queue, struct pr_queue_entry *entry, enum pr_wait wait,
                   const struct pr_refusal *refusal);
void pr_queue_stop_waiting(struct pr_queue *queue, struct pr_queue_entry *entry);
/* Whether a waiter's message may be replaced now; if not, the request is tried again by then. */
bool pr_queue_may_reword(struct pr_queue *queue, struct pr_queue_entry *entry);
/* After a refusal or a wait was stored, with a new message or with the old one. */
void pr_queue_note_wording(struct pr_queue *queue, struct pr_queue_entry *entry, bool replaced);

/* changes.c and hints.c */
void pr_queue_note_node(struct pr_queue *queue, pr_node_id node, enum pr_node_change change);
void pr_queue_note_pod(struct pr_queue *queue, const struct pr_footprint *pod);
void pr_queue_note_object(struct pr_queue *queue, enum pr_kind kind, const char *name);
void pr_queue_note_supply(struct pr_queue *queue);
/* Kept nodes are not a change of the cluster, so those that met them are requeued apart. */
void pr_queue_requeue_held_back(struct pr_queue *queue);
/* Requeues those that the noted changes could help. Returns when to call it again. */
pr_millis pr_queue_run_hints(struct pr_queue *queue);

/* starvation.c: nodes are kept for the first request that has waited too long. */
struct pr_starving {
    struct pr_queue_entry *entry;
    struct pr_kept_nodes kept;
};

/* The protected request, or NULL. The second tells only of one that precedes this entry. */
const struct pr_starving *pr_queue_starving(const struct pr_queue *queue);
const struct pr_starving *pr_queue_held_back_by(const struct pr_queue *queue,
                                                const struct pr_queue_entry *entry);
void pr_queue_protect(struct pr_queue *queue, struct pr_queue_entry *entry,
                      const struct pr_kept_nodes *kept);
/* It is requeued when no protected request precedes it, but not before this time. */
void pr_queue_defer_protection(struct pr_queue *queue, struct pr_queue_entry *entry,
                               pr_millis steady);
/* Ends either of the two. With NULL, the protection of whichever request has it. */
void pr_queue_unprotect(struct pr_queue *queue, struct pr_queue_entry *entry);

#endif
