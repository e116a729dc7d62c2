/* Asks the API server what admission makes of a template's pod, and remembers it for a while. */
#ifndef PR_ENGINE_DRY_RUNS_H
#define PR_ENGINE_DRY_RUNS_H

#include "engine/request.h"

struct pr_dry_runs;

struct pr_dry_runs *pr_dry_runs_create(struct pr_engine *engine);
void pr_dry_runs_destroy(struct pr_dry_runs *runs);

/* The shape of one pod set of a ProvisioningRequest, as admitted. After PR_POD_INFO_PENDING the
 * request is requeued when the answer comes. */
enum pr_pod_info_result pr_dry_runs_pod_info(struct pr_dry_runs *runs,
                                             const struct pr_request *request, size_t set,
                                             struct pr_pod_info **pod_info, struct pr_error *err);

/* The steady time at which a dry run that failed for the request may be tried again, or PR_NEVER.
 */
pr_millis pr_dry_runs_retry_at(struct pr_dry_runs *runs, const struct pr_request *request);

/* Starts the dry runs of the request at the head of the queue, and of those just behind it. Returns
 * until when it keeps its turn, so that younger ones do not take its room meanwhile; or 0. */
pr_millis pr_dry_runs_keep_turn(struct pr_dry_runs *runs, const struct pr_request *request);

/* Forgets the answers that a changed object may have outdated. */
void pr_dry_runs_note_object(struct pr_dry_runs *runs, enum pr_kind kind,
                             const char *namespace_name, const char *name);

#endif
