/* Keeps a namespace's bookings within its ResourceQuotas. A place is charged as the pod that will
 * take it, until that pod exists and the quota's own usage counts it. */
#ifndef PR_REQUESTS_QUOTAS_H
#define PR_REQUESTS_QUOTAS_H

#include "requests/requests.h"

/* Sets call->quota if the request may not have all its pods, and then requeues the request when
 * that may have changed. What call->record has booked or ordered stays its own. */
void pr_quotas_limit(struct pr_requests *requests, struct pr_request *request,
                     struct pr_call *call);

/* Whether the record's places are within the quotas, beside the bookings that do not yield. */
bool pr_quotas_admit(struct pr_requests *requests, struct pr_request *request,
                     const struct pr_record *record,
                     bool (*yields)(const struct pr_request *other, const struct pr_request *));

/* One of the namespace's quotas has changed, or one of its bookings has shrunk. */
void pr_quotas_note_change(struct pr_requests *requests, const char *namespace_name);

#endif
