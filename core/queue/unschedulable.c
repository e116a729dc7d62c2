/* The unschedulable requests, and the queueing hints that say which a change could help. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/hash.h"
#include "base/intern.h"
#include "fit/filters/filter.h"
#include "queue/changed_pods.h"
#include "queue/internal.h"
#include "queue/size_index.h"

/* Retries that are likely to fail draw on a token bucket, so that churn cannot crowd out new
 * requests. When it is empty they are batched into rounds. */
static const pr_millis TIME_PER_TRY = 5;
static const pr_millis MAX_CREDIT = PR_SECOND;
static const pr_millis SHORTEST_ROUND = 100;
enum {
    WAITERS_PER_MILLISECOND = 10 /* that a round may look at */
};

/* A refusal's counts change with every node that joins. Each request's message is replaced at most
 * once in the first time, and all requests' at most once in the second, after a short burst. */
static const pr_millis REWORD_PAUSE = 10 * PR_SECOND;
static const pr_millis TIME_PER_REWORDING = 50;

/* Which departures of pods can help a request that waits for room. A changed node always can. */
enum hint {
    HINT_NONE,    /* no node could take its pod even when empty */
    HINT_COUNTED, /* only resources keep its one pod set out, so gains are added up */
    HINT_ROOM,    /* any gain in resources */
    HINT_ANY,     /* ports, or what a filter counts, may have been freed too */
};

/* What makes a round try a request. */
enum hint_scope {
    HINT_SCOPE_NONE,
    HINT_SCOPE_RELATED,  /* a node changed, or a pod moved that its rules count */
    HINT_SCOPE_ANYTHING, /* any change at all */
};

/* Flat, so that thousands are passed over without touching their requests. */
struct waiter {
    struct pr_queue_entry *entry;
    struct pr_request_size
        *size;          /* the least that any of its pods asks for; NULL if not for room */
    int64_t missing;    /* pods, less the gains so far */
    int64_t enough;     /* more room than for so many on one node is no use; 0 if unknown */
    uint64_t templates; /* a bit for each template's name */
    pr_kind_mask requeue_on;
    enum hint hint;
    enum hint_scope hint_scope;
};

struct pr_unschedulable {
    struct waiter *waiters;
    size_t count;
    size_t scoped_count; /* with a hint scope */
    size_t uncounted;    /* of HINT_ROOM and HINT_ANY */
    struct pr_size_index *size_index;
    pr_millis next_round;
    pr_millis credit_from;               /* steady; the time since then fills the token bucket */
    struct pr_changed_pods changed_pods; /* since the last round */
    pr_millis next_rewording;
    uint64_t *gained_at; /* by node */
    size_t gained_count;

    /* What has happened since the last run. */
    struct pr_bitmap touched;
    struct pr_bitmap freed;
    struct pr_bitmap changed;
    const char **names; /* of templates; interned */
    size_t name_count;
    uint64_t templates; /* their bits */
    pr_kind_mask changed_kinds;
    bool supply_changed;
    bool requeue_all;
    bool kept_room_changed;
    bool hinted; /* anything at all, since the last round */
};

struct pr_unschedulable *pr_unschedulable_create(void)
{
    struct pr_unschedulable *waiting = pr_alloc(sizeof *waiting);

    waiting->size_index = pr_size_index_create();
    waiting->credit_from = -MAX_CREDIT;
    return waiting;
}

static void forget_changes(struct pr_unschedulable *waiting)
{
    while (waiting->name_count)
        pr_unintern(waiting->names[--waiting->name_count]);
    waiting->templates = 0;
    waiting->changed_kinds = 0;
    waiting->requeue_all = waiting->supply_changed = waiting->kept_room_changed = false;
    pr_bitmap_clear_all(&waiting->touched);
    pr_bitmap_clear_all(&waiting->freed);
    pr_bitmap_clear_all(&waiting->changed);
}

