/* The JSON of the scheduler's filter call, and of its answer. Only the pod is parsed into a tree:
 * the nodes, which are thousands, are found in the text and copied from it. */
#ifndef PR_HTTP_FILTER_CALL_H
#define PR_HTTP_FILTER_CALL_H

#include <jansson.h>

#include "base/buffer.h"
#include "base/error.h"

/* Owns all that it points to. */
struct pr_filter_call {
    json_t *pod;
    const char **names;
    size_t count;

    char *body;
    char *name_bytes;
    struct pr_offered *offered; /* each node as it was written */
    bool whole_nodes;           /* `Nodes`, not `NodeNames` */
};

/* Clear the call also after a failure. */
int pr_filter_call_read(const char *body, size_t length, struct pr_filter_call *call,
                        struct pr_error *err);
void pr_filter_call_clear(struct pr_filter_call *call);

/* `why` is as pr_holds_filter() sets it. Returns how many nodes pass. */
size_t pr_filter_call_answer(const struct pr_filter_call *call, const char *const *why,
                             struct pr_buffer *out);

#endif
