#ifndef PR_HOLDS_SCALE_DOWN_H
#define PR_HOLDS_SCALE_DOWN_H

#include "engine/engine.h"

/* Has the engine annotate its booked nodes against scale-down, for as long as it lives. */
void pr_scale_down_protect(struct pr_engine *engine);

/* A new merge patch that takes provreq's annotations off a node. */
json_t *pr_scale_down_release_patch(const struct pr_node_facts *facts);

#endif