void pr_unschedulable_destroy(struct pr_unschedulable *waiting)
{
    forget_changes(waiting);
    pr_size_index_destroy(waiting->size_index);
    pr_changed_pods_clear(&waiting->changed_pods);
    pr_bitmap_free(&waiting->touched);
    pr_bitmap_free(&waiting->freed);
    pr_bitmap_free(&waiting->changed);
    free(waiting->gained_at);
    free(waiting->names);
    free(waiting->waiters);
    free(waiting);
}

static struct pr_request_size *least_request_size(const struct pr_queue *queue,
                                                  const struct pr_queued_request *request)
{
    const struct pr_footprint *first = request->pod_infos[0]->footprint;
    struct pr_amount *amounts = pr_alloc_array(first->request_count, sizeof *amounts);
    int32_t preempts_below = PR_PREEMPTS_NONE;
    size_t count = 0;

    for (size_t set = 0; set < request->set_count; set++)
        preempts_below = PR_MAX(
            preempts_below, pr_pod_info_preempts_below(queue->cluster, request->pod_infos[set]));
    for (size_t i = 0; i < first->request_count; i++) {
        struct pr_amount least = first->requests[i];

        for (size_t set = 1; set < request->set_count; set++) {
            int64_t value =
                pr_footprint_request(request->pod_infos[set]->footprint, least.resource);

            least.value = PR_MIN(least.value, value);
        }
        if (least.value)
            amounts[count++] = least;
    }
    struct pr_request_size *request_size = pr_request_size_take(
        queue->waiting->size_index, queue->cluster, amounts, count, preempts_below);
    free(amounts);
    return request_size;
}

static enum hint hint_for(const struct pr_queue *queue, const struct waiter *waiter,
                          const struct pr_refusal *refusal)
{
    struct pr_queued_request described = pr_queue_describe(queue, waiter->entry),
                             *request = &described;

    if (refusal && refusal->never)
        return HINT_NONE;
    for (size_t i = 0; i < request->set_count; i++)
        if (waiter->requeue_on || request->pod_infos[i]->footprint->traits->port_count)
            return HINT_ANY;
    return refusal && !refusal->relational && request->set_count == 1 ? HINT_COUNTED : HINT_ROOM;
}

static uint64_t template_bit(const char *name)
{
    return UINT64_C(1) << (pr_stable_hash(name) >> 32 & 63);
}

void pr_queue_wait(struct pr_queue *queue, struct pr_queue_entry *entry, enum pr_wait wait,
                   const struct pr_refusal *refusal)
{
    struct pr_unschedulable *waiting = queue->waiting;
    struct pr_queued_request described = pr_queue_describe(queue, entry), *request = &described;
    struct waiter waiter = { .entry = entry };

    pr_queue_stop_waiting(queue, entry);
    entry->tried = ++queue->sequence;
    for (size_t i = 0; i < request->set_count; i++)
        waiter.templates |= template_bit(request->sets[i].template_name);
    if (refusal)
        waiter.requeue_on = refusal->requeue_on;
    for (size_t i = 0; !refusal && request->pod_infos && i < request->set_count; i++)
        waiter.requeue_on |= pr_filters_requeue_on(queue->cluster, request->pod_infos[i]);
    if (wait == PR_WAIT_ANYTHING)
        waiter.hint_scope = HINT_SCOPE_ANYTHING;
    else if (refusal && refusal->relational)
        waiter.hint_scope = HINT_SCOPE_RELATED;
    if (wait == PR_WAIT_ROOM && request->pod_infos) {
        waiter.size = least_request_size(queue, request);
        waiter.hint = hint_for(queue, &waiter, refusal);
        waiter.missing = refusal ? refusal->wanted - refusal->fit : 0;
        waiter.enough = request->set_count == 1 ? request->sets[0].count : 0;
    }
    PR_APPEND(waiting->waiters, waiting->count) = waiter;
    waiting->scoped_count += waiter.hint_scope != HINT_SCOPE_NONE;
    waiting->uncounted += waiter.hint >= HINT_ROOM;
    entry->waiter = waiting->count;
}

