/* A request that gets no booking now: what its status says, and what brings it back. */
#ifndef PR_ENGINE_WAITING_H
#define PR_ENGINE_WAITING_H

#include "engine/decide.h"
#include "requests/holding.h"

/* A request that waits is decided again after this long, whatever the queueing hints say. */
#define PR_LONGEST_RETRY (10 * PR_MINUTE)

/* Loads its pod infos. Returns false if it has been failed, or made to wait, instead. */
bool pr_can_be_judged(struct pr_engine *engine, struct pr_request *request);

/* Whether its class needs new nodes while none can be judged or bought. If so, it waits. */
bool pr_awaits_scale_up(struct pr_engine *engine, struct pr_request *request,
                        const struct pr_decision *decision);

/* A refused request waits for room, unless its parameters make the refusal final. */
void pr_refuse(struct pr_engine *engine, struct pr_request *request,
               const struct pr_decision *decision);

/* The method of holding rejects the grant, or has timed out. The request gives up its room. */
void pr_deny_permit(struct pr_engine *engine, struct pr_request *request,
                    const struct pr_permit *permit);

/* Final, unless the request can be edited. */
void pr_fail_request(struct pr_engine *engine, struct pr_request *request, const char *reason,
                     const char *message);

#endif
