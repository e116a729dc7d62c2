/* Which requests a kind that cannot be read holds up. Its row in model/kind.c says who needs it. */
#ifndef PR_ENGINE_UNREADABLE_H
#define PR_ENGINE_UNREADABLE_H

#include "engine/request.h"

/* An unreadable kind that the request's pods use, or that new nodes need; else PR_KIND_COUNT. */
enum pr_kind pr_unreadable_for_pods(const struct pr_engine *engine, struct pr_request *request);
enum pr_kind pr_unreadable_for_scale_up(const struct pr_engine *engine);

/* What a request that waits for the kind says. The caller frees it. */
char *pr_unreadable_message(const struct pr_engine *engine, enum pr_kind kind);

#endif
