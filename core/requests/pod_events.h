/* What a pod's events mean for requests: it may be a consumer, a nominee, or charged to a quota. */
#ifndef PR_REQUESTS_POD_EVENTS_H
#define PR_REQUESTS_POD_EVENTS_H

#include "requests/requests.h"

/* Each comes after the cluster has seen the same event. */
void pr_requests_put_pod(struct pr_requests *requests, const json_t *pod);
void pr_requests_remove_pod(struct pr_requests *requests, const json_t *pod);
void pr_requests_sweep_pods(struct pr_requests *requests, uint64_t listed_before);

/* After a restore of etcd, pods that are gone may never have been bound. Their places are free
 * only where the restored record says so. */
void pr_requests_forget_gone_pods(struct pr_requests *requests);

#endif
