/* Each kind has its own watch. This tracks how current each cache is, and asks for new lists. */
#ifndef PR_ENGINE_CACHE_SYNC_H
#define PR_ENGINE_CACHE_SYNC_H

#include "engine/engine.h"
#include "requests/request.h"

/* Whether each kind of request but `except` shows all that was stored before that sequence. Those
 * that do not are listed again. */
bool pr_request_caches_are_fresh(struct pr_engine *engine, enum pr_kind except, uint64_t since);
/* Nothing is written until the pods that its stored record counts on have been seen. */
void pr_await_pods(struct pr_engine *engine, struct pr_request *request);
/* Whether the pods are certainly known as of that time or later. */
bool pr_pods_are_newer(const struct pr_engine *engine, pr_millis wall);
/* Whether the caches are good enough to act on; if not, lowers *again to when to ask again. */
bool pr_caches_allow_writes(struct pr_engine *engine, pr_millis *again);

#endif
