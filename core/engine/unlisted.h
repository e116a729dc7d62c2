/* The time before the provider has first listed its groups, which may be long. Only they tell which
 * node has come for which order, so bookings that wait for nodes are left as they are, and every
 * node that may be theirs is withheld. All other work goes on. */
#ifndef PR_ENGINE_UNLISTED_H
#define PR_ENGINE_UNLISTED_H

#include "engine/engine.h"
#include "requests/request.h"

/* The first list need not change anything that such a booking would be requeued for. */
#define PR_GROUPS_POLL (2 * PR_SECOND)

/* Whether the request's stored booking cannot be judged without the groups. */
bool pr_awaits_groups(const struct pr_engine *engine, const struct pr_request *request);

/* Withholds the nodes that are newer than such a request, and tells whether there is one. */
bool pr_withhold_unmatched_nodes(struct pr_engine *engine);

/* Whether the node is withheld so for any request but this one, which may be NULL. */
bool pr_is_withheld_for_another(const struct pr_engine *engine, pr_node_id node,
                                const struct pr_request *request);

#endif
