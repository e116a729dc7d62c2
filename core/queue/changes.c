/* Notes the cluster's changes, for the next run of the queueing hints. */
#include <stdlib.h>

#include "base/intern.h"
#include "queue/internal.h"

/* With more, comparing them with a request would cost as much as deciding it. */
enum {
    MAX_CHANGED_PODS = 4096
};

void pr_queue_requeue_held_back(struct pr_queue *queue)
{
    queue->changes.kept_room = true;
}

/* For changes that are not told apart. */
static void hint_all(struct pr_queue *queue)
{
    if (queue->scoped_count)
        queue->hinted = queue->changed_pods.unknown = true;
}

void pr_queue_note_node(struct pr_queue *queue, pr_node_id node, enum pr_node_change change)
{
    /* A nominated pod's room never shows as used, so no gain beside one can be counted. */
    bool countable = (change == PR_NODE_POD_LEFT || change == PR_NODE_DEVICE_FREED) &&
                     !pr_node_has_nominees(queue->cluster, node);

    pr_bitmap_set(&queue->changes.touched, node);
    if (change == PR_NODE_POD_CAME)
        return;
    pr_bitmap_set(countable ? &queue->changes.freed : &queue->changes.updated, node);
    while (queue->gained_count <= node)
        PR_APPEND(queue->gained_at, queue->gained_count) = 0;
    queue->gained_at[node] = ++queue->sequence;
    if (change == PR_NODE_CHANGED || change == PR_NODE_DEVICE_FREED)
        hint_all(queue);
}

void pr_queue_note_pod(struct pr_queue *queue, const struct pr_footprint *pod)
{
    struct pr_changed_pods *pods = &queue->changed_pods;

    if (!queue->scoped_count)
        return;
    queue->hinted = true;
    if (pods->unknown || pr_bitmap_has(&pods->ids, pod->id))
        return;
    pr_bitmap_set(&pods->ids, pod->id);
    PR_APPEND(pods->items, pods->count) = pr_footprint_ref(pod);
    pods->unknown = pods->count == MAX_CHANGED_PODS;
}

void pr_queue_note_object(struct pr_queue *queue, enum pr_kind kind, const char *name)
{
    enum pr_requeues requeues = pr_kind_info(kind)->requeues;

    if (!queue->waiter_count)
        return;
    if (requeues == PR_REQUEUES_BY_NAME) {
        queue->changes.templates |= pr_template_bit(name);
        PR_APPEND(queue->changes.names, queue->changes.name_count) = pr_intern(name);
        return;
    }
    queue->changes.requeue_all |= requeues == PR_REQUEUES_ALL;
    queue->changes.kinds |= requeues == PR_REQUEUES_BY_FILTER ? PR_KIND_BIT(kind) : 0;
    hint_all(queue);
}

void pr_queue_note_supply(struct pr_queue *queue)
{
    queue->changes.supply = true;
    hint_all(queue);
}

void pr_changes_clear(struct pr_changes *changes)
{
    while (changes->name_count)
        pr_unintern(changes->names[--changes->name_count]);
    changes->templates = 0;
    changes->kinds = 0;
    changes->requeue_all = changes->supply = changes->kept_room = false;
    pr_bitmap_clear_all(&changes->touched);
    pr_bitmap_clear_all(&changes->freed);
    pr_bitmap_clear_all(&changes->updated);
}

void pr_changed_pods_free(struct pr_changed_pods *pods)
{
    for (size_t i = 0; i < pods->count; i++)
        pr_footprint_unref(pods->items[i]);
    free((void *)pods->items);
    pr_bitmap_free(&pods->ids);
    *pods = (struct pr_changed_pods){ 0 };
}
