/* The pods that use a Reservation, and what they leave of it. */
#ifndef PR_REQUESTS_RESERVATION_OWNERS_H
#define PR_REQUESTS_RESERVATION_OWNERS_H

#include "requests/consumers.h"
#include "requests/reservation/owner_matchers.h"

#define PR_ALLOCATED_ANNOTATION PR_KOORDINATOR "reservation-allocated"

/* The caller frees it. */
char *pr_allocated_annotation(const struct pr_request *reservation);

/* Whether the request is a Reservation that is open to the pod at this wall time. */
bool pr_reservation_takes(const struct pr_requests *requests, const struct pr_request *request,
                          const struct pr_reservation_affinity *affinity, pr_millis time);
bool pr_reservation_is_preferred(const struct pr_request *a, const struct pr_request *b);

/* The Reservation that a pod uses though it was bound without the annotation, or NULL. */
struct pr_request *pr_reservation_for(struct pr_requests *requests, const json_t *pod,
                                      pr_node_id node, pr_millis bound_at);

/* Whether it is allocateOnce, and has its owner. */
bool pr_reservation_is_consumed(const struct pr_request *reservation);

/* Sets status.currentOwners and status.allocated. */
void pr_owners_describe(const struct pr_request *reservation, const struct pr_record *record,
                        json_t *status);

/* A new record of what the owners have left, or NULL if that is nothing. */
struct pr_record *pr_reservation_remainder(const struct pr_request *reservation,
                                           const struct pr_record *record);

/* Records use on the owners that the extender did not bind. */
void pr_owners_annotate(struct pr_requests *requests, struct pr_request *reservation);

/* A reference to `like` with other requests, a map of quantities; NULL if these are invalid. */
const struct pr_footprint *pr_footprint_asking(const struct pr_footprint *like, json_t *requests,
                                               struct pr_error *err);

#endif
