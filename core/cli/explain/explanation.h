/* Why a request's pods fit or do not, worked out afresh from the room as it is now. */
#ifndef PR_CLI_EXPLAIN_EXPLANATION_H
#define PR_CLI_EXPLAIN_EXPLANATION_H

#include "cli/explain/owners.h"
#include "cli/report.h"

/* The report of `explain`: a new reference. */
json_t *pr_explain_request(const struct pr_snapshot *snapshot, const struct pr_owners *owners,

                           const struct pr_request_summary *request);

#endif
