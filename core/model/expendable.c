/* Pods below the priority cutoff. They are occupants like any other, and are listed once more
 * with their priority, so that a cluster without them pays nothing. */
#include "model/pod_info.h"
#include "model/private.h"

void pr_cluster_set_expendable_cutoff(struct pr_cluster *cluster, int32_t priority)
{
    cluster->expendable_cutoff = priority;
}

int32_t pr_pod_info_preempts_below(const struct pr_cluster *cluster,
                                   const struct pr_pod_info *pod_info)
{
    return pod_info->never_preempts ? PR_PREEMPTS_NONE
                                    : PR_MIN(pod_info->priority, cluster->expendable_cutoff);
}

int64_t pr_node_free(const struct pr_cluster *cluster, pr_node_id id, const char *resource,
                     int32_t preempts_below)
{
    const struct pr_node *node = &cluster->nodes[id];
    struct pr_room room = pr_node_room(cluster, id, resource);

    /* A saturated sum cannot be subtracted from. */
    for (size_t i = 0; i < node->expendable_count && room.used != INT64_MAX; i++) {
        const struct pr_footprint *pod = node->expendables[i].footprint;

        if (node->expendables[i].priority < preempts_below)
            room.used -= pr_amount_of(pod->requests, pod->request_count, resource);
    }
    return pr_amount_free(room.allocatable, room.used, room.held);
}
