/* Keeps a granted booking up to date: its pods, its room and its end. */
#ifndef PR_ENGINE_SYNC_GRANTED_H
#define PR_ENGINE_SYNC_GRANTED_H

#include "engine/engine.h"
#include "requests/request.h"

/* Counts a grant that has no readable record, by placing its pods in this instance's ledger. */
void pr_place_locally(struct pr_engine *engine, struct pr_request *request);
void pr_sync_granted(struct pr_engine *engine, struct pr_request *request);

#endif
