/* Where a request's pods are already, for the sets whose topology annotations tie the rest to them.
 */
#ifndef PR_REQUESTS_BOUND_PODS_H
#define PR_REQUESTS_BOUND_PODS_H

#include "requests/job.h"

/* Whether the place of one of its pods limits the topology domains of the others. */
bool pr_request_requires_topology(const struct pr_request *request);

/* Gives the task's sets the record's consumers, and its places that are in their grace period. */
void pr_task_add_bound_pods(const struct pr_requests *requests, const struct pr_request *request,
                            const struct pr_record *record, struct pr_task *task);

#endif
