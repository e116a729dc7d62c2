/* What decides a request's turn: its priority, and how long its pods will run. */
#ifndef PR_REQUESTS_ORDER_H
#define PR_REQUESTS_ORDER_H

#include "model/workloads.h"
#include "requests/requests.h"

/* The Workload that owns it, or NULL. */
const struct pr_workload *pr_request_workload(const struct pr_requests *requests,
                                              const struct pr_request *request);

/* That Workload's priority, else the lowest of its pods' PriorityClasses. A template's own
 * `priority` does not count: any author could set it, and no pod could be made with it. */
int32_t pr_request_priority(const struct pr_requests *requests, const struct pr_request *request);

/* How long a pod of the set may run, or PR_NEVER. */
pr_millis pr_request_run_time(const struct pr_requests *requests, const struct pr_request *request,
                              size_t set);

/* How long a grant may keep its room in use: its pods may start as late as the booking's end. */
pr_millis pr_request_span(const struct pr_requests *requests, const struct pr_request *request,
                          pr_millis booking_time);

/* Whether it is an own request that has no booking yet, stored or sent. */
bool pr_asks_for_room(const struct pr_request *request);

/* For qsort(), on an array of pointers to requests. */
int pr_compare_turns(const void *left, const void *right);

/* Shows a class the own requests that wait ahead of its call's. */
struct pr_call_queue pr_call_queue_of(struct pr_requests *requests);

#endif
