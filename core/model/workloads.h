/* What is kept of Kueue's Workloads. */
#ifndef PR_MODEL_WORKLOADS_H
#define PR_MODEL_WORKLOADS_H

#include "model/cluster.h"
#include "model/storage.h"

#define PR_WORKLOAD_ANNOTATION "kueue.x-k8s.io/workload"

struct pr_workload {
    struct pr_object meta;
    uint64_t uid;       /* its pr_stable_hash() */
    uint64_t preemptor; /* likewise, of the Workload that it was pre-empted for; or 0 */
    pr_millis preempted_at;
    pr_millis run_time; /* what is left of its maximum execution time at admission, or PR_NEVER */
    pr_millis ends;     /* when Kueue will stop it; PR_NEVER unless it is admitted with a limit */
    int32_t priority;
    bool picks_nodes; /* Kueue does, in a second pass after the admission checks */
    bool pending;     /* active, and neither admitted nor finished */
};

/* Borrowed until the cluster changes. NULL if there is none, also for a NULL name. */
const struct pr_workload *pr_cluster_workload(const struct pr_cluster *cluster,
                                              const char *namespace_name, const char *name);
const struct pr_workload *pr_cluster_workload_at(const struct pr_cluster *cluster, size_t index);

#endif
