/* One object cut out of a list or a watch stream, and how to read it. Pure. */
#ifndef PR_KUBE_FRAME_H
#define PR_KUBE_FRAME_H

#include <jansson.h>

#include "base/error.h"
#include "kube/span.h"
#include "model/kind.h"

enum pr_frame_type {
    PR_FRAME_PUT, /* an item of a list, ADDED or MODIFIED */
    PR_FRAME_DELETED,
    PR_FRAME_BOOKMARK,
    PR_FRAME_ERROR,
};

struct pr_frame {
    enum pr_frame_type type;
    bool protobuf;
    struct pr_span object; /* a bare message; only an ERROR keeps its envelope */
};

/* A new reference, without metadata.managedFields; or NULL. `kind` matters for protobuf only. */
json_t *pr_frame_decode(const struct pr_frame *frame, enum pr_kind kind, struct pr_error *err);

/* These work even on an object that cannot be decoded. The second is a new object that has only
 * metadata: name, namespace and uid. */
struct pr_span pr_frame_version(const struct pr_frame *frame);
json_t *pr_frame_identity(const struct pr_frame *frame);

/* Reads a Status in either encoding, or else plain text. Returns its code, or 0. */
int pr_status_read(struct pr_span body, struct pr_error *message);

#endif
