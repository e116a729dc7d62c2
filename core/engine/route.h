/* Which class a request goes to, and what a call of that class is lent. */
#ifndef PR_ENGINE_ROUTE_H
#define PR_ENGINE_ROUTE_H

#include "engine/engine.h"
#include "requests/job.h"

void pr_request_route(struct pr_engine *engine, struct pr_request *request);

struct pr_call pr_call_for(struct pr_engine *engine, struct pr_request *request,
                           const struct pr_task *task);
void pr_call_end(struct pr_call *call); /* frees its record and details too */

#endif
