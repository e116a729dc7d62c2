/* Keeps a granted booking up to date: its pods, its room and its end. */
#ifndef PR_ENGINE_SYNC_GRANTED_H
#define PR_ENGINE_SYNC_GRANTED_H

#include "engine/engine.h"
#include "requests/request.h"

struct pr_end {
    enum pr_ending ending;
    const char *reason, *message;
};

/* Counts a grant that has no readable record, by placing its pods in this instance's ledger.
 * Returns false while the search for that goes on; its result requeues the request. */
bool pr_place_locally(struct pr_engine *engine, struct pr_request *request);

/* Returns why the booking is over, or NULL while it goes on. */
const struct pr_end *pr_sync_granted(struct pr_engine *engine, struct pr_request *request);

#endif
