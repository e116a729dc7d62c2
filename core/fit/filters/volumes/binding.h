/* Claims that wait for their first pod, and the free volumes that they take. */
#ifndef PR_FIT_FILTERS_VOLUMES_BINDING_H
#define PR_FIT_FILTERS_VOLUMES_BINDING_H

#include "fit/filters/volumes/storage_list.h"

struct pr_unbound_claim {
    const struct pr_claim *claim;
    const struct pr_storage_class *storage_class; /* or NULL */
    bool per_pod;                                 /* of an ephemeral volume */
    bool provisions;
    bool tracks_capacity;
    pr_node_id provisionable;       /* the latest node on which it could be provisioned */
    struct pr_storage_list volumes; /* that are free, and suit it */
    /* For a claim that pods share: the first one's node, and the volume that it took, if any. */
    pr_node_id node;
    const struct pr_volume *volume;
};

/* Start from { cluster }. */
struct pr_binder {
    const struct pr_cluster *cluster;
    struct pr_unbound_claim **claims;
    size_t claim_count;
    struct pr_storage_list free_volumes, capacities; /* listed for the first claim */
    struct pr_bitmap taken;                          /* volumes, by index */
    struct pr_binding *log;
    size_t log_count;
};

void pr_binder_free(struct pr_binder *binder);

/* NULL if the claim is bound, or must be bound before any pod is tried. Else the binder's, and the
 * same one each time for a claim that is not `per_pod`. */
struct pr_unbound_claim *pr_binder_add_claim(struct pr_binder *binder, const struct pr_claim *claim,
                                             bool per_pod);

/* Sets aside what booked pods will take. */
void pr_binder_assume_bookings(struct pr_binder *binder);

/* Finds volumes for as many of the assignment's pods as it can, and returns how many. `claims` are
 * one pod's, smallest first. What it took is logged under `step`. Sets *status if pods are left. */
int64_t pr_binder_bind(struct pr_binder *binder, struct pr_unbound_claim *const *claims,
                       size_t count, struct pr_assignment assignment, size_t step,
                       struct pr_status *status);

/* Gives back what was taken under step `mark` and later ones. */
void pr_binder_undo(struct pr_binder *binder, size_t mark);

/* By the volume's node affinity, and its zone and region labels. */
bool pr_volume_reaches(const struct pr_volume *volume, const struct pr_node *node);

#endif
