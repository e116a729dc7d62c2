/* Starvation protection: nodes are kept from later requests for the one that has waited too long.
 */
#include "queue/internal.h"

const struct pr_starving *pr_queue_held_back_by(const struct pr_queue *queue,
                                                const struct pr_queue_entry *entry)
{
    const struct pr_starving *starving = &queue->starving;

    return starving->entry && pr_queue_precedes(starving->entry, entry) ? starving : NULL;
}

bool pr_queue_protect(struct pr_queue *queue, const struct pr_queue_entry *entry,
                      const struct pr_job *job, bool may_grow)
{
    struct pr_bitmap usable = { 0 };
    bool fits = pr_fit_when_empty(queue->cluster, job, &usable);

    if (fits) {
        if (queue->starving.entry != entry)
            pr_queue_unprotect(queue, NULL);
        queue->starving.entry = entry;
        queue->starving.may_grow = may_grow;
        pr_bitmap_copy(&queue->starving.nodes, &usable);
    }
    pr_bitmap_free(&usable);
    return fits;
}

void pr_queue_unprotect(struct pr_queue *queue, const struct pr_queue_entry *entry)
{
    if (!queue->starving.entry || (entry && queue->starving.entry != entry))
        return;
    queue->starving.entry = NULL;
    pr_unschedulable_requeue_all(queue->waiting);
}
