/* What `plan` has found out about the requests in its files, and those of the cluster. */
#ifndef PR_CLI_PLAN_VERDICTS_H
#define PR_CLI_PLAN_VERDICTS_H

#include "cli/report.h"

/* Start from { 0 }. */
struct pr_plan {
    struct pr_snapshot snapshot;
    pr_millis duration;       /* of --for */
    struct pr_plan_row *rows; /* in the order of the input */
    json_t *transitions;      /* empty without --for */
    json_t *purchases;        /* or NULL */
    pr_millis end;
    bool has_asked;     /* the files have a request */
    bool shows_cluster; /* nodes are added or drained, so the cluster's requests are shown too */
};

/* Makes its snapshot fill the plan. A timeline keeps every transition. */
void pr_plan_observe(struct pr_plan *plan, bool timeline);
void pr_plan_free(struct pr_plan *plan);

/* Brings in what only the engine knows. Call it whenever the simulation has run. */
void pr_plan_update(struct pr_plan *plan);

/* From now on, only requests that are still undecided change. */
void pr_plan_freeze(struct pr_plan *plan);

/* Of the requests of the files, or of the cluster's if the files have none. */
struct pr_plan_counts {
    size_t all, pending, undecided;
    size_t granted; /* whether or not the booking has ended */
};

struct pr_plan_counts pr_plan_count(const struct pr_plan *plan);

/* What -o json prints: a new reference. */
json_t *pr_plan_report(const struct pr_plan *plan);

#endif
