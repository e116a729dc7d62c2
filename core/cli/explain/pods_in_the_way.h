/* The running pods that use what a job lacks, by their owners. */
#ifndef PR_CLI_EXPLAIN_PODS_IN_THE_WAY_H
#define PR_CLI_EXPLAIN_PODS_IN_THE_WAY_H

#include "cli/explain/owners.h"
#include "fit/fit.h"

/* A new array, those that use the most first. `placement` is the job's best. `request` is its
 * "NAMESPACE/NAME", whose own pods are left out. */
json_t *pr_report_pods_in_the_way(struct pr_cluster *cluster, const struct pr_owners *owners,
                                  const char *request, const struct pr_job *job,
                                  const struct pr_placement *placement);

#endif
