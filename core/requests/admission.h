/* A request's pods as admission will leave them: by a dry run where that could change the verdict,
 * else by what objects show. */
#ifndef PR_REQUESTS_ADMISSION_H
#define PR_REQUESTS_ADMISSION_H

#include "requests/requests.h"

/* The pod info of one pod set of a ProvisioningRequest. After PR_POD_INFO_PENDING the request is
 * requeued when the answer comes. */
enum pr_pod_info_result pr_admitted_pod_info(const struct pr_requests *requests,
                                             struct pr_request *request, size_t set,
                                             struct pr_pod_info **pod_info, struct pr_error *err);

/* Whether the server has no quota for one more pod of the set, and in which words. The pod info is
 * then what objects show, and quotas.c gives the verdict. */
bool pr_admission_over_quota(const struct pr_requests *requests, const struct pr_request *request,
                             size_t set, struct pr_error *why);

/* The steady time at which a failed dry run of the request may be tried again, or PR_NEVER. */
pr_millis pr_admission_retry_at(const struct pr_requests *requests,
                                const struct pr_request *request);

/* Starts the dry runs of the request at the head of the queue, and of those just behind it. Returns
 * until when it blocks the queue, so that younger ones do not take its room meanwhile; or 0. */
pr_millis pr_admission_blocks_until(const struct pr_requests *requests,
                                    const struct pr_request *request);

#endif
