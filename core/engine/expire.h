/* The end of a booking or of an attempt: the class's `expire`, the final status, and garbage
 * collection. */
#ifndef PR_ENGINE_EXPIRE_H
#define PR_ENGINE_EXPIRE_H

#include "engine/engine.h"
#include "requests/request.h"

/* Ends a booking or an attempt for good. */
void pr_finish(struct pr_engine *engine, struct pr_request *request, enum pr_ending ending,
               const char *reason, const char *message);
/* Tells the class. Returns whether it is done. */
bool pr_expire(struct pr_engine *engine, struct pr_request *request, enum pr_ending ending);
/* Calls `expire` again if it is owed and due. Returns whether the class has nothing left to undo.
 */
bool pr_settle_expiry(struct pr_engine *engine, struct pr_request *request);
/* Fails a request that has no grant by its deadline. Returns whether it did. */
bool pr_expire_at_deadline(struct pr_engine *engine, struct pr_request *request);

/* Frees a deleted request, once its class is done with it. */
void pr_finalize(struct pr_engine *engine, struct pr_request *request);
/* Deletes a request that ended long enough ago. */
void pr_gc(struct pr_engine *engine, struct pr_request *request);

#endif
