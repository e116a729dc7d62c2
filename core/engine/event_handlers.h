/* A request is added, updated or deleted. What its watch shows is the truth about it. */
#ifndef PR_ENGINE_EVENT_HANDLERS_H
#define PR_ENGINE_EVENT_HANDLERS_H

#include "engine/engine.h"
#include "requests/request.h"

int pr_request_put(struct pr_engine *engine, enum pr_kind kind, const json_t *object,
                   struct pr_error *err);
void pr_request_remove(struct pr_engine *engine, struct pr_request *request);
void pr_request_destroy(struct pr_engine *engine, struct pr_request *request);

#endif
