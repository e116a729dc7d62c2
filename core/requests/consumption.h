/* Which places a booking's pods take, and when that is stored. Until it is, every instance counts a
 * place as taken only while a pod runs on it, so waiting frees no room early. */
#ifndef PR_REQUESTS_CONSUMPTION_H
#define PR_REQUESTS_CONSUMPTION_H

#include "requests/consumers.h"

/* Lets the request's pods take places: only those that they are running on, or `anywhere`. Returns
 * whether a pod is left that could take one in the second way. */
bool pr_consume_places(const struct pr_requests *requests, const struct pr_request *request,
                       struct pr_record *record, bool anywhere);

/* The places that are left once every bound pod has taken one, wherever it runs. */
int64_t pr_places_unclaimed(const struct pr_requests *requests, const struct pr_request *request);

/* Counts one pod that is new, or else has ended, at a cost that does not grow with
 * the booking. Returns false if the request's holds must be worked out afresh instead. */
bool pr_consume_one(struct pr_requests *requests, struct pr_request *request,
                    struct pr_consumer *consumer, bool is_new);

/* The hold that such a pod would take over on the node, or NULL. Borrowed from the ledger. */
const struct pr_hold *pr_hold_for_pod(const struct pr_requests *requests,
                                      const struct pr_request *request,
                                      const struct pr_footprint *pod, pr_node_id node);

/* Whether `record` differs from the stored one only by pods that can wait for a later write. If
 * so, the request is reconciled when that is due. */
bool pr_consumption_can_wait(struct pr_requests *requests, struct pr_request *request,
                             const struct pr_record *record);

/* Has the booking store its pods now, because somebody waits for the room that this frees. */
void pr_consumption_hurry(struct pr_requests *requests, struct pr_request *request);

#endif
