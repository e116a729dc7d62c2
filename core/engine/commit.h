/* Two-phase commit of a booking: it is stored as tentative, verified, then confirmed. So instances
 * never book the same room; docs/shards.md has the argument. */
#ifndef PR_ENGINE_COMMIT_H
#define PR_ENGINE_COMMIT_H

#include "engine/engine.h"
#include "requests/request.h"

/* A tentative booking may be confirmed for this long after it was sent. */
#define PR_CONFIRM_WINDOW (20 * PR_SECOND)
/* Room held while a class waits is stored for this long, and renewed at half time. */
#define PR_PENDING_HOLD (30 * PR_MINUTE)

/* Stores a state, first as a tentative booking if it takes room. Takes it over. */
void pr_commit(struct pr_engine *engine, struct pr_request *request, struct pr_state *state);
/* The second phase. Returns false if the room is lost, and the request needs a new decision. */
bool pr_confirm(struct pr_engine *engine, struct pr_request *request);
/* Retries the in-flight write, if that is due. */
void pr_send_again(struct pr_engine *engine, struct pr_request *request);
/* Whether a final "no" should wait a moment for other bookings to settle. */
bool pr_waits_to_settle(struct pr_engine *engine, struct pr_request *request);

#endif
