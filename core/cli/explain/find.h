/* Which request the operand of `explain` means. */
#ifndef PR_CLI_EXPLAIN_FIND_H
#define PR_CLI_EXPLAIN_FIND_H

#include "cli/explain/owners.h"
#include "cli/report.h"

/* One of `requests`, or NULL. */
const struct pr_request_summary *pr_find_request(const struct pr_snapshot *snapshot,
                                                 const struct pr_arguments *arguments,
                                                 const struct pr_owners *owners,
                                                 const struct pr_request_summary *requests,
                                                 size_t count, struct pr_error *err);

#endif
