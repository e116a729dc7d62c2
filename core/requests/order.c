#include "requests/order.h"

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
        return (struct pr_template_terms){ request->spec.priority_class, PR_NEVER };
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
    return request->class && request->stored.state.stage < PR_STAGE_GRANTED && !request->deleted &&
           !request->stored.state.record &&
           !(request->in_flight && request->in_flight->state.record);
}

struct pr_request **pr_waiting_requests(const struct pr_requests *requests,
                                        const struct pr_request *before, size_t *count)
{
    struct pr_request **waiting = NULL;

    *count = 0;
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next)
        if (pr_asks_for_room(request) &&
            (!before || pr_queue_precedes(&request->queued, &before->queued)))
            PR_APPEND(waiting, *count) = request;
    if (waiting)
        qsort(waiting, *count, sizeof(struct pr_request *), pr_compare_turns);
    return waiting;
}
