/* Requests in the scheduling queue. */
#ifndef PR_REQUESTS_QUEUEING_H
#define PR_REQUESTS_QUEUEING_H

#include "requests/requests.h"

struct pr_queue *pr_queueing_create(struct pr_requests *requests);
bool pr_asks_for_room(const struct pr_request *request);

void pr_enqueue(struct pr_requests *requests, struct pr_request *request);
void pr_requeue(struct pr_requests *requests, struct pr_request *request); /* for a new decision */
void pr_recheck(struct pr_requests *requests,
                struct pr_request *request); /* and to verify its room */
void pr_reconcile_by(struct pr_requests *requests, struct pr_request *request, pr_millis steady);
void pr_retry_by(struct pr_requests *requests, struct pr_request *request, pr_millis steady);
/* Whether the time has come; if not, the request is reconciled then. */
bool pr_has_come(struct pr_requests *requests, struct pr_request *request, pr_millis steady);

#endif
