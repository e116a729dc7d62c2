/* Verifies that a booking's places still have room. */
#ifndef PR_ENGINE_VERIFY_H
#define PR_ENGINE_VERIFY_H

#include "engine/engine.h"
#include "requests/request.h"

typedef bool pr_yields(const struct pr_request *other, const struct pr_request *request);
/* Whether the record's places are there, if the bookings that yield to it are left out. False
 * also if device selectors are yet to be evaluated; the request's search is then deferred. */
/* Call it within a search: a "no" is void if that is then deferred. */
bool pr_room_holds(struct pr_engine *engine, struct pr_request *request,
                   const struct pr_record *record, pr_yields *yields);
/* Whether its places on one node are surely still there: far cheaper, for a wide booking. */
bool pr_room_holds_on(struct pr_engine *engine, struct pr_request *request, pr_node_id node);

#endif
