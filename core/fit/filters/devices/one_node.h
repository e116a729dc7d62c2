/* Questions about one node's devices that need no placement: for scale-up, holds and reports. */
#ifndef PR_FIT_FILTERS_DEVICES_ONE_NODE_H
#define PR_FIT_FILTERS_DEVICES_ONE_NODE_H

#include "fit/budget.h"
#include "model/devices/devices.h"

/* How many devices of a class so many pods ask for, by each request's first alternative, and with
 * 1 for a request for all. `class_name` is interned, or NULL for every class. */
int64_t pr_devices_asked(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                         int64_t pods, const char *class_name);

/* How many of `most` such pods get their devices on the node. */
int64_t pr_devices_suffice_for(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                               pr_node_id node, int64_t most);

/* Whether a pod like `a` has more of the node's devices to choose from than one like `b`, and some
 * of the same. It may then take the device that the other needs. */
bool pr_has_wider_device_choice(const struct pr_cluster *cluster, pr_node_id node,
                                const struct pr_footprint *a, const struct pr_footprint *b);

/* Adds the ids of the devices that no claim uses yet, and that booked pods would be given. */
void pr_booked_devices(const struct pr_cluster *cluster, struct pr_bitmap *ids);

/* Allocates pods in a given order. It serves any number of nodes while the cluster is unchanged. */
struct pr_device_trial;

/* Selectors are evaluated within the budget, which may be NULL. Once it is resumable, results mean
 * nothing. */
struct pr_device_trial *pr_device_trial_within(const struct pr_cluster *cluster,
                                               struct pr_budget *budget);
void pr_device_trial_destroy(struct pr_device_trial *trial); /* may be NULL */

/* Gives back all that the two calls below have taken. */
void pr_device_trial_reset(struct pr_device_trial *trial);

/* Returns how many of the booked pods get their devices. */
int64_t pr_device_trial_add_booked(struct pr_device_trial *trial, const struct pr_footprint *pod,
                                   pr_node_id node, int64_t count);

/* Allocates those claims of a real pod that the scheduler has not. False if one does not fit, or
 * cannot be judged. */
bool pr_device_trial_add_pending(struct pr_device_trial *trial, const struct pr_footprint *pod,
                                 const char *uid, pr_node_id node);

/* As pr_footprint_of_pod(), and with the names of the pod's own claims and their templates. */
const struct pr_footprint *pr_footprint_of_pending_pod(const json_t *pod);

#endif
