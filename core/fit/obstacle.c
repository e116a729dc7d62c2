#include "fit/obstacle.h"

#include <string.h>

#include "fit/fit.h"

#define CONDITION_PREFIX "node.kubernetes.io/"

bool pr_shape_selects(const struct pr_shape *shape, const struct pr_node *node)
{
    if (shape->node_selector.count && !pr_selector_matches(&shape->node_selector, node->labels))
        return false;
    return !shape->node_affinity ||
           pr_node_selector_matches(shape->node_affinity, node->name, node->labels);
}

const struct pr_taint *pr_untolerated_taint(const struct pr_shape *shape,
                                            const struct pr_node *node, enum pr_taint_scope scope)
{
    size_t count = node->taint_count - (scope == PR_TAINTS_WRITTEN && node->cordon_implied);

    for (size_t i = 0; i < count; i++) {
        const struct pr_taint *taint = &node->taints[i];

        if (taint->effect == PR_EFFECT_PREFER_NO_SCHEDULE ||
            pr_tolerates(shape->tolerations, shape->toleration_count, taint))
            continue;
        if (scope != PR_TAINTS_LASTING || !pr_starts_with(taint->key, CONDITION_PREFIX))
            return taint;
    }
    return NULL;
}

struct pr_block pr_node_block(const struct pr_shape *shape, const struct pr_node *node,
                              enum pr_taint_scope scope)
{
    const struct pr_taint *taint;

    if (shape->node_name && shape->node_name != node->name)
        return (struct pr_block){ PR_OBSTACLE_NODE_NAME, NULL };
    if (!pr_shape_selects(shape, node))
        return (struct pr_block){ PR_OBSTACLE_SELECTOR, NULL };
    if (shape->node_features & ~node->features)
        return (struct pr_block){ PR_OBSTACLE_FEATURE, NULL };
    taint = pr_untolerated_taint(shape, node, scope);
    if (!taint)
        return PR_NO_BLOCK;
    if (node->unschedulable && strcmp(taint->key, CONDITION_PREFIX "unschedulable") == 0)
        return (struct pr_block){ PR_OBSTACLE_CORDON, NULL };
    return (struct pr_block){ PR_OBSTACLE_TAINT, taint->key };
}

static bool admits(const struct pr_cluster *cluster, const struct pr_shape *shape, pr_node_id node,
                   enum pr_taint_scope scope)
{
    return node < cluster->node_limit && cluster->nodes[node].state != PR_NODE_ABSENT &&
           !pr_node_block(shape, &cluster->nodes[node], scope).obstacle;
}

bool pr_fit_node_admits(const struct pr_cluster *cluster, const struct pr_shape *shape,
                        pr_node_id node)
{
    return admits(cluster, shape, node, PR_TAINTS_LASTING);
}

int64_t pr_fit_most_on_node(const struct pr_cluster *cluster, const struct pr_shape *shape,
                            pr_node_id node)
{
    int64_t most = node < cluster->node_limit ? INT64_MAX : 0;
    int32_t preempts_below = pr_shape_preempts_below(cluster, shape);

    for (size_t i = 0; most && i < shape->footprint->request_count; i++) {
        const struct pr_amount *request = &shape->footprint->requests[i];
        int64_t left = pr_node_free(cluster, node, request->resource, preempts_below);

        most = PR_MIN(most, left / request->value);
    }
    return most && admits(cluster, shape, node, PR_TAINTS_ALL) ? most : 0;
}
