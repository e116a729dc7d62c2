/* Node equivalence classes: nodes that a pod's node name, selectors and tolerations cannot tell
 * apart share one cached answer. Most clusters have thousands of nodes, but a handful of classes.
 */
#ifndef PR_FIT_NODE_CLASSES_H
#define PR_FIT_NODE_CLASSES_H

#include "model/internal.h"
#include "model/pod_info.h"

/* Remembers the answers to one question about those rules. */
struct pr_node_classes {
    const struct pr_cluster *cluster;
    const struct pr_pod_info *pod_info;
    uint32_t *node_class_of; /* by node id; NULL while each node is its own class */
    uint8_t *answers;        /* by class; 0 until asked */
    size_t asked;
};

struct pr_node_classes pr_node_classes_start(const struct pr_cluster *cluster,
                                             const struct pr_pod_info *pod_info);
void pr_node_classes_free(struct pr_node_classes *node_classes);

/* 0 if neither the node nor any of its class has been asked. */
static inline uint8_t pr_node_classes_recall(const struct pr_node_classes *node_classes,
                                             pr_node_id node)
{
    return node_classes
        ->answers[node_classes->node_class_of ? node_classes->node_class_of[node] : node];
}

/* `answer` is not 0, and is returned. */
uint8_t pr_node_classes_remember(struct pr_node_classes *node_classes, pr_node_id node,
                                 uint8_t answer);

#endif
