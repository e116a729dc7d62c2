/* Requests in the scheduling queue. */
#ifndef PR_REQUESTS_QUEUEING_H
#define PR_REQUESTS_QUEUEING_H

#include "requests/order.h"

struct pr_queue *pr_queueing_create(struct pr_requests *requests);

/* Each asks for a reconcile: the second with a new decision, the third also to verify its room. */
void pr_enqueue(struct pr_requests *requests, struct pr_request *request);
void pr_requeue(struct pr_requests *requests, struct pr_request *request);
void pr_recheck(struct pr_requests *requests, struct pr_request *request);
/* The first two, at a later time. */
void pr_reconcile_by(struct pr_requests *requests, struct pr_request *request, pr_millis steady);
void pr_retry_by(struct pr_requests *requests, struct pr_request *request, pr_millis steady);
/* Whether the time has come; if not, the request is reconciled then. */
bool pr_has_come(struct pr_requests *requests, struct pr_request *request, pr_millis steady);

/* Requeues those whose priority the object changes; with a NULL name, a new list of that kind. */
void pr_reorder_for_object(struct pr_requests *requests, enum pr_kind kind,
                           const char *namespace_name, const char *name);

#endif