void pr_queue_stop_waiting(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    struct pr_unschedulable *waiting = queue->waiting;

    if (!entry->waiter)
        return;
    struct waiter *waiter = &waiting->waiters[entry->waiter - 1];
    waiting->scoped_count -= waiter->hint_scope != HINT_SCOPE_NONE;
    waiting->uncounted -= waiter->hint >= HINT_ROOM;
    pr_request_size_release(waiting->size_index, waiter->size);
    *waiter = waiting->waiters[--waiting->count];
    waiter->entry->waiter = entry->waiter;
    entry->waiter = 0;
}

void pr_queue_requeue(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    pr_queue_stop_waiting(queue, entry);
    queue->owner.requeued(entry->work.owner, false);
    pr_queue_push(queue, entry);
}

void pr_queue_note_held_back(struct pr_queue_entry *entry, bool held_back)
{
    entry->held_back = held_back;
}

void pr_queue_requeue_held_back(struct pr_queue *queue)
{
    queue->waiting->kept_room_changed = true;
}

/* For changes that are not told apart. */
static void hint_all(struct pr_unschedulable *waiting)
{
    if (waiting->scoped_count)
        waiting->hinted = waiting->changed_pods.unknown = true;
}

void pr_queue_note_node(struct pr_queue *queue, pr_node_id node, enum pr_node_change change)
{
    struct pr_unschedulable *waiting = queue->waiting;
    /* A nominated pod's room never shows as used, so no gain beside one can be counted. */
    bool countable = (change == PR_NODE_POD_LEFT || change == PR_NODE_DEVICE_FREED) &&
                     !pr_node_has_nominees(queue->cluster, node);

    pr_bitmap_set(&waiting->touched, node);
    if (change == PR_NODE_POD_CAME)
        return;
    pr_bitmap_set(countable ? &waiting->freed : &waiting->changed, node);
    while (waiting->gained_count <= node)
        PR_APPEND(waiting->gained_at, waiting->gained_count) = 0;
    waiting->gained_at[node] = ++queue->sequence;
    if (change == PR_NODE_CHANGED || change == PR_NODE_DEVICE_FREED)
        hint_all(waiting);
}

uint64_t pr_unschedulable_gained_at(const struct pr_unschedulable *waiting, pr_node_id node)
{
    return node < waiting->gained_count ? waiting->gained_at[node] : 0;
}

bool pr_queue_may_reword(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    struct pr_unschedulable *waiting = queue->waiting;

    if (!entry->reword_at) {
        waiting->next_rewording =
            PR_MAX(waiting->next_rewording, queue->owner.now->steady - MAX_CREDIT) +
            TIME_PER_REWORDING;
        entry->reword_at =
            PR_MAX(waiting->next_rewording, entry->reworded ? entry->reworded + REWORD_PAUSE : 1);
    }
    if (entry->reword_at <= queue->owner.now->steady)
        return true;
    queue->owner.retry_by(queue->owner.context, entry->work.owner, entry->reword_at);
    return false;
}

void pr_queue_note_wording(struct pr_queue *queue, struct pr_queue_entry *entry, bool replaced)
{
    if (replaced)
        entry->reworded = queue->owner.now->steady;
    if (entry->reword_at <= queue->owner.now->steady)
        entry->reword_at = 0;
}

void pr_queue_note_pod(struct pr_queue *queue, const struct pr_footprint *pod)
{
    struct pr_unschedulable *waiting = queue->waiting;

    if (!waiting->scoped_count)
        return;
    pr_changed_pods_add(&waiting->changed_pods, pod);
    waiting->hinted = true;
}

