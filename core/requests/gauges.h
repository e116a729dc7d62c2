/* The metrics that describe the own requests and their bookings as they stand. */
#ifndef PR_REQUESTS_GAUGES_H
#define PR_REQUESTS_GAUGES_H

#include "requests/requests.h"

void pr_requests_set_gauges(const struct pr_requests *requests, pr_millis now); /* wall */

#endif
