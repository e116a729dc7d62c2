/* Fills a snapshot from a cluster, which is only read. */
#ifndef PR_CLI_CLUSTER_H
#define PR_CLI_CLUSTER_H

#include "cli/snapshot.h"

int pr_snapshot_read_cluster(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                             struct pr_error *err);

#endif
