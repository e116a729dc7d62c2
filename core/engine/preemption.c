/* Which of the scheduler's pre-emptions would let the pod in without taking held room. */
#include <stdlib.h>

#include "engine/holds_internal.h"

static bool would_pass(struct pr_holds *holds, const struct pr_applicant *applicant,
                       const struct pr_preemption *candidate)
{
    const struct pr_cluster *cluster = holds->engine->cluster;
    struct pr_door door = { .holds = holds,
                            .applicant = applicant,
                            .node = pr_cluster_find_node(cluster, candidate->node),
                            .order = PR_LAST_IN_ORDER };

    /* A victim that is not known here is not counted as using room either. */
    for (size_t i = 0; i < candidate->victim_count; i++) {
        const struct pr_footprint *victim = pr_cluster_find_pod(cluster, candidate->victims[i]);

        if (victim)
            PR_APPEND(door.victims, door.victim_count) = victim;
    }
    bool passes = !pr_door_bars_stranger(&door) || pr_door_find_place(&door, NULL);

    free(door.victims);
    return passes;
}

int pr_holds_preempt(struct pr_holds *holds, const json_t *pod, struct pr_preemption *candidates,
                     size_t count, struct pr_error *err)
{
    struct pr_applicant *applicant = pr_applicant_create(holds, pod);
    int rc = applicant->exempt ? 0 : pr_holds_refresh(holds, err);

    for (size_t i = 0; i < count && rc == 0; i++)
        candidates[i].allowed = applicant->exempt || would_pass(holds, applicant, &candidates[i]);
    pr_applicant_destroy(applicant);
    return rc;
}
