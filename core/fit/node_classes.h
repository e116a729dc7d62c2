/* Node equivalence classes: nodes that a pod's node name, selectors and tolerations cannot tell
 * apart share one cached answer. Most clusters have thousands of nodes, but a handful of classes.
 */
#ifndef PR_FIT_NODE_CLASSES_H
#define PR_FIT_NODE_CLASSES_H

#include "fit/status.h"

enum {
    PR_NODE_CLASSES_ADMITS = 1
};

struct pr_node_classes {
    const struct pr_cluster *cluster;
    const struct pr_pod_info *pod_info;
    uint32_t *node_class_of; /* by node id; NULL while each node is its own class */
    uint8_t *answers; /* by class: 0 until asked, then PR_NODE_CLASSES_ADMITS plus the reason */
    size_t asked;
    size_t effort; /* of an answer that is not cached, for the budget */
};

struct pr_node_classes pr_node_classes_start(const struct pr_cluster *cluster,
                                             const struct pr_pod_info *pod_info);
void pr_node_classes_free(struct pr_node_classes *node_classes);
void pr_node_classes_ask(struct pr_node_classes *node_classes, pr_node_id node);

static inline uint8_t *pr_node_classes_answer(const struct pr_node_classes *node_classes,
                                              pr_node_id node)
{
    return &node_classes
                ->answers[node_classes->node_class_of ? node_classes->node_class_of[node] : node];
}

/* The reason that pr_node_status() gives. */
static inline enum pr_reason pr_node_classes_reason(struct pr_node_classes *node_classes,
                                                    pr_node_id node)
{
    if (!*pr_node_classes_answer(node_classes, node))
        pr_node_classes_ask(node_classes, node);
    return (enum pr_reason)(*pr_node_classes_answer(node_classes, node) - PR_NODE_CLASSES_ADMITS);
}

#endif
