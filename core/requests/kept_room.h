/* The nodes that a request must leave to others: to a starving request ahead of it, unless it can
 * backfill, and to a job that Kueue has pre-empted for. */
#ifndef PR_REQUESTS_KEPT_ROOM_H
#define PR_REQUESTS_KEPT_ROOM_H

#include "requests/job.h"

void pr_preemptions_note_workload(struct pr_requests *requests, const char *namespace_name,
                                  const char *name);
/* Ends those that have served their purpose. Returns the steady time at which to call it again. */
pr_millis pr_preemptions_run(struct pr_requests *requests);
void pr_preemptions_free(struct pr_requests *requests);

/* Takes the nodes out of the task's candidates. If that takes any room from it, returns a sentence
 * that says for whom, which the caller frees; else NULL. */
char *pr_leave_kept_room(const struct pr_requests *requests, const struct pr_request *request,
                         struct pr_task *task);

/* For a look ahead: takes out all nodes that are being freed for other jobs, full or not. */
void pr_leave_preempted_nodes(const struct pr_requests *requests, const struct pr_request *request,
                              struct pr_bitmap *candidates);

/* Whether the record backfills, and with this booking time might not be gone in time. */
bool pr_overstays(const struct pr_requests *requests, const struct pr_request *request,
                  const struct pr_record *record, pr_millis booking_time);

/* The wall time from which nodes may be kept for an own request, or PR_NEVER. */
pr_millis pr_starves_at(const struct pr_requests *requests, const struct pr_request *request);

#endif
