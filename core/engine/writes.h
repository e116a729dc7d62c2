/* A request's one in-flight write: sending it, and what follows each kind of reply. */
#ifndef PR_ENGINE_WRITES_H
#define PR_ENGINE_WRITES_H

#include "engine/engine.h"
#include "requests/request.h"

/* Both fail, and drop the write, if its record is too large to store; never for a final state.
 * The first takes over a new write, and the second sends the present one again. */
int pr_send(struct pr_engine *engine, struct pr_request *request,
            struct pr_in_flight_write in_flight, struct pr_error *err);
int pr_transmit(struct pr_engine *engine, struct pr_request *request, struct pr_error *err);

/* Whether it must not be sent after its `valid_until`. */
bool pr_write_is_perishable(const struct pr_in_flight_write *in_flight);
/* Drops it, and decides the request anew after the pause. */
void pr_write_give_up(struct pr_engine *engine, struct pr_request *request, pr_millis pause);
/* On a standby: a write that cannot land any more must neither hold room nor keep
 * other instances waiting. */
void pr_withdraw_unsent(struct pr_engine *engine, struct pr_request *request);
void pr_in_flight_drop(struct pr_engine *engine, struct pr_request *request);

#endif
