/* A request is added, updated or deleted. What its watch shows is the truth about it. */
#ifndef PR_ENGINE_EVENT_HANDLERS_H
#define PR_ENGINE_EVENT_HANDLERS_H

#include "engine/engine.h"
#include "requests/request.h"

struct pr_request *pr_request_add(struct pr_engine *engine, enum pr_kind kind,
                                  const json_t *object);

/* For each new version, in this order. The first returns whether the spec is new or edited. */
bool pr_request_take_spec(struct pr_engine *engine, struct pr_request *request,
                          const json_t *object);
void pr_request_take_status(struct pr_engine *engine, struct pr_request *request,
                            const json_t *object);

void pr_request_remove(struct pr_engine *engine, struct pr_request *request);
void pr_request_destroy(struct pr_engine *engine, struct pr_request *request);

#endif
