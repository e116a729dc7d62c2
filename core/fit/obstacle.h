/* What can keep a pod off a node, and the rules that look at the node alone. */
#ifndef PR_FIT_OBSTACLE_H
#define PR_FIT_OBSTACLE_H

#include "model/internal.h"
#include "model/quantity.h"
#include "model/shape.h"

/* In the order in which refusals list them. */
enum pr_obstacle {
    PR_OBSTACLE_NONE,
    PR_OBSTACLE_CLAIM,
    PR_OBSTACLE_RESOURCES,
    PR_OBSTACLE_PORT,
    PR_OBSTACLE_AFFINITY,
    PR_OBSTACLE_ANTI_AFFINITY,
    PR_OBSTACLE_REPELLED,
    PR_OBSTACLE_SPREAD,
    PR_OBSTACLE_DISK,
    PR_OBSTACLE_CLAIM_IN_USE,
    PR_OBSTACLE_ATTACH_LIMIT,
    PR_OBSTACLE_NO_DRIVER,
    PR_OBSTACLE_NO_VOLUME,
    PR_OBSTACLE_VOLUME_ELSEWHERE,
    PR_OBSTACLE_OTHER_VALUE,
    PR_OBSTACLE_NO_LABEL,
    PR_OBSTACLE_NODE_NAME,
    PR_OBSTACLE_SELECTOR,
    PR_OBSTACLE_FEATURE,
    PR_OBSTACLE_TAINT,
    PR_OBSTACLE_CORDON,
    PR_OBSTACLE_NOT_READY,
    PR_OBSTACLE_LEAVING,
    PR_OBSTACLE_NOT_OFFERED,
};

/* An obstacle with its interned subject, such as a taint's key or a claim's name, or NULL. */
struct pr_block {
    enum pr_obstacle obstacle;
    const char *subject;
};

#define PR_NO_BLOCK ((struct pr_block){ PR_OBSTACLE_NONE, NULL })

enum pr_taint_scope {
    PR_TAINTS_ALL,
    PR_TAINTS_WRITTEN, /* those that the Node object shows */
    PR_TAINTS_LASTING, /* not those by which Kubernetes marks a node's condition */
};

bool pr_shape_selects(const struct pr_shape *shape, const struct pr_node *node);

/* The first that keeps the shape off the node, or NULL. */
const struct pr_taint *pr_untolerated_taint(const struct pr_shape *shape,
                                            const struct pr_node *node, enum pr_taint_scope scope);

/* By name, labels, declared features and taints. */
struct pr_block pr_node_block(const struct pr_shape *shape, const struct pr_node *node,
                              enum pr_taint_scope scope);

#endif
