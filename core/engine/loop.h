/* Where requests enter the core loop. pr_engine_run() takes them on from there. */
#ifndef PR_ENGINE_LOOP_H
#define PR_ENGINE_LOOP_H

#include "engine/engine.h"
#include "requests/request.h"

/* For each new version of a request's object. */
void pr_take_request(struct pr_engine *engine, struct pr_request *request, const json_t *object);

#endif