void pr_queue_note_object(struct pr_queue *queue, enum pr_kind kind, const char *name)
{
    struct pr_unschedulable *waiting = queue->waiting;
    enum pr_requeues requeues = pr_kind_info(kind)->requeues;

    if (!waiting->count)
        return;
    if (requeues == PR_REQUEUES_BY_NAME) {
        waiting->templates |= template_bit(name);
        PR_APPEND(waiting->names, waiting->name_count) = pr_intern(name);
        return;
    }
    waiting->requeue_all |= requeues == PR_REQUEUES_ALL;
    waiting->changed_kinds |= requeues == PR_REQUEUES_BY_FILTER ? PR_KIND_BIT(kind) : 0;
    hint_all(waiting);
}

void pr_queue_note_supply(struct pr_queue *queue)
{
    queue->waiting->supply_changed = true;
    hint_all(queue->waiting);
}

bool pr_queue_fits_any_pod(const struct pr_queue *queue, const struct pr_queue_entry *entry,
                           pr_node_id node)
{
    struct pr_queued_request request = pr_queue_describe(queue, entry);

    for (size_t i = 0; request.pod_infos && i < request.set_count; i++)
        if (pr_fit_most_on_node(queue->cluster, request.pod_infos[i], node) > 0)
            return true;
    return !request.pod_infos;
}

struct news {
    pr_node_id node;
    bool changed; /* in more than its pods */
    bool rose;    /* some free resource */
};

/* A node that came or changed may have room for it once its pods leave, if not now. */
static void doubt_never(struct pr_queue *queue, struct waiter *waiter)
{
    waiter->hint = hint_for(queue, waiter, &(struct pr_refusal){ 0 });
    waiter->missing = 0;
    queue->waiting->uncounted += waiter->hint >= HINT_ROOM;
}

static bool has_hint(const struct waiter *waiter, struct news news)
{
    const struct pr_request_size *request_size = waiter->size;

    if (waiter->hint != HINT_ROOM)
        return waiter->hint == HINT_ANY;
    if (!waiter->enough)
        return news.rose;
    return request_size->gained > 0 && request_size->fit - request_size->gained < waiter->enough;
}

static bool follows_hint(const struct pr_queue *queue, struct waiter *waiter, pr_node_id node)
{
    struct pr_unschedulable *waiting = queue->waiting;
    pr_millis paid_until = PR_MAX(waiting->credit_from, queue->owner.now->steady - MAX_CREDIT);
    bool has_credit = paid_until < queue->owner.now->steady;

    if ((!has_credit && waiter->hint_scope == HINT_SCOPE_ANYTHING) ||
        !pr_queue_fits_any_pod(queue, waiter->entry, node))
        return false;
    if (has_credit) {
        waiting->credit_from = paid_until + TIME_PER_TRY;
        return true;
    }
    waiting->scoped_count += waiter->hint_scope == HINT_SCOPE_NONE;
    waiter->hint_scope = HINT_SCOPE_ANYTHING;
    waiting->hinted = true;
    return false;
}

static bool node_helps(struct pr_queue *queue, struct waiter *waiter, struct news news)
{
    const struct pr_request_size *request_size = waiter->size;

    if (request_size && news.changed && waiter->hint == HINT_NONE)
        doubt_never(queue, waiter);
    if (!request_size || !request_size->fit)
        return false;
    if (waiter->hint != HINT_COUNTED)
        return news.changed ? pr_queue_fits_any_pod(queue, waiter->entry, news.node)
                            : has_hint(waiter, news) && follows_hint(queue, waiter, news.node);
    /* All the room of a node that has changed may be new to the request. */
    int64_t gained = news.changed ? request_size->fit : request_size->gained;

    if (gained <= 0 || !pr_queue_fits_any_pod(queue, waiter->entry, news.node))
        return false;
    waiter->missing -= gained;
    return waiter->missing <= 0 || (news.changed && pr_queue_may_reword(queue, waiter->entry));
}

