/* The unschedulable requests: what each waits for, and how often its refusal is worded anew. */
#include <stdlib.h>

#include "base/alloc.h"
#include "fit/filters/filter.h"
#include "queue/internal.h"

/* A refusal's counts change with every node that joins. Each request's message is replaced at most
 * once in the first time, and all requests' at most once in the second, after a short burst. */
static const pr_millis REWORD_PAUSE = 10 * PR_SECOND;
static const pr_millis TIME_PER_REWORDING = 50;

static struct pr_request_size *least_request_size(struct pr_queue *queue,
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
    struct pr_request_size *request_size =
        pr_request_size_take(&queue->size_index, queue->cluster, amounts, count, preempts_below);
    free(amounts);
    return request_size;
}

static enum pr_hint hint_for(const struct pr_queued_request *request,
                             const struct pr_waiter *waiter, const struct pr_refusal *refusal)
{
    if (refusal && refusal->never)
        return PR_HINT_NONE;
    for (size_t i = 0; i < request->set_count; i++)
        if (waiter->requeue_on || request->pod_infos[i]->footprint->traits->port_count)
            return PR_HINT_ANY;
    return refusal && !refusal->relational && request->set_count == 1 ? PR_HINT_COUNTED
                                                                      : PR_HINT_ROOM;
}

static bool is_uncounted(enum pr_hint hint)
{
    return hint == PR_HINT_ROOM || hint == PR_HINT_ANY;
}

void pr_queue_wait(struct pr_queue *queue, struct pr_queue_entry *entry, enum pr_wait wait,
                   const struct pr_refusal *refusal)
{
    struct pr_queued_request request = pr_queue_describe(queue, entry);
    struct pr_waiter waiter = { .entry = entry };

    pr_queue_stop_waiting(queue, entry);
    entry->tried = ++queue->sequence;
    for (size_t i = 0; i < request.set_count; i++)
        waiter.templates |= pr_template_bit(request.sets[i].template_name);
    if (refusal)
        waiter.requeue_on = refusal->requeue_on;
    for (size_t i = 0; !refusal && request.pod_infos && i < request.set_count; i++)
        waiter.requeue_on |= pr_filters_requeue_on(queue->cluster, request.pod_infos[i]);
    if (wait == PR_WAIT_ANYTHING)
        waiter.hint_scope = PR_HINT_SCOPE_ANYTHING;
    else if (refusal && refusal->relational)
        waiter.hint_scope = PR_HINT_SCOPE_RELATED;
    if (wait == PR_WAIT_ROOM && request.pod_infos) {
        waiter.size = least_request_size(queue, &request);
        waiter.hint = hint_for(&request, &waiter, refusal);
        waiter.missing = refusal ? refusal->wanted - refusal->fit : 0;
        waiter.enough = request.set_count == 1 ? request.sets[0].count : 0;
    }
    PR_APPEND(queue->waiters, queue->waiter_count) = waiter;
    queue->scoped_count += waiter.hint_scope != PR_HINT_SCOPE_NONE;
    queue->uncounted += is_uncounted(waiter.hint);
    entry->waiter = queue->waiter_count;
}

void pr_waiter_may_fit(struct pr_queue *queue, struct pr_waiter *waiter)
{
    struct pr_queued_request request = pr_queue_describe(queue, waiter->entry);

    waiter->hint = hint_for(&request, waiter, &(struct pr_refusal){ 0 });
    waiter->missing = 0;
    queue->uncounted += is_uncounted(waiter->hint);
}

void pr_queue_stop_waiting(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    if (!entry->waiter)
        return;
    struct pr_waiter *waiter = &queue->waiters[entry->waiter - 1];
    queue->scoped_count -= waiter->hint_scope != PR_HINT_SCOPE_NONE;
    queue->uncounted -= is_uncounted(waiter->hint);
    pr_request_size_release(&queue->size_index, waiter->size);
    *waiter = queue->waiters[--queue->waiter_count];
    waiter->entry->waiter = entry->waiter;
    entry->waiter = 0;
}

bool pr_queue_may_reword(struct pr_queue *queue, struct pr_queue_entry *entry)
{
    if (!entry->reword_at) {
        queue->next_rewording =
            PR_MAX(queue->next_rewording, queue->owner.now->steady - PR_MAX_CREDIT) +
            TIME_PER_REWORDING;
        entry->reword_at =
            PR_MAX(queue->next_rewording, entry->reworded ? entry->reworded + REWORD_PAUSE : 1);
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

bool pr_queue_fits_any_pod(const struct pr_queue *queue, const struct pr_queue_entry *entry,
                           pr_node_id node)
{
    struct pr_queued_request request = pr_queue_describe(queue, entry);

    for (size_t i = 0; request.pod_infos && i < request.set_count; i++)
        if (pr_fit_most_on_node(queue->cluster, request.pod_infos[i], node) > 0)
            return true;
    return !request.pod_infos;
}
