/* The parts of `explain`, each in the file named. */
#ifndef PR_CLI_EXPLAIN_EXPLAIN_H
#define PR_CLI_EXPLAIN_EXPLAIN_H

#include "cli/explain/owners.h"
#include "cli/report.h"
#include "cli/room.h"

/* find.c: the one of `requests` that the operand means, or NULL. */
const struct pr_request_summary *pr_find_request(const struct pr_snapshot *snapshot,
                                                 const struct pr_arguments *arguments,
                                                 const struct pr_owners *owners,
                                                 const struct pr_request_summary *requests,
                                                 size_t count, struct pr_error *err);

/* explanation.c: a new report of why its pods fit or do not, worked out afresh. */
json_t *pr_explain_request(const struct pr_snapshot *snapshot, const struct pr_owners *owners,
                           const struct pr_request_summary *request);

/* pods_in_the_way.c: a new array of the owners whose pods use what the job lacks, the largest
 * first. `placement` is the job's best. `request` is its "NAMESPACE/NAME", whose own pods are left
 * out. */
json_t *pr_report_pods_in_the_way(struct pr_cluster *cluster, const struct pr_owners *owners,
                                  const char *request, const struct pr_job *job,
                                  const struct pr_placement *placement);

#endif
