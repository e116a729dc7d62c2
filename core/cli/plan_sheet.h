/* What `plan` has found out about the requests in its files. */
#ifndef PR_CLI_PLAN_SHEET_H
#define PR_CLI_PLAN_SHEET_H

#include "cli/report.h"

struct pr_sheet;

/* A timeline keeps every transition. */
struct pr_sheet *pr_sheet_create(bool timeline);
void pr_sheet_destroy(struct pr_sheet *sheet);

/* Wishes that make a scene fill the sheet. */
struct pr_scene_wishes pr_sheet_wishes(struct pr_sheet *sheet);

/* Brings in what only the engine knows. Call it whenever the simulation has run. */
void pr_sheet_update(struct pr_sheet *sheet, const struct pr_scene *scene);

/* From now on, only requests that are still undecided change. */
void pr_sheet_freeze(struct pr_sheet *sheet, const struct pr_scene *scene);

size_t pr_sheet_size(const struct pr_sheet *sheet);
size_t pr_sheet_count(const struct pr_sheet *sheet, enum pr_state state);
size_t pr_sheet_granted(const struct pr_sheet *sheet); /* whether or not the booking has ended */

/* What -o json prints: a new reference. */
json_t *pr_sheet_report(const struct pr_sheet *sheet, const struct pr_scene *scene);

#endif
