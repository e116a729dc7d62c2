/* Which class a request goes to, and what a call of that class is lent. */
#ifndef PR_ENGINE_ROUTE_H
#define PR_ENGINE_ROUTE_H

#include "engine/engine.h"
#include "plugin/call.h"
#include "requests/job.h"
#include "requests/request.h"

/* The class name that its class matched and is told; NULL if it is somebody else's. */
const char *pr_request_routed_name(const struct pr_engine *engine,
                                   const struct pr_request *request);
void pr_request_route(struct pr_engine *engine, struct pr_request *request);

struct pr_call pr_call_for(struct pr_engine *engine, struct pr_request *request,
                           const struct pr_task *task);
void pr_call_end(struct pr_call *call); /* frees its record and details too */

#endif
