/* requests/unlisted_groups.h, for callers that have the engine. */
#ifndef PR_ENGINE_UNLISTED_H
#define PR_ENGINE_UNLISTED_H

#include "engine/observer.h"
#include "requests/unlisted_groups.h"

#define pr_withhold_unmatched_nodes(engine) pr_withhold_new_nodes(pr_requests_of(engine))
#define pr_is_withheld_for_another(engine, node, request)                                          \
    pr_is_withheld_for_other(pr_requests_of(engine), node, request)

#endif
