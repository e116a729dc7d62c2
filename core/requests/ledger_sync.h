/* What a request holds in the ledger, and has on order, derived from its states and its pods. */
#ifndef PR_REQUESTS_LEDGER_SYNC_H
#define PR_REQUESTS_LEDGER_SYNC_H

#include "requests/requests.h"

/* Others honour a tentative booking for this long: three times its confirm window. */
#define PR_TENTATIVE_LAPSE (60 * PR_SECOND)

/* Touching puts the update off until the next flush. */
void pr_ledger_sync_touch(struct pr_requests *requests, struct pr_request *request);
void pr_ledger_sync_update(struct pr_requests *requests, struct pr_request *request,
                           enum pr_verification verification);
void pr_ledger_sync_flush(struct pr_requests *requests);
/* Updates and rechecks the bookings whose upcoming nodes or orders have changed. */
void pr_ledger_sync_follow_supply(struct pr_requests *requests);

pr_millis pr_booking_time(const struct pr_request *request); /* of an own one */
/* The steady time at which its booking ends, and at which it stops counting even unended. */
pr_millis pr_booking_ends(const struct pr_requests *requests, struct pr_request *request);
pr_millis pr_booking_lapses(const struct pr_requests *requests, struct pr_request *request);

#endif
