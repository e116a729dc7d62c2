/* The time before the provider has first listed its groups, which may be long. Only they tell which
 * node has come for which order, so bookings that wait for nodes are left as they are, and every
 * node that may be theirs is withheld. All other work goes on. */
#ifndef PR_REQUESTS_UNLISTED_GROUPS_H
#define PR_REQUESTS_UNLISTED_GROUPS_H

#include "requests/requests.h"

/* The first list need not change anything that such a booking would be requeued for. */
#define PR_GROUPS_POLL (2 * PR_SECOND)

/* Whether the request's stored booking cannot be judged without the groups. */
bool pr_awaits_groups(const struct pr_requests *requests, const struct pr_request *request);

/* Withholds the nodes that are newer than such a request, and tells whether there is one. */
bool pr_withhold_new_nodes(struct pr_requests *requests);

/* Whether the node is withheld so for any request but this one, which may be NULL. */
bool pr_is_withheld_for_other(const struct pr_requests *requests, pr_node_id node,
                              const struct pr_request *request);

#endif
