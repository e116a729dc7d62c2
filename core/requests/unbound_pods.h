/* Pods that exist but have no node yet, as far as a request may be for them. A ResourceQuota counts
 * them as used already, so their places must not count again. Some are nominees too. */
#ifndef PR_REQUESTS_UNBOUND_PODS_H
#define PR_REQUESTS_UNBOUND_PODS_H

#include "requests/requests.h"

/* Returns whether the pod now counts for a request that it did not count for. */
bool pr_unbound_pods_put(struct pr_requests *requests, const json_t *pod);
void pr_unbound_pods_remove(struct pr_requests *requests, const json_t *pod);
void pr_unbound_pods_sweep(struct pr_requests *requests, uint64_t listed_before);

/* Takes up to `most` of the request's pods that are no smaller than `booked`, and says how many.
 * With `gated`, pods that name no request and wait at a scheduling gate are its pods too.
 * Each pod is taken once, until the caller raises `quota_tally`. */
int64_t pr_unbound_pods_take(struct pr_requests *requests, const struct pr_request *request,
                             const struct pr_footprint *booked, bool gated, int64_t most);

#endif
