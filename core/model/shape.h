/* A pod that is yet to be placed, as admission will make it: its footprint and its rules. */
#ifndef PR_MODEL_SHAPE_H
#define PR_MODEL_SHAPE_H

#include "model/cluster.h"
#include "model/footprint.h"

struct pr_shape {
    const struct pr_footprint *footprint;
};

enum pr_shape_result {
    PR_SHAPE_OK,
    PR_SHAPE_MISSING,  /* no such template, or no such RuntimeClass or PriorityClass yet */
    PR_SHAPE_INVALID,  /* no pod could be made from it */
    PR_SHAPE_UNJUDGED, /* it uses a feature whose rules are not known here; err names it */
};

/* On success *shape is the caller's. A shape does not point into the cluster. */
enum pr_shape_result pr_shape_of_template(const struct pr_cluster *cluster,
                                          const char *namespace_name, const char *name,
                                          struct pr_shape **shape, struct pr_error *err);

/* The same for any object with a pod's `metadata` and `spec`. */
enum pr_shape_result pr_shape_of_spec(const struct pr_cluster *cluster, const char *namespace_name,
                                      const json_t *pod, struct pr_shape **shape,
                                      struct pr_error *err);

/* Stands in for a template that is gone: it selects every node and tolerates every taint. */
struct pr_shape *pr_shape_of_footprint(const struct pr_footprint *footprint);

void pr_shape_destroy(struct pr_shape *shape); /* may be NULL */

#endif
