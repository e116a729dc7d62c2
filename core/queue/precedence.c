/* A request with no verdict yet is decided before the retries, of which there may be thousands.
 * But it books no room until those that precede it, and could use that room, have been tried. */
#include <stdlib.h>

#include "base/alloc.h"
#include "queue/internal.h"

static void enter_front(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    if (entry->in_front_since <= entry->tried)
        entry->in_front_since = ++queue->sequence;
}

/* An earlier request that was refused while this one was queued has had its chance, except at room
 * that has come since. Without that rule, a stream of changes would starve the later one. */
static bool could_use(const struct pr_queue *queue, const struct pr_queue_entry *earlier,
                      const struct pr_queue_entry *entry, const struct pr_record *record)
{
    bool had_its_try = earlier->tried > entry->in_front_since;

    if (record->order_count && !had_its_try)
        return true;
    /* After a restart, the nodes to keep for it are not known until it has been tried. */
    if (!earlier->tried && !queue->starving.entry && !earlier->in_front_since &&
        pr_queue_describe(queue, earlier).is_overdue)
        return true;
    for (size_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            pr_node_id node =
                pr_cluster_find_node(queue->cluster, record->sets[set].places[i].node);
            bool gained = node < queue->gained_count && queue->gained_at[node] > earlier->tried;

            if (node != PR_NO_NODE && (!had_its_try || gained) &&
                pr_queue_fits_any_pod(queue, earlier, node))
                return true;
        }
    }
    return false;
}

bool pr_queue_gives_way(struct pr_queue *queue, struct pr_queue_entry *entry,
                        const struct pr_record *record)
{
    struct pr_queue_entry **ahead = NULL;
    size_t count = 0;

    if (!queue->may_have_retries || entry->work.key != PR_BAND_FRONT)
        return false;
    enter_front(queue, entry);
    queue->may_have_retries = false;
    for (size_t i = 0; i < queue->work.count; i++) {
        struct pr_queue_entry *other = pr_queue_entry_of(queue->work.entries[i]);

        if (other->work.key != PR_BAND_RETRY || !pr_queue_describe(queue, other).is_due)
            continue;
        if (pr_queue_precedes(other, entry) && could_use(queue, other, entry, record))
            PR_APPEND(ahead, count) = other;
        else
            queue->may_have_retries = true;
    }
    for (size_t i = 0; i < count; i++) {
        enter_front(queue, ahead[i]);
        pr_heap_put(&queue->work, &ahead[i]->work, PR_BAND_FRONT);
    }
    free(ahead);
    if (count) {
        queue->owner.requeued(entry->work.owner, false);
        pr_heap_put(&queue->work, &entry->work, PR_BAND_FRONT);
    }
    return count > 0;
}
