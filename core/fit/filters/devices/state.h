/* The device filter's state for one cycle, which its files share. */
#ifndef PR_FIT_FILTERS_DEVICES_STATE_H
#define PR_FIT_FILTERS_DEVICES_STATE_H

#include "fit/cycle.h"
#include "model/devices/devices.h"
#include "model/pool.h"

/* A request of a claim, with its selectors applied to the cluster's devices. */
struct pr_request_match {
    const struct pr_device_request *request;
    const struct pr_device_class *class;
    struct pr_bitmap candidates;
    struct pr_bitmap failing; /* a selector fails on these */
    const char *subject;      /* for refusals */
};

/* The same for a whole spec. One serves all claims with that spec. */
struct pr_claim_match {
    const struct pr_claim_spec *spec;
    struct pr_request_match *requests;
    struct pr_status unusable; /* it can be allocated on no node */
    bool may_fail;             /* its allocation may end in an error */
};

/* A ResourceClaim that pods name. The counts change through the undo log. */
struct pr_shared_claim {
    const struct pr_resource_claim *claim;
    int64_t pods; /* beside those that it is reserved for */
    int64_t node; /* on which this cycle allocated it, plus 1; or 0 */
    const struct pr_device *devices[PR_MAX_CLAIM_DEVICES];
    size_t device_count;
};

struct pr_needed_claim {
    const struct pr_claim_match *match; /* NULL for a shared claim that is allocated */
    struct pr_shared_claim *shared;     /* or NULL */
    const char *resource;               /* or NULL: it is needed only where a class serves this */
};

/* What one pod needs. */
struct pr_device_needs {
    const struct pr_footprint *footprint;
    struct pr_needed_claim *claims;
    size_t count;
    struct pr_status unusable;
};

struct pr_device_pick {
    const struct pr_device *device;
    const struct pr_device_request *request;
    size_t claim; /* an index into the pod's needs */
};

struct pr_usage_change {
    int64_t *value;
    int64_t added;
};

struct pr_device_state {
    const struct pr_cluster *cluster;
    const struct pr_devices *devices; /* never NULL */
    const struct pr_column *pods;     /* or NULL */
    bool emptied;
    bool verifying;
    struct pr_budget *budget;          /* or NULL */
    struct pr_budget *selector_budget; /* or NULL */
    struct pr_budget *callers_budget;  /* is marked as spent if selectors are left to evaluate */
    struct pr_pool pool;               /* owns most of what follows, and the texts in statuses */

    struct pr_claim_match **matches;
    size_t match_count;
    struct pr_shared_claim **shared;
    size_t shared_count;
    struct pr_table needs; /* by footprint */

    /* Copy on write: by pool id, the usage with the booked and assumed pods; or NULL. */
    int64_t **usage;
    int64_t *stood_in; /* by index in the list of claims in flight: 1 if it serves a pod */
    struct pr_usage_change *log;
    size_t log_count, log_capacity;
    struct pr_bitmap with_bookings; /* the nodes whose booked pods have their devices */

    /* Of the pod that is being allocated. */
    struct pr_device_list reachable;
    pr_node_id node; /* whose devices those are */
    struct pr_device_pick *picks;
    size_t pick_count, pick_capacity;
};

/* state.c */
void pr_device_state_start(struct pr_device_state *state, const struct pr_cluster *cluster,
                           bool emptied);
void pr_device_state_free(struct pr_device_state *state);
void pr_device_state_visit(struct pr_device_state *state, pr_node_id node);
void pr_device_state_add(struct pr_device_state *state, int64_t *value, int64_t added);
void pr_device_state_use(struct pr_device_state *state, const struct pr_device_pool *pool,
                         uint32_t entry, int64_t added);
void pr_device_state_undo(struct pr_device_state *state, size_t log_count);

static inline int64_t pr_device_state_used(const struct pr_device_state *state,
                                           const struct pr_device_pool *pool, uint32_t entry)
{
    const int64_t *usage = state->usage[pool->id];

    return usage ? usage[entry] : state->emptied ? 0 : pool->usage[entry];
}

/* needs.c. The results are the state's. */
extern const struct pr_filter_reason pr_device_error;
const struct pr_claim_match *pr_match_claim(struct pr_device_state *state,
                                            const struct pr_claim_spec *spec);
const struct pr_device_needs *pr_device_needs_of(struct pr_device_state *state,
                                                 const struct pr_footprint *footprint);
/* On the node that was visited last, whether or not the device is free. */
bool pr_device_could_serve(const struct pr_device_state *state, const struct pr_device_needs *needs,
                           const struct pr_device *device);

static inline bool pr_claim_is_needed_on(const struct pr_device_state *state,
                                         const struct pr_needed_claim *claim, pr_node_id node)
{
    return !claim->resource || pr_node_serves_by_class(state->cluster, node, claim->resource);
}

/* amounts.c: counters, and shares of capacities. */
bool pr_device_is_large_enough(const struct pr_device *device,
                               const struct pr_device_request *request);
/* False, with nothing taken, if too little is left. */
bool pr_device_take(struct pr_device_state *state, const struct pr_device *device,
                    const struct pr_device_request *request);

/* allocator.c. Picks one pod's devices on the visited node, for the claims that are not skipped. */
bool pr_search_devices(struct pr_device_state *state, const struct pr_device_needs *needs,
                       const bool *skipped, struct pr_status *status);
struct pr_status pr_no_free_device(const struct pr_request_match *match);

/* pods.c. Gives up to `count` pods their devices on the node, one pod after the other, and
 * returns how many got them. Sets *status if not all did. With `booked`, a claim in flight may
 * stand in for a pod's own. */
int64_t pr_allocate_pods(struct pr_device_state *state, const struct pr_device_needs *needs,
                         pr_node_id node, int64_t count, bool booked, struct pr_status *status);

/* bookings.c. Each is done once, and is never undone. */
void pr_allocate_bookings_on(struct pr_device_state *state, pr_node_id id);
void pr_allocate_all_bookings(struct pr_device_state *state);
void pr_allocate_late_claims(struct pr_device_state *state);

#endif
