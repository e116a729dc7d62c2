/* Which of the scheduler's pre-emptions would let the pod in without taking held room. */
#include <stdlib.h>

#include "holds/extender/internal.h"

static bool would_pass(struct pr_holds *holds, const struct pr_pending_pod *pending_pod,
                       const struct pr_preemption *candidate)
{
    const struct pr_cluster *cluster = holds->cluster;
    struct pr_node_filter node_filter =
        pr_node_filter_at(holds, pending_pod, pr_cluster_find_node(cluster, candidate->node));

    /* A victim that is not known here is not counted as using room either. */
    for (size_t i = 0; i < candidate->victim_count; i++) {
        const struct pr_footprint *victim = pr_cluster_find_pod(cluster, candidate->victims[i]);

        if (victim)
            PR_APPEND(node_filter.victims, node_filter.victim_count) = victim;
    }
    bool passes = pr_node_filter_passes(&node_filter);

    free(node_filter.victims);
    return passes;
}

int pr_holds_preempt(struct pr_holds *holds, const json_t *pod, struct pr_preemption *candidates,
                     size_t count, struct pr_error *err)
{
    struct pr_pending_pod *pending_pod = pr_pending_pod_create(holds, pod);
    int rc = pending_pod->exempt ? 0 : pr_holds_refresh(holds, err);

    for (size_t i = 0; i < count && rc == 0; i++)
        candidates[i].allowed =
            pending_pod->exempt || would_pass(holds, pending_pod, &candidates[i]);
    pr_pending_pod_destroy(pending_pod);
    return rc;
}
