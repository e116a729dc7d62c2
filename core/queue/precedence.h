/* A request with no verdict yet is decided before those that are tried again, of which there may
 * be thousands. But it takes no room until the older ones that could use it have had their try. */
#ifndef PR_QUEUE_PRECEDENCE_H
#define PR_QUEUE_PRECEDENCE_H

#include "engine/request.h"

/* Where a request that asks for room goes in the queue. */
int64_t pr_precedence_key(struct pr_engine *engine, const struct pr_request *request);

/* Whether the request must not book this record yet. If so, it is queued again, behind the older
 * requests that it gives way to. */
bool pr_gives_way(struct pr_engine *engine, struct pr_request *request,
                  const struct pr_record *record);

#endif
