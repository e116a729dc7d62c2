/* A request as a job for fit/, and placements as its record. */
#ifndef PR_REQUESTS_JOB_H
#define PR_REQUESTS_JOB_H

#include "requests/requests.h"

struct pr_task {
    struct pr_pod_set sets[PR_MAX_POD_SETS];
    struct pr_pod_info *stand_ins[PR_MAX_POD_SETS];
    struct pr_bound_pods *bound; /* by set, or NULL */
    struct pr_bitmap candidates;
    struct pr_job job;
    bool exact; /* every pod info is from its template */
};

enum pr_pod_info_result pr_request_load_pod_infos(const struct pr_requests *requests,
                                                  struct pr_request *request, struct pr_error *err);
/* With its pod infos loaded: a record without places, and with its bound pods counted. */
struct pr_record *pr_request_blank_record(const struct pr_requests *requests,
                                          const struct pr_request *request);
/* The job of the pods that are not bound yet, and that of a record's places. */
void pr_task_for_request(const struct pr_requests *requests, struct pr_request *request,
                         const struct pr_record *record, struct pr_task *task);
void pr_task_for_places(const struct pr_requests *requests, struct pr_request *request,
                        const struct pr_record *record, struct pr_task *task);
/* The latter without its bound pods: quicker, and enough to check one node. */
void pr_task_for_places_alone(const struct pr_requests *requests, struct pr_request *request,
                              const struct pr_record *record, struct pr_task *task);
/* A set's places in the record, and those that the cluster's autoscaler is still to bring. */
int64_t pr_booked_or_ordered(const struct pr_request *request, const struct pr_record *record,
                             size_t set);

void pr_task_clear(struct pr_task *task);
void pr_record_take_placement(const struct pr_requests *requests, struct pr_record *record,
                              const struct pr_placement *placement);
bool pr_record_has_upcoming_nodes(const struct pr_record *record);
/* Renames the upcoming nodes that have arrived. Returns whether any are still to come. */
bool pr_record_follow_supply(const struct pr_requests *requests, struct pr_record *record);

/* bound_pods.c */
/* Whether the place of one of its pods limits the topology domains of the others. */
bool pr_request_requires_topology(const struct pr_request *request);

/* Gives the task's sets the record's consumers, and its places that are in their grace period. */
void pr_task_add_bound_pods(const struct pr_requests *requests, const struct pr_request *request,
                            const struct pr_record *record, struct pr_task *task);

#endif
