/* Which pods are a booking's own, and how it shrinks as they are bound. */
#ifndef PR_ENGINE_CONSUMERS_H
#define PR_ENGINE_CONSUMERS_H

#include "engine/internal.h"

static inline bool pr_consumer_is_running(const struct pr_consumer *consumer)
{
    return !consumer->gone && !consumer->finished;
}

/* consumers.c. Of the pod sets that Kueue merges, only the first names the request. The others
 * name the Workload that owns it, and so are its pods until the booking ends. */
void pr_consumer_set_follow_workload(struct pr_engine *engine, struct pr_request *request,
                                     const json_t *object);

/* The caller frees the key of the ProvisioningRequest that a pod is for, in either way; or NULL. */
char *pr_consumer_set_of_pod(const struct pr_engine *engine, const json_t *pod);

/* consumption.c. Counts one pod that is new, or else has ended, at a cost that does not grow with
 * the booking. Returns false if the request's holdings must be worked out afresh instead. */
bool pr_consume_one(struct pr_engine *engine, struct pr_request *request,
                    struct pr_consumer *consumer, bool is_new);

/* The hold that such a pod would take over on the node, or NULL. Borrowed from the ledger. */
const struct pr_hold *pr_hold_for_pod(const struct pr_engine *engine,
                                      const struct pr_request *request,
                                      const struct pr_footprint *pod, pr_node_id node);

/* Whether `record` differs from the stored one only by pods that can wait for a later write. If
 * so, the request gets a step when that is due. */
bool pr_consumption_can_wait(struct pr_engine *engine, struct pr_request *request,
                             const struct pr_record *record);

/* Has the booking store its pods now, because somebody waits for the room that this frees. */
void pr_consumption_hurry(struct pr_engine *engine, struct pr_request *request);

#endif
