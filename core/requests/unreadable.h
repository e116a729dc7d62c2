/* Which requests a kind that cannot be read holds up. Its row in model/kind.c says who needs it. */
#ifndef PR_REQUESTS_UNREADABLE_H
#define PR_REQUESTS_UNREADABLE_H

#include "requests/requests.h"

/* An unreadable kind that the request's pods use, or that new nodes need; else PR_KIND_COUNT. */
enum pr_kind pr_unreadable_for_pods(const struct pr_requests *requests, struct pr_request *request);
enum pr_kind pr_unreadable_for_scale_up(const struct pr_requests *requests);

/* What a request that waits for the kind says. The caller frees it. */
char *pr_unreadable_message(const struct pr_requests *requests, enum pr_kind kind);

/* Loads its pod infos without what needs an unreadable kind, cannot be judged or is past a limit:
 * enough to count a grant by, but not to make one. Returns whether it could. */
bool pr_load_reduced_pod_infos(const struct pr_requests *requests, struct pr_request *request);

#endif
