/* Unbound placeholders, which make the cluster's autoscaler buy nodes. The order in a request's
 * stored record says what should exist. docs/node-groups.md has the behaviour. */
#ifndef PR_HOLDS_PLACEHOLDERS_ORDERS_H
#define PR_HOLDS_PLACEHOLDERS_ORDERS_H

#include "holds/placeholders/internal.h"
#include "supply/autoscaler.h"

/* What is known of one order. All of it can be lost in a restart. */
struct pr_order_progress {
    char *id; /* NULL while the request has no order */
    uint64_t back_off_key, namespace_key;
    pr_millis time;          /* wall: when it was made */
    pr_millis creates_at;    /* steady, like the next */
    pr_millis misfits_since; /* 0 unless a bound placeholder is where its pod cannot run */
    int64_t creatable;       /* in this round */
    unsigned rounds;         /* of creation */
    unsigned misfit_rounds;
    unsigned lookups; /* of events */
    bool querying;    /* for the stored back-offs, or for events */
    bool checked;     /* against the stored back-offs */
    bool asked;       /* the autoscaler has had placeholders to buy for */
    bool got_nodes;   /* for some of its pods, before it failed */
    bool was_refused;
    char *autoscaler_said;
    char *failure;
};

/* A request that has an order, or unpinned placeholders. */
struct pr_buyer {
    UT_hash_handle hh;
    char *uid;
    uint64_t version; /* the hash of the request's, at the last step */
    pr_millis due;    /* steady */
    struct pr_order_progress order;
};

/* orders.c */
void pr_orders_start(struct pr_placeholders *all);
void pr_orders_free(struct pr_placeholders *all);
void pr_orders_see_node(struct pr_placeholders *all, const json_t *node);
void pr_orders_see_placeholder(struct pr_placeholders *all, const json_t *pod);
pr_millis pr_orders_run(struct pr_placeholders *all);

/* order_step.c. Returns the steady time of the next step, or 0 if the buyer needs no more. */
pr_millis pr_buyer_step(struct pr_placeholders *all, struct pr_buyer *buyer);
void pr_order_progress_clear(struct pr_order_progress *order);

/* order_rules.c */
/* Fails, and names the rule, if placeholders cannot stand for the job's pods. */
int pr_check_carried_rules(struct pr_cluster *cluster, const struct pr_purchase *purchase,
                           struct pr_error *why);
/* Whether the place of one of the job's pods depends on that of another. */
bool pr_has_rules_within(const struct pr_cluster *cluster, const struct pr_job *job);
/* A new object: the fields of a pod spec that place the set's placeholders as its pods would be. */
json_t *pr_carried_rules(const struct pr_placeholders *all, const struct pr_job *job, size_t set,
                         const char *uid);

/* order_nodes.c. The part of those rules that is about the node alone; NULL if it cannot be had. */
json_t *pr_carried_node_rules(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                              struct pr_error *why);

/* order_places.c */
struct pr_placeholder_list {
    struct pr_placeholder **items;
    size_t count;
};

/* The request's unpinned placeholders that are bound, and stand for no place of `record`, which
 * may be NULL. The caller frees the items. */
struct pr_placeholder_list pr_spare_placeholders(const struct pr_placeholders *all, const char *uid,
                                                 const struct pr_record *record);
/* Makes places of them. Returns whether any is left on a node where its pod cannot run. */
bool pr_adopt_placeholders(struct pr_placeholders *all, const struct pr_request *request,
                           const struct pr_purchase *purchase, struct pr_record *record);

/* order_back_off.c. A back-off key is a hash of what a namespace's pods ask of a node. */
extern const struct pr_api_resource pr_lease_resource;
/* Stands for all pods of the namespace, so that changing the pods escapes no back-off. */
uint64_t pr_namespace_back_off_key(const struct pr_job *job);
uint64_t pr_back_off_key(const struct pr_cluster *cluster, const struct pr_job *job);
void pr_order_back_offs_load(struct pr_placeholders *all, const json_t *lease);
/* Fails if a request for so many such pods may not order now. */
int pr_order_back_off_check(const struct pr_placeholders *all, const struct pr_job *job,
                            int64_t pods, struct pr_error *why);
/* `placed`: how many pods did get room. Requests for no more than those are not held up. */
void pr_order_back_off_begin(struct pr_placeholders *all, uint64_t back_off_key, int64_t placed,
                             const char *cause);
void pr_order_back_off_count(struct pr_placeholders *all, uint64_t back_off_key, pr_millis ordered,
                             bool used);
pr_millis pr_order_back_offs_run(struct pr_placeholders *all);

#endif
