/* The Jobs, Deployments and the like of an input. Whether they become requests is known only at its
 * end, so their faults wait until then too. */
#ifndef PR_FILES_WORKLOADS_H
#define PR_FILES_WORKLOADS_H

#include "files/walk.h"

struct pr_workloads;

struct pr_workloads *pr_workloads_create(void);
void pr_workloads_destroy(struct pr_workloads *workloads); /* may be NULL */

/* Takes the object of a walk that has not begun, or passes over it if it is of any other kind. */
void pr_workloads_add(struct pr_workloads *workloads, struct pr_walk walk, const char *api_version);

/* The input has a request, so its workloads are skipped. */
void pr_workloads_note_request(struct pr_workloads *workloads, const json_t *request);

/* Gives the sink a request, with its templates, for each workload. */
int pr_workloads_finish(struct pr_workloads *workloads, const struct pr_manifest_sink *sink,
                        struct pr_error *err);

#endif
