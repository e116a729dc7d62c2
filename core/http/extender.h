/* The scheduler extender: /scheduler/filter, /scheduler/preempt and /scheduler/bind. */
#ifndef PR_HTTP_EXTENDER_H
#define PR_HTTP_EXTENDER_H

#include "engine/engine.h"
#include "http/server.h"
#include "kube/client.h"

struct pr_extender;

/* Listens at once. Start it before the engine is given pods, and stop it before the engine and the
 * client are destroyed, once the event loop has ended. */
struct pr_extender *pr_extender_start(struct pr_client *client, struct pr_engine *engine,
                                      const struct pr_http_settings *settings,
                                      struct pr_error *err);
void pr_extender_stop(struct pr_extender *extender); /* and frees it; may be NULL */

/* Call it after every iteration of the event loop, and at the steady time that it returns. */
pr_millis pr_extender_run(struct pr_extender *extender);

/* Whether a bind is under way. NULL is not busy. */
bool pr_extender_is_busy(const struct pr_extender *extender);

#endif
