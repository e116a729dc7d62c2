/* Room for DaemonSet pods that a real node does not run yet. */
#ifndef PR_MODEL_DAEMON_PODS_H
#define PR_MODEL_DAEMON_PODS_H

#include "model/cluster.h"

/* `templates` are those of the DaemonSets that want the node. Each one without a bound pod there
 * counts as a planned pod, in place of those from the last call. Returns how many do. The caller
 * keeps the node pinned until it has called with none. The observer is not told. */
size_t pr_cluster_expect_daemon_pods(struct pr_cluster *cluster, pr_node_id id,
                                     const struct pr_footprint *const *templates, size_t count);

#endif