static void look_at_node(struct pr_queue *queue, pr_node_id node)
{
    struct pr_unschedulable *waiting = queue->waiting;
    struct news news = {
        .node = node,
        .changed = pr_bitmap_has(&waiting->changed, node),
        .rose = pr_size_index_note(waiting->size_index, queue->cluster, node),
    };

    if (!news.changed && !pr_bitmap_has(&waiting->freed, node))
        return;
    if (!pr_size_index_weigh(waiting->size_index) && !news.changed && !waiting->uncounted)
        return;
    for (size_t i = waiting->count; i-- > 0;)
        if (node_helps(queue, &waiting->waiters[i], news))
            pr_queue_requeue(queue, waiting->waiters[i].entry);
}

static bool objects_hint(const struct pr_queue *queue, const struct waiter *waiter)
{
    const struct pr_unschedulable *waiting = queue->waiting;
    bool named = waiter->templates & waiting->templates;

    if (waiting->requeue_all || waiter->requeue_on & waiting->changed_kinds)
        return true;
    if (waiting->kept_room_changed && waiter->entry->held_back)
        return true;
    if (!named && !waiting->supply_changed)
        return false;
    struct pr_queued_request request = pr_queue_describe(queue, waiter->entry);

    for (size_t i = 0; i < request.set_count; i++)
        for (size_t k = 0; named && k < waiting->name_count; k++)
            if (request.sets[i].template_name == waiting->names[k])
                return true;
    /* One that has a booking is requeued when its own upcoming nodes change. */
    return waiting->supply_changed && !request.has_booking;
}

static void requeue_for_objects(struct pr_queue *queue)
{
    struct pr_unschedulable *waiting = queue->waiting;

    for (size_t i = waiting->count; i-- > 0;) {
        struct pr_queue_entry *entry = waiting->waiters[i].entry;

        if (!objects_hint(queue, &waiting->waiters[i]))
            continue;
        pr_queue_requeue(queue, entry);
        queue->owner.requeued(entry->work.owner, waiting->name_count || waiting->requeue_all);
    }
}

static bool is_hinted(const struct pr_queue *queue, const struct waiter *waiter)
{
    if (waiter->hint_scope != HINT_SCOPE_RELATED)
        return waiter->hint_scope == HINT_SCOPE_ANYTHING;
    struct pr_queued_request request = pr_queue_describe(queue, waiter->entry);

    for (size_t i = 0; i < request.set_count; i++)
        if (pr_changed_pods_concern(&queue->waiting->changed_pods, queue->cluster,
                                    request.pod_infos[i]))
            return true;
    return false;
}

static void run_round(struct pr_queue *queue)
{
    struct pr_unschedulable *waiting = queue->waiting;
    size_t before = waiting->count;

    for (size_t i = waiting->count; i-- > 0;)
        if (is_hinted(queue, &waiting->waiters[i]))
            pr_queue_requeue(queue, waiting->waiters[i].entry);
    pr_millis tries = (pr_millis)(before - waiting->count);

    pr_changed_pods_clear(&waiting->changed_pods);
    waiting->hinted = false;
    waiting->next_round = queue->owner.now->steady + (pr_millis)(before / WAITERS_PER_MILLISECOND) +
                          (tries ? SHORTEST_ROUND + TIME_PER_TRY * tries : 0);
}

pr_millis pr_queue_run_hints(struct pr_queue *queue)
{
    struct pr_unschedulable *waiting = queue->waiting;

    PR_BITMAP_EACH (node, &waiting->touched)
        look_at_node(queue, node);
    if (waiting->hinted && queue->owner.now->steady >= waiting->next_round)
        run_round(queue);
    if (waiting->name_count || waiting->requeue_all || waiting->changed_kinds ||
        waiting->supply_changed || waiting->kept_room_changed)
        requeue_for_objects(queue);
    forget_changes(waiting);
    pr_millis due = pr_starvation_run(queue);

    return waiting->hinted ? PR_MIN(due, waiting->next_round) : due;
}
