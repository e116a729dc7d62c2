/* Buying through the cluster's own autoscaler. There are no groups and no upcoming nodes: an order
 * asks for room for pods, and a pod gets its place when the scheduler binds its placeholder. */
#ifndef PR_SUPPLY_AUTOSCALER_H
#define PR_SUPPLY_AUTOSCALER_H

#include "supply/supply.h"

/* In a record it is an order of no group. Its sizes count the request's pods: those that had a
 * place when it was made, and all. Its id is the time and the request's uid. */
struct pr_pod_order {
    const char *id; /* borrowed, like the next */
    const char *uid;
    pr_millis time; /* wall */
    int64_t pods;
    int64_t ordered;
    int64_t missing; /* those that have no place yet */
};

static inline bool pr_is_pod_order(const struct pr_order *order)
{
    return !*order->group;
}

/* `record` may be NULL. */
bool pr_pod_order_of(const struct pr_record *record, struct pr_pod_order *order);

/* What the reconciler of placeholders does for the supply. `uid` is the request's. */
struct pr_autoscaler_calls {
    void *context;
    /* `record` has the places that free room gives. It may lose them, if the scheduler must find
     * that room itself. */
    int (*admit)(void *context, const char *uid, const struct pr_purchase *purchase,
                 struct pr_record *record, struct pr_error *why);
    /* Adds the places on which the request's placeholders have been bound. */
    void (*follow)(void *context, const char *uid, const struct pr_purchase *purchase,
                   struct pr_record *record);
    const char *(*failure)(void *context, const struct pr_pod_order *order); /* or NULL */
};

/* The provider calls the first, and the reconciler the second. `plan` has no reconciler. */
void pr_supply_use_autoscaler(struct pr_supply *supply, pr_millis provision_time);
void pr_supply_set_autoscaler_calls(struct pr_supply *supply,
                                    const struct pr_autoscaler_calls *calls);

bool pr_supply_has_autoscaler(const struct pr_supply *supply);
pr_millis pr_supply_provision_time(const struct pr_supply *supply); /* 0 without one */

/* Orders room for the pods that have no place in `record`; or changes nothing, and says why. */
bool pr_supply_order_pods(struct pr_supply *supply, const char *uid,
                          const struct pr_purchase *purchase, struct pr_record *record,
                          struct pr_buffer *why);
void pr_supply_follow_pods(struct pr_supply *supply, const char *uid,
                           const struct pr_purchase *purchase, struct pr_record *record);

/* Counts pods, not nodes. Returns false for a record without such an order. */
bool pr_supply_pod_delivery(const struct pr_supply *supply, const struct pr_record *record,
                            struct pr_delivery *delivery);

#endif
