/* Nodes that a shape's node name, selectors and tolerations cannot tell apart are kin, and one of
 * them answers for all. Most clusters have thousands of nodes, but a handful of such families. */
#ifndef PR_FIT_KIN_H
#define PR_FIT_KIN_H

#include "model/internal.h"
#include "model/shape.h"

/* Remembers the answers to one question about those rules. */
struct pr_kin {
    const struct pr_cluster *cluster;
    const struct pr_shape *shape;
    uint32_t *family_of; /* by node id; NULL while each node stands alone */
    uint8_t *answers;    /* by family; 0 until asked */
    size_t asked;
};

struct pr_kin pr_kin_start(const struct pr_cluster *cluster, const struct pr_shape *shape);
void pr_kin_free(struct pr_kin *kin);

/* 0 if neither the node nor any of its kin has been asked. */
static inline uint8_t pr_kin_recall(const struct pr_kin *kin, pr_node_id node)
{
    return kin->answers[kin->family_of ? kin->family_of[node] : node];
}

/* `answer` is not 0, and is returned. */
uint8_t pr_kin_remember(struct pr_kin *kin, pr_node_id node, uint8_t answer);

#endif
