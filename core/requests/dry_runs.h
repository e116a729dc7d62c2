/* Asks the API server what admission makes of a template's pod, and remembers it for a while. */
#ifndef PR_REQUESTS_DRY_RUNS_H
#define PR_REQUESTS_DRY_RUNS_H

#include "requests/requests.h"

struct pr_dry_runs;

/* `done` must hand each reply to pr_dry_runs_take_reply(). */
struct pr_dry_runs *pr_dry_runs_create(struct pr_requests *requests, pr_write_done *done);
void pr_dry_runs_destroy(struct pr_dry_runs *runs);
void pr_dry_runs_take_reply(struct pr_dry_runs *runs, uint64_t ticket,
                            const struct pr_write_reply *reply);

/* The pod info of one pod set of a ProvisioningRequest, as admitted. After PR_POD_INFO_PENDING the
 * request is requeued when the answer comes. */
enum pr_pod_info_result pr_dry_runs_pod_info(struct pr_dry_runs *runs,
                                             const struct pr_request *request, size_t set,
                                             struct pr_pod_info **pod_info, struct pr_error *err);

/* Whether the server has no quota for one more pod of the set, and in which words. The pod info is
 * then what objects show, and quotas.c gives the verdict. */
bool pr_dry_runs_over_quota(struct pr_dry_runs *runs, const struct pr_request *request, size_t set,
                            struct pr_error *why);

/* The steady time at which a dry run that failed for the request may be tried again, or PR_NEVER.
 */
pr_millis pr_dry_runs_retry_at(struct pr_dry_runs *runs, const struct pr_request *request);

/* Starts the dry runs of the request at the head of the queue, and of those just behind it. Returns
 * until when it blocks the queue, so that younger ones do not take its room meanwhile; or 0. */
pr_millis pr_dry_runs_block_until(struct pr_dry_runs *runs, const struct pr_request *request);

/* Forgets the answers that a changed object may have outdated. */
void pr_dry_runs_note_object(struct pr_dry_runs *runs, enum pr_kind kind,
                             const char *namespace_name, const char *name);

#endif
