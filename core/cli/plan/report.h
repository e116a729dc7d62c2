/* What `plan` has found out about the requests in its files, and those of the cluster. */
#ifndef PR_CLI_PLAN_REPORT_H
#define PR_CLI_PLAN_REPORT_H

#include "cli/report.h"

struct pr_plan_report;

/* A timeline keeps every transition. */
struct pr_plan_report *pr_plan_report_create(bool timeline);
void pr_plan_report_destroy(struct pr_plan_report *plan_report);

/* Options that make a snapshot fill the report. */
struct pr_snapshot_options pr_plan_report_options(struct pr_plan_report *plan_report);

/* Brings in what only the engine knows. Call it whenever the simulation has run. */
void pr_plan_report_update(struct pr_plan_report *plan_report, const struct pr_snapshot *snapshot);

/* From now on, only requests that are still undecided change. */
void pr_plan_report_freeze(struct pr_plan_report *plan_report, const struct pr_snapshot *snapshot);

/* Whether the input adds or drains nodes, so that the cluster's requests are shown too. */
bool pr_plan_report_shows_cluster(const struct pr_plan_report *plan_report);

/* These count the requests of the files, or the cluster's if the files have none. */
size_t pr_plan_report_size(const struct pr_plan_report *plan_report);
size_t pr_plan_report_count(const struct pr_plan_report *plan_report, enum pr_outcome_state state);
size_t pr_plan_report_granted(
    const struct pr_plan_report *plan_report); /* whether or not the booking has ended */

/* What -o json prints: a new reference. */
json_t *pr_plan_report_json(const struct pr_plan_report *plan_report,
                            const struct pr_snapshot *snapshot);

#endif
