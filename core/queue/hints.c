/* Queueing hints: which unschedulable requests the noted changes could help. */
#include "queue/internal.h"

/* Retries that are likely to fail draw on a token bucket, so that churn cannot crowd out new
 * requests. When it is empty they are batched into rounds. */
static const pr_millis TIME_PER_TRY = 5;
static const pr_millis SHORTEST_ROUND = 100;
enum {
    WAITERS_PER_MILLISECOND = 10 /* that a round may look at */
};

struct node_change {
    pr_node_id node;
    bool updated; /* in more than its pods */
    bool rose;    /* some free resource */
};

static bool has_hint(const struct pr_waiter *waiter, struct node_change change)
{
    const struct pr_request_size *request_size = waiter->size;

    if (waiter->hint != PR_HINT_ROOM)
        return waiter->hint == PR_HINT_ANY;
    if (!waiter->enough)
        return change.rose;
    return request_size->gained > 0 && request_size->fit - request_size->gained < waiter->enough;
}

static bool follows_hint(struct pr_queue *queue, struct pr_waiter *waiter, pr_node_id node)
{
    pr_millis paid_until = PR_MAX(queue->credit_from, queue->owner.now->steady - PR_MAX_CREDIT);
    bool has_credit = paid_until < queue->owner.now->steady;

    if ((!has_credit && waiter->hint_scope == PR_HINT_SCOPE_ANYTHING) ||
        !pr_queue_fits_any_pod(queue, waiter->entry, node))
        return false;
    if (has_credit) {
        queue->credit_from = paid_until + TIME_PER_TRY;
        return true;
    }
    queue->scoped_count += waiter->hint_scope == PR_HINT_SCOPE_NONE;
    waiter->hint_scope = PR_HINT_SCOPE_ANYTHING;
    queue->hinted = true;
    return false;
}

static bool node_helps(struct pr_queue *queue, struct pr_waiter *waiter, struct node_change change)
{
    const struct pr_request_size *request_size = waiter->size;

    /* A node that came or changed may have room for it once its pods leave, if not now. */
    if (request_size && change.updated && waiter->hint == PR_HINT_NONE)
        pr_waiter_may_fit(queue, waiter);
    if (!request_size || !request_size->fit)
        return false;
    if (waiter->hint != PR_HINT_COUNTED)
        return change.updated
                   ? pr_queue_fits_any_pod(queue, waiter->entry, change.node)
                   : has_hint(waiter, change) && follows_hint(queue, waiter, change.node);
    /* All the room of a node that has changed may be new to the request. */
    int64_t gained = change.updated ? request_size->fit : request_size->gained;

    if (gained <= 0 || !pr_queue_fits_any_pod(queue, waiter->entry, change.node))
        return false;
    waiter->missing -= gained;
    return waiter->missing <= 0 || (change.updated && pr_queue_may_reword(queue, waiter->entry));
}

static void look_at_node(struct pr_queue *queue, pr_node_id node)
{
    struct node_change change = {
        .node = node,
        .updated = pr_bitmap_has(&queue->changes.updated, node),
        .rose = pr_size_index_note(&queue->size_index, queue->cluster, node),
    };

    if (!change.updated && !pr_bitmap_has(&queue->changes.freed, node))
        return;
    if (!pr_size_index_weigh(&queue->size_index) && !change.updated && !queue->uncounted)
        return;
    for (size_t i = queue->waiter_count; i-- > 0;)
        if (node_helps(queue, &queue->waiters[i], change))
            pr_queue_requeue(queue, queue->waiters[i].entry);
}

static bool objects_hint(const struct pr_queue *queue, const struct pr_waiter *waiter)
{
    bool named = waiter->templates & queue->changes.templates;

    if (queue->changes.requeue_all || waiter->requeue_on & queue->changes.kinds)
        return true;
    if (queue->changes.kept_room && waiter->entry->held_back)
        return true;
    if (!named && !queue->changes.supply)
        return false;
    struct pr_queued_request request = pr_queue_describe(queue, waiter->entry);

    for (size_t i = 0; i < request.set_count; i++)
        for (size_t k = 0; named && k < queue->changes.name_count; k++)
            if (request.sets[i].template_name == queue->changes.names[k])
                return true;
    /* One that has a booking is requeued when its own upcoming nodes change. */
    return queue->changes.supply && !request.has_booking;
}

static void requeue_for_objects(struct pr_queue *queue)
{
    for (size_t i = queue->waiter_count; i-- > 0;) {
        struct pr_queue_entry *entry = queue->waiters[i].entry;

        if (!objects_hint(queue, &queue->waiters[i]))
            continue;
        pr_queue_requeue(queue, entry);
        queue->owner.requeued(entry->work.owner,
                              queue->changes.name_count || queue->changes.requeue_all);
    }
}

static bool is_hinted(const struct pr_queue *queue, const struct pr_waiter *waiter)
{
    const struct pr_changed_pods *pods = &queue->changed_pods;

    if (waiter->hint_scope != PR_HINT_SCOPE_RELATED || pods->unknown)
        return waiter->hint_scope != PR_HINT_SCOPE_NONE;
    struct pr_queued_request request = pr_queue_describe(queue, waiter->entry);

    for (size_t set = 0; set < request.set_count; set++)
        for (size_t i = 0; i < pods->count; i++)
            if (pr_fit_are_related(queue->cluster, request.pod_infos[set], pods->items[i]))
                return true;
    return false;
}

static void run_round(struct pr_queue *queue)
{
    size_t before = queue->waiter_count;

    for (size_t i = queue->waiter_count; i-- > 0;)
        if (is_hinted(queue, &queue->waiters[i]))
            pr_queue_requeue(queue, queue->waiters[i].entry);
    pr_millis tries = (pr_millis)(before - queue->waiter_count);

    pr_changed_pods_free(&queue->changed_pods);
    queue->hinted = false;
    queue->next_round = queue->owner.now->steady + (pr_millis)(before / WAITERS_PER_MILLISECOND) +
                        (tries ? SHORTEST_ROUND + TIME_PER_TRY * tries : 0);
}

/* Requeues the next starving request to be protected. Returns when to call it again. */
static pr_millis requeue_successor(struct pr_queue *queue)
{
    if (!queue->starved.count || (queue->successor && queue->successor->work.position))
        return PR_NEVER;
    struct pr_queue_entry *first = queue->starved.entries[0]->owner;

    if (pr_queue_held_back_by(queue, first))
        return PR_NEVER;
    if (queue->successor_at > queue->owner.now->steady)
        return queue->successor_at;
    pr_heap_remove(&queue->starved, &first->starved);
    pr_queue_requeue(queue, first);
    if (first->work.key == PR_BAND_RETRY) /* or new requests would slip in meanwhile */
        pr_heap_put(&queue->work, &first->work, PR_BAND_FRONT);
    queue->successor = first;
    return PR_NEVER;
}

pr_millis pr_queue_run_hints(struct pr_queue *queue)
{
    PR_BITMAP_EACH (node, &queue->changes.touched)
        look_at_node(queue, node);
    if (queue->hinted && queue->owner.now->steady >= queue->next_round)
        run_round(queue);
    if (queue->changes.name_count || queue->changes.requeue_all || queue->changes.kinds ||
        queue->changes.supply || queue->changes.kept_room)
        requeue_for_objects(queue);
    pr_changes_clear(&queue->changes);
    pr_millis due = requeue_successor(queue);

    return queue->hinted ? PR_MIN(due, queue->next_round) : due;
}
