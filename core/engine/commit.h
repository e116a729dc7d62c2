/* Two-phase commit of a booking, by which instances never book the same room. It is stored as
 * tentative, and everybody counts it. When it comes back on the writer's watch, the other kind of
 * request is listed afresh. The room is then verified against all bookings but the tentative ones
 * that came later on that watch, and the booking is confirmed.
 *
 * Of two tentative bookings that do not both fit, let B be stored after A:
 * - A precedes B on every watch of their kind, or is in a list made after B was stored. So B's
 *   writer counts A and does not confirm. A list shows no order, so both may back off.
 * - An unconfirmed A counts for 60 s from first sight. Its confirmation is sent within
 *   20 s or never, and the server gives up a write after 10 s.
 * - A confirmation with no clear answer may still land, so its room stays held. Past the window it
 *   is sent again as tentative, from the same resourceVersion, so at most one is stored.
 *
 * Pods have a watch of their own, so a booking could be seen to shrink before the pods that took
 * its room are seen. An instance therefore decides nothing until it has reached each record's
 * podVersion. docs/shards.md lists the assumptions. */
#ifndef PR_ENGINE_COMMIT_H
#define PR_ENGINE_COMMIT_H

#include "engine/engine.h"
#include "requests/request.h"

/* Stores a state, first as a tentative booking if it takes room. Takes it over. */
void pr_commit(struct pr_engine *engine, struct pr_request *request, struct pr_state *state);
/* The same for a request that goes on waiting, unless that is stored and its hold is not yet due
 * for renewal. */
void pr_commit_pending(struct pr_engine *engine, struct pr_request *request,
                       struct pr_state *state);
/* The stored state, with a copy of this record, which may be NULL. */
void pr_commit_record(struct pr_engine *engine, struct pr_request *request,
                      const struct pr_record *record);
/* The second phase. Returns false if the room is lost, and the request needs a new decision. */
bool pr_confirm(struct pr_engine *engine, struct pr_request *request);
/* Retries the in-flight write, if that is due. */
void pr_send_again(struct pr_engine *engine, struct pr_request *request);
/* Whether a final "no" should wait a moment for other bookings to settle. */
bool pr_waits_to_settle(struct pr_engine *engine, struct pr_request *request);

#endif
