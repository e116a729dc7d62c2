#include "requests/queueing.h"

#include "requests/consumers.h"

static struct pr_queued_request describe(void *context, const void *queued)
{
    const struct pr_requests *requests = context;
    const struct pr_request *request = queued;
    pr_millis starves_in = request->class ? pr_class_settings(request->class)->starvation_time : 0;

    return (struct pr_queued_request){
        .sets = request->spec.sets,
        .pod_infos = request->pod_infos,
        .set_count = request->spec.set_count,
        .asks_for_room = pr_asks_for_room(request),
        .is_new = request->stored.state.stage == PR_STAGE_NEW,
        .is_due = request->undecided || request->retry_at <= requests->now->steady,
        .is_overdue = starves_in && request->created + starves_in <= requests->now->wall,
        .has_booking = request->effective != NULL,
    };
}

static int32_t priority(void *requests, const void *request)
{
    return pr_request_priority(requests, request);
}

static void requeued(void *queued, bool reread)
{
    struct pr_request *request = queued;

    pr_mark_undecided(request);
    if (reread)
        pr_request_drop_pod_infos(request);
}

static void retry_queued_by(void *requests, void *request, pr_millis steady)
{
    pr_retry_by(requests, request, steady);
}

struct pr_queue *pr_queueing_create(struct pr_requests *requests)
{
    return pr_queue_create(requests->cluster,
                           &(struct pr_queue_owner){ requests, requests->now, describe, priority,
                                                     requeued, retry_queued_by });
}

void pr_enqueue(struct pr_requests *requests, struct pr_request *request)
{
    pr_queue_push(requests->queue, &request->queued);
}

void pr_requeue(struct pr_requests *requests, struct pr_request *request)
{
    pr_queue_requeue(requests->queue, &request->queued);
}

void pr_recheck(struct pr_requests *requests, struct pr_request *request)
{
    pr_mark_for_recheck(request);
    pr_requeue(requests, request);
}

void pr_reconcile_by(struct pr_requests *requests, struct pr_request *request, pr_millis steady)
{
    pr_queue_push_by(requests->queue, &request->queued, steady);
}

void pr_retry_by(struct pr_requests *requests, struct pr_request *request, pr_millis steady)
{
    request->retry_at = PR_MIN(request->retry_at, PR_MAX(steady, requests->now->steady + 1));
    pr_reconcile_by(requests, request, request->retry_at);
}

bool pr_has_come(struct pr_requests *requests, struct pr_request *request, pr_millis steady)
{
    if (steady <= requests->now->steady)
        return true;
    pr_reconcile_by(requests, request, steady);
    return false;
}

static void rank(struct pr_requests *requests, struct pr_request *request)
{
    if (request && pr_request_priority(requests, request) != request->queued.priority)
        pr_requeue(requests, request);
}

void pr_reorder_for_object(struct pr_requests *requests, enum pr_kind kind,
                           const char *namespace_name, const char *name)
{
    if (name && requests->caches[kind].listing)
        return;
    if (name && kind == PR_KIND_WORKLOAD)
        rank(requests, pr_request_of_workload(requests, namespace_name, name));
    else if (kind == PR_KIND_PRIORITY_CLASS ||
             (!name && (kind == PR_KIND_WORKLOAD || kind == PR_KIND_POD_TEMPLATE)))
        for (struct pr_request *request = requests->by_uid; request; request = request->hh.next)
            rank(requests, request);
}
