/* The work heap and the timers. */
#include <stdlib.h>

#include "base/alloc.h"
#include "queue/internal.h"

static bool starved_precedes(const struct pr_heap_entry *a, const struct pr_heap_entry *b)
{
    return pr_queue_precedes(a->owner, b->owner);
}

static bool work_precedes(const struct pr_heap_entry *a, const struct pr_heap_entry *b)
{
    return pr_queue_precedes(pr_queue_entry_of(a), pr_queue_entry_of(b));
}

struct pr_queue *pr_queue_create(struct pr_cluster *cluster, const struct pr_queue_owner *owner)
{
    struct pr_queue *queue = pr_alloc(sizeof *queue);

    queue->owner = *owner;
    queue->cluster = cluster;
    queue->work.breaks_tie = work_precedes;
    queue->starved.breaks_tie = starved_precedes;
    queue->credit_from = -PR_MAX_CREDIT;
    return queue;
}

void pr_queue_destroy(struct pr_queue *queue)
{
    pr_changes_clear(&queue->changes);
    pr_bitmap_free(&queue->changes.touched);
    pr_bitmap_free(&queue->changes.freed);
    pr_bitmap_free(&queue->changes.updated);
    free(queue->changes.names);
    pr_changed_pods_free(&queue->changed_pods);
    pr_size_index_free(&queue->size_index);
    free(queue->gained_at);
    free(queue->waiters);
    pr_bitmap_free(&queue->starving.kept.nodes);
    free(queue->starved.entries);
    free(queue->work.entries);
    free(queue->timers.entries);
    free(queue);
}

void pr_queue_admit(struct pr_queue *queue, struct pr_queue_entry *entry, void *request,
                    pr_millis created)
{
    *entry = (struct pr_queue_entry){ .work = { .owner = request },
                                      .timer = { .owner = entry },
                                      .starved = { .owner = entry },
                                      .created = created,
                                      .arrival = ++queue->sequence };
}

void pr_queue_forget(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    pr_queue_stop_waiting(queue, entry);
    pr_queue_unprotect(queue, entry);
    pr_queue_pop(queue, entry);
}

void pr_queue_push(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    struct pr_queued_request request = pr_queue_describe(queue, entry);
    enum pr_band band = request.is_new ? PR_BAND_FRONT : PR_BAND_RETRY;
    int32_t priority = queue->owner.priority(queue->owner.context, entry->work.owner);

    if (priority != entry->priority)
        pr_queue_unprotect(queue, entry);
    entry->priority = priority;
    if (!request.asks_for_room)
        band = PR_BAND_UPKEEP;
    queue->may_have_retries |= band == PR_BAND_RETRY && request.is_due;
    pr_heap_put(&queue->work, &entry->work, band);
}

void pr_queue_requeue(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    pr_queue_stop_waiting(queue, entry);
    queue->owner.requeued(entry->work.owner, false);
    pr_queue_push(queue, entry);
}

void pr_queue_push_by(struct pr_queue *queue, struct pr_queue_entry *entry, pr_millis steady)
{
    if (steady != PR_NEVER && (!entry->timer.position || steady < entry->timer.key))
        pr_heap_put(&queue->timers, &entry->timer, steady);
}

void pr_queue_pop(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    pr_heap_remove(&queue->work, &entry->work);
    pr_heap_remove(&queue->timers, &entry->timer);
}

size_t pr_queue_length(const struct pr_queue *queue)
{
    return queue->work.count;
}

void *pr_queue_peek(const struct pr_queue *queue, size_t index)
{
    return index < queue->work.count ? queue->work.entries[index]->owner : NULL;
}

pr_millis pr_queue_next_timer(const struct pr_queue *queue)
{
    return queue->timers.count ? queue->timers.entries[0]->key : PR_NEVER;
}

void pr_queue_fire_timers(struct pr_queue *queue)
{
    while (pr_queue_next_timer(queue) <= queue->owner.now->steady) {
        struct pr_queue_entry *entry = queue->timers.entries[0]->owner;

        pr_heap_remove(&queue->timers, &entry->timer);
        pr_queue_push(queue, entry);
    }
}
