/* What Kueue's topology annotations on a pod template ask for its pod set. A level is the key of a
 * node label, and a domain the nodes that share its value. */
#ifndef PR_MODEL_TOPOLOGY_REQUEST_H
#define PR_MODEL_TOPOLOGY_REQUEST_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"
#include "model/pool.h"
#include "model/storage.h"

#define PR_PODSET_PREFIX "kueue.x-k8s.io/podset-"

enum {
    PR_MAX_SLICE_LAYERS = 3
};

/* Kueue's Topology object. */
struct pr_kueue_topology {
    struct pr_object meta;
    const char *const *levels; /* interned; the widest first */
    size_t level_count;
};

/* Each run of `size` pods goes into one domain. A set's last run may be shorter. */
struct pr_slice_layer {
    const char *level;
    int64_t size;
};

/* Strings are interned. With no level and no slices, the set is unconstrained. */
struct pr_topology_request {
    const char *required;                              /* a level, or NULL */
    const char *preferred;                             /* likewise; never both */
    const char *group;                                 /* or NULL; its sets share the domain */
    struct pr_slice_layer slices[PR_MAX_SLICE_LAYERS]; /* the widest first */
    size_t slice_count;
    const char *slice_annotation; /* the key that gave them */
};

bool pr_is_label_key(const char *text);

/* *request is the pool's, or NULL if no annotation asks for anything. Fails on one that is
 * malformed or unknown, and names it. */
int pr_topology_request_read(const json_t *annotations, struct pr_pool *pool,
                             const struct pr_topology_request **request, struct pr_error *err);

/* One pod set of a request. */
struct pr_topology_set {
    const char *template_name;
    const struct pr_topology_request *request; /* or NULL */
    int64_t count;
};

/* Fails if the annotations contradict the sets' counts or each other. */
int pr_topology_check_sets(const struct pr_topology_set *sets, size_t count, struct pr_error *err);

#endif
