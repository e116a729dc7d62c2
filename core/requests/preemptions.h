/* Kueue evicts a job some time before it makes the preemptor's request. Meanwhile the victim's
 * nodes are kept from all other requests, or the first to be retried would take them. */
#ifndef PR_REQUESTS_PREEMPTIONS_H
#define PR_REQUESTS_PREEMPTIONS_H

#include "requests/requests.h"

struct pr_preempted_room {
    struct pr_preempted_room *next;
    char *victim_namespace, *victim;
    uint64_t preemptor;          /* as in struct pr_workload */
    char *namespace_name, *name; /* the preemptor's; NULL until the next run */
    pr_millis since, until;      /* wall */
    struct pr_bitmap nodes;
};

void pr_preemptions_note_workload(struct pr_requests *requests, const char *namespace_name,
                                  const char *name);
/* Ends those that have served their purpose. Returns the steady time at which to call it again. */
pr_millis pr_preemptions_run(struct pr_requests *requests);
void pr_preemptions_free(struct pr_requests *requests);

bool pr_is_preempted_for(const struct pr_preempted_room *room, const struct pr_request *request);

#endif
