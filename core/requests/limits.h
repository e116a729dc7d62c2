/* The most that a request may ask. Reading it, and verifying and explaining a result, each happen
 * within one turn of the loop. */
#ifndef PR_REQUESTS_LIMITS_H
#define PR_REQUESTS_LIMITS_H

#include "requests/requests.h"

/* Fails if the templates are too large to be parsed together. */
int pr_check_template_sizes(const struct pr_requests *requests, const struct pr_request *request,
                            struct pr_error *err);

/* With its pod infos loaded: fails if they have too much of something, and says of what. */
int pr_check_limits(const struct pr_request *request, struct pr_error *err);

/* Drops from `spec` what its pod info has over one pod set's share of. Returns whether it did. */
bool pr_drop_excess(json_t *spec, const struct pr_pod_info *pod_info, size_t set_count);

/* Its pod affinity terms, anti-affinity terms and spread constraints; 0 without pod infos. */
size_t pr_request_rule_count(const struct pr_request *request);

#endif
