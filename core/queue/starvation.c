/* Starvation protection, as in EASY backfilling: nodes are kept for one request, the first that has
 * waited too long. The others that have are in a heap, to take their turn. */
#include "queue/internal.h"

const struct pr_starving *pr_queue_starving(const struct pr_queue *queue)
{
    return queue->starving.entry ? &queue->starving : NULL;
}

const struct pr_starving *pr_queue_held_back_by(const struct pr_queue *queue,
                                                const struct pr_queue_entry *entry)
{
    const struct pr_starving *starving = &queue->starving;

    return starving->entry && pr_queue_precedes(starving->entry, entry) ? starving : NULL;
}

static bool has_all(const struct pr_bitmap *nodes, const struct pr_bitmap *others)
{
    PR_BITMAP_EACH (node, others)
        if (!pr_bitmap_has(nodes, node))
            return false;
    return true;
}

void pr_queue_protect(struct pr_queue *queue, struct pr_queue_entry *entry,
                      const struct pr_kept_nodes *kept)
{
    struct pr_starving *starving = &queue->starving;
    bool opens_window = kept->start != PR_NEVER && (starving->kept.start == PR_NEVER ||
                                                    kept->start > starving->kept.start + PR_MINUTE);

    if (starving->entry &&
        (starving->entry != entry || opens_window || !has_all(&kept->nodes, &starving->kept.nodes)))
        pr_queue_requeue_held_back(queue);
    if (starving->entry && starving->entry != entry)
        pr_heap_put(&queue->starved, &starving->entry->starved, 0);
    pr_heap_remove(&queue->starved, &entry->starved);
    starving->entry = entry;
    starving->kept.start = kept->start;
    pr_bitmap_copy(&starving->kept.nodes, &kept->nodes);
}

void pr_queue_unprotect(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    if (entry)
        pr_heap_remove(&queue->starved, &entry->starved);
    if (queue->successor == entry)
        queue->successor = NULL;
    if (!queue->starving.entry || (entry && queue->starving.entry != entry))
        return;
    queue->starving.entry = NULL;
    pr_queue_requeue_held_back(queue);
}

void pr_queue_defer_protection(struct pr_queue *queue, struct pr_queue_entry *entry,
                               pr_millis steady)
{
    if (queue->starving.entry != entry)
        pr_heap_put(&queue->starved, &entry->starved, 0);
    queue->successor_at = steady;
}
