#include "fit/status.h"

#include <string.h>

#include "fit/fit.h"

#define CONDITION_PREFIX "node.kubernetes.io/"

bool pr_pod_info_selects(const struct pr_pod_info *pod_info, const struct pr_node *node)
{
    if (pod_info->node_selector.count &&
        !pr_selector_matches(&pod_info->node_selector, node->labels))
        return false;
    return !pod_info->node_affinity ||
           pr_node_selector_matches(pod_info->node_affinity, node->name, node->labels);
}

const struct pr_taint *pr_untolerated_taint(const struct pr_pod_info *pod_info,
                                            const struct pr_node *node, enum pr_taint_scope scope)
{
    size_t count = node->taint_count - (scope == PR_TAINTS_WRITTEN && node->cordon_implied);

    for (size_t i = 0; i < count; i++) {
        const struct pr_taint *taint = &node->taints[i];

        if (taint->effect == PR_EFFECT_PREFER_NO_SCHEDULE ||
            pr_pod_tolerates(pod_info->tolerations, pod_info->toleration_count, taint))
            continue;
        if (scope != PR_TAINTS_LASTING || !pr_starts_with(taint->key, CONDITION_PREFIX))
            return taint;
    }
    return NULL;
}

struct pr_status pr_node_status(const struct pr_pod_info *pod_info, const struct pr_node *node,
                                enum pr_taint_scope scope)
{
    const struct pr_taint *taint;

    if (pod_info->node_name && pod_info->node_name != node->name)
        return (struct pr_status){ .reason = PR_CAUSE_NODE_NAME };
    if (!pr_pod_info_selects(pod_info, node))
        return (struct pr_status){ .reason = PR_CAUSE_SELECTOR };
    if (pod_info->node_features & ~node->features)
        return (struct pr_status){ .reason = PR_CAUSE_FEATURE };
    taint = pr_untolerated_taint(pod_info, node, scope);
    if (!taint)
        return PR_STATUS_OK;
    if (node->unschedulable && strcmp(taint->key, CONDITION_PREFIX "unschedulable") == 0)
        return (struct pr_status){ .reason = PR_CAUSE_CORDON };
    return (struct pr_status){ PR_CAUSE_TAINT, .subject = taint->key };
}

static bool admits(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                   pr_node_id node, enum pr_taint_scope scope)
{
    return node < cluster->node_limit && cluster->nodes[node].state != PR_NODE_ABSENT &&
           !pr_node_status(pod_info, &cluster->nodes[node], scope).reason;
}

bool pr_fit_node_admits(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        pr_node_id node)
{
    return admits(cluster, pod_info, node, PR_TAINTS_LASTING);
}

int64_t pr_fit_most_when_empty(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                               pr_node_id node)
{
    int64_t most = INT64_MAX;

    for (size_t i = 0; most && i < pod_info->footprint->request_count; i++) {
        const struct pr_amount *request = &pod_info->footprint->requests[i];
        struct pr_room room = pr_node_room(cluster, node, request->resource);

        most = PR_MIN(most, pr_less(room.allocatable, room.daemons) / request->value);
    }
    return most && pr_fit_node_admits(cluster, pod_info, node) ? most : 0;
}

bool pr_fit_could_hold(const struct pr_cluster *cluster, const struct pr_job *job)
{
    for (size_t set = 0; set < job->set_count; set++) {
        int64_t missing = job->sets[set].count;

        for (uint32_t node = pr_bitmap_next(job->candidates, 0);
             missing > 0 && node != PR_BITMAP_END; node = pr_bitmap_next(job->candidates, node + 1))
            missing -= pr_fit_most_when_empty(cluster, job->sets[set].pod_info, node);
        if (missing > 0)
            return false;
    }
    return true;
}

int64_t pr_fit_most_on_node(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                            pr_node_id node)
{
    int64_t most = node < cluster->node_limit ? INT64_MAX : 0;
    int32_t preempts_below = pr_pod_info_preempts_below(cluster, pod_info);

    for (size_t i = 0; most && i < pod_info->footprint->request_count; i++) {
        const struct pr_amount *request = &pod_info->footprint->requests[i];
        int64_t left = pr_node_free(cluster, node, request->resource, preempts_below);

        most = PR_MIN(most, left / request->value);
    }
    return most && admits(cluster, pod_info, node, PR_TAINTS_ALL) ? most : 0;
}
