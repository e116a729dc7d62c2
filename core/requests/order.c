#include "requests/order.h"

#include <provreq/plugin.h>
#include <stdlib.h>

#include "model/admission.h"
#include "model/quantity.h"

const struct pr_workload *pr_request_workload(const struct pr_requests *requests,
                                              const struct pr_request *request)
{
    return pr_cluster_workload(requests->cluster, request->booking.namespace_name,
                               request->spec.workload);
}

static struct pr_template_terms terms_of(const struct pr_requests *requests,
                                         const struct pr_request *request, size_t set)
{
    if (pr_request_kind_of(request)->inline_template)
        return (struct pr_template_terms){ request->spec.priority_class, PR_NEVER, 0 };
    return pr_template_terms(requests->cluster, request->booking.namespace_name,
                             request->spec.sets[set].template_name);
}

int32_t pr_request_priority(const struct pr_requests *requests, const struct pr_request *request)
{
    const struct pr_workload *workload = pr_request_workload(requests, request);
    int32_t lowest = request->spec.set_count ? INT32_MAX : 0;

    if (workload)
        return workload->priority;
    for (size_t i = 0; i < request->spec.set_count; i++) {
        int32_t priority = 0;

        (void)pr_class_priority(requests->cluster, terms_of(requests, request, i).priority_class,
                                &priority);
        lowest = PR_MIN(lowest, priority);
    }
    return lowest;
}

pr_millis pr_request_run_time(const struct pr_requests *requests, const struct pr_request *request,
                              size_t set)
{
    const struct pr_workload *workload = pr_request_workload(requests, request);
    pr_millis deadline = terms_of(requests, request, set).deadline;

    return workload ? PR_MIN(deadline, workload->run_time) : deadline;
}

pr_millis pr_request_span(const struct pr_requests *requests, const struct pr_request *request,
                          pr_millis booking_time)
{
    pr_millis longest = 0;

    for (size_t i = 0; i < request->spec.set_count; i++) {
        pr_millis run_time = pr_request_run_time(requests, request, i);

        longest = PR_MAX(longest, run_time);
    }
    return pr_add_capped(longest, booking_time);
}

int pr_compare_turns(const void *left, const void *right)
{
    const struct pr_request *const *a = left, *const *b = right;

    return pr_queue_precedes(&(*b)->queued, &(*a)->queued) -
           pr_queue_precedes(&(*a)->queued, &(*b)->queued);
}

bool pr_asks_for_room(const struct pr_request *request)
{
    return request->class && pr_awaits_grant(request->stored.state.stage) && !request->deleted &&
           !request->stored.state.record &&
           !(request->in_flight && request->in_flight->state.record);
}

static struct provreq_waiting *list_ahead(const struct pr_call *call, size_t *count)
{
    const struct pr_requests *requests = call->queue.context;
    const struct pr_request *own = pr_request_find(requests, call->request.uid);
    struct pr_request **ahead = NULL;

    *count = 0;
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next)
        if (pr_asks_for_room(request) && pr_queue_precedes(&request->queued, &own->queued))
            PR_APPEND(ahead, *count) = request;
    if (ahead)
        qsort(ahead, *count, sizeof(struct pr_request *), pr_compare_turns);
    struct provreq_waiting *shown = pr_alloc_array(*count, sizeof *shown);

    for (size_t i = 0; ahead && i < *count; i++) {
        const struct pr_booking *booking = &ahead[i]->booking;

        shown[i] = (struct provreq_waiting){ booking->uid,      booking->namespace_name,
                                             booking->name,     booking->class_name,
                                             ahead[i]->created, ahead[i]->queued.priority };
    }
    free(ahead);
    return shown;
}

static int64_t amount_asked(const struct pr_call *call, const char *uid, const char *resource)
{
    const struct pr_request *request = pr_request_find(call->queue.context, uid);
    int64_t total = 0;

    for (size_t i = 0; request->pod_infos && i < request->spec.set_count; i++) {
        int64_t each = pr_footprint_request(request->pod_infos[i]->footprint, resource);

        total = pr_add_capped(total, pr_multiply_capped(each, request->spec.sets[i].count));
    }
    return total;
}

struct pr_call_queue pr_call_queue_of(struct pr_requests *requests)
{
    return (struct pr_call_queue){ requests, list_ahead, amount_asked };
}
