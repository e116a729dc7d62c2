/* How a reconcile searches without holding up the loop:
 *
 *     job.background = pr_searches_begin(engine, request);
 *     found = pr_fit_place(...);
 *     if (pr_searches_end(job.background))
 *         return;     the request is requeued when the result is there
 */
#ifndef PR_ENGINE_SEARCHES_H
#define PR_ENGINE_SEARCHES_H

#include "engine/engine.h"
#include "requests/request.h"

/* NULL where every search runs to its end at once, as in `plan`. The calls that take it accept
 * that. */
struct pr_background *pr_searches_begin(struct pr_engine *engine, const struct pr_request *request);

/* Returns whether the search was deferred. If not, its results are dropped. */
bool pr_searches_end(struct pr_background *background);

/* What one turn may spend on a search. */
struct pr_budget pr_searches_budget(const struct pr_engine *engine);

/* Defers the search, which the request must have begun, to a later turn. */
void pr_searches_defer(struct pr_engine *engine, const struct pr_request *request);

/* For a grant whose room is not in the ledger yet: until its search ends, no request that asks for
 * room is decided, since it might be given that room. */
void pr_searches_block_queue(struct pr_background *background);
/* Ends such a search of the request, if it has one. */
void pr_searches_unblock_queue(struct pr_engine *engine, const struct pr_request *request);

/* The steady time until which that keeps the head of the queue waiting, or 0. */
pr_millis pr_searches_block_until(const struct pr_engine *engine, const struct pr_request *head);

/* The steady time at which to repeat a refusal, because the cluster changed while it was worked
 * out; else PR_NEVER. */
pr_millis pr_searches_retry_at(struct pr_background *background, unsigned refusals);

/* Ends the searches that nobody needs, and requeues those that may start. Returns when to call it
 * again. */
pr_millis pr_searches_run(struct pr_engine *engine);
void pr_searches_free(struct pr_engine *engine);

#endif
