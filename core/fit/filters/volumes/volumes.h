/* Where a job's claims let its pods go. Rules between pods' volumes are in relations.c. */
#ifndef PR_FIT_FILTERS_VOLUMES_VOLUMES_H
#define PR_FIT_FILTERS_VOLUMES_VOLUMES_H

#include "fit/cycle.h"

struct pr_volumes;

/* NULL if no set mounts anything. It reads the trial for as long as it lives. */
struct pr_volumes *pr_volumes_create(const struct pr_cycle *cycle);
void pr_volumes_destroy(struct pr_volumes *volumes); /* may be NULL */

/* What no pod changes: unusable claims, and where bound volumes are. */
struct pr_status pr_volumes_fixed_status(const struct pr_volumes *volumes, uint32_t set,
                                         pr_node_id node);

/* How many of the spot's pods get their volumes. Sets *block if none does. */
int64_t pr_volumes_room(struct pr_volumes *volumes, struct pr_assignment assignment,
                        struct pr_status *status);

/* Gives the pods their volumes as part of the trial's step, until that is undone. */
void pr_volumes_bind(struct pr_volumes *volumes, struct pr_assignment assignment, size_t step);
void pr_volumes_undo(struct pr_volumes *volumes, size_t mark);

/* Whether the set's pods use up volumes, or settle where a claim will be. */
bool pr_volumes_are_shared_out(const struct pr_volumes *volumes, uint32_t set);

/* Whether the set's next pod decides where a claim of all its pods will be. */
bool pr_volumes_await_first_pod(const struct pr_volumes *volumes, uint32_t set);

#endif
