/* Which pods a Reservation is for, and what they leave of it. */
#ifndef PR_ENGINE_OWNERS_H
#define PR_ENGINE_OWNERS_H

#include "engine/internal.h"

#define PR_KOORDINATOR "scheduling.koordinator.sh/"
#define PR_ALLOCATED_ANNOTATION PR_KOORDINATOR "reservation-allocated"

/* Borrowed: the ProvisioningRequest that a pod names, in either spelling, or NULL. */
const char *pr_consumed_request_name(const json_t *pod);

/* The caller frees these. The first is NULL if the pod names no Reservation. */
char *pr_allocated_reservation_uid(const json_t *pod);
char *pr_allocated_annotation(const struct pr_request *reservation);

/* Fails if spec.owners could not be matched as written. */
int pr_owners_check(const json_t *owners, struct pr_error *err);

/* The Available Reservation on the node that the pod may use now, or NULL. */
struct pr_request *pr_reservation_for(struct pr_engine *engine, const json_t *pod, pr_node_id node);

bool pr_has_owners(const struct pr_request *reservation);

/* Sets status.currentOwners and status.allocated. */
void pr_owners_describe(const struct pr_request *reservation, const struct pr_record *record,
                        json_t *status);

/* A new record of what the owners have left, or NULL if that is nothing. */
struct pr_record *pr_reservation_remainder(const struct pr_request *reservation,
                                           const struct pr_record *record);

/* Records use on the owners that the extender did not bind. */
void pr_owners_annotate(struct pr_engine *engine, struct pr_request *reservation);

/* A reference to `like` with other requests, a map of quantities; NULL if these are invalid. */
const struct pr_footprint *pr_footprint_asking(const struct pr_footprint *like, json_t *requests,
                                               struct pr_error *err);

#endif
