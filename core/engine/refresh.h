/* What the loop does between requests, so that each is judged on all that is known. The times that
 * these return are steady ones, at which to call again. */
#ifndef PR_ENGINE_REFRESH_H
#define PR_ENGINE_REFRESH_H

#include "engine/engine.h"
#include "requests/request.h"

/* Reads the clock and the lease, and requeues what the classes have asked for. */
void pr_begin_run(struct pr_engine *engine);
/* The little that is done while the caches are not current. */
pr_millis pr_await_caches(struct pr_engine *engine, pr_millis again);
/* Brings the ledger, the upcoming nodes and the queue up to date. `may_write` allows resizes. */
pr_millis pr_refresh(struct pr_engine *engine, bool may_write);
/* Gives the long searches and the methods of holding their turn. */
pr_millis pr_end_run(struct pr_engine *engine, pr_millis again);
void pr_recheck_all(struct pr_engine *engine);
/* The clock that bounds the work of a run. It stands still where no answer may depend on time. */
int64_t pr_work_micros(const struct pr_engine *engine);

/* Head-of-line blocking, so that later requests do not take the room of one that awaits a write, a
 * search or a dry run. 0 if the head can be reconciled now. */
pr_millis pr_head_blocks_until(struct pr_engine *engine, const struct pr_request *head);

#endif
