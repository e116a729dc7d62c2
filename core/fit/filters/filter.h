/* Placement rules as rows, after kube-scheduler's Filter and Reserve plugins. Placing, verifying,
 * explaining, requeueing and scale-up all loop over registry.c, so none can forget a rule. */
#ifndef PR_FIT_FILTERS_FILTER_H
#define PR_FIT_FILTERS_FILTER_H

#include "fit/fit.h"
#include "fit/status.h"

struct pr_cycle;

enum pr_filter_trait {
    /* The set's pods use up something that spans nodes, so the search must try other orders. */
    PR_ORDER_MATTERS = 1,
    /* The set's next pod decides which nodes the others can join. */
    PR_FIRST_POD_DECIDES = 2,
};

/* How a placeholder, for which the cluster's autoscaler buys, stands in for what a pod needs. */
enum pr_carried_as {
    PR_NOT_CARRIED, /* so nothing is bought for the pod */
    PR_CARRIED_AS_AFFINITY,
    PR_CARRIED_AS_CLAIMS,
};

/* `state` is what prefilter() returned. Every slot is filled. */
struct pr_filter {
    const char *name;        /* what it gives pods: "volumes" */
    pr_kind_mask requeue_on; /* kinds whose change may undo its refusals */
    enum pr_carried_as carried_as;
    bool (*concerns)(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info);

    /* Called only if it concerns a set. The state may read the cycle for as long as it lives. */
    void *(*prefilter)(struct pr_cycle *cycle);
    void (*destroy)(void *state);
    /* What keeps the set off the node wherever the job's pods go. The answer is cached. */
    struct pr_status (*unresolvable)(void *state, uint32_t set, pr_node_id node);
    /* How many of the assignment's pods fit. Sets *status if none does. */
    int64_t (*filter)(void *state, struct pr_assignment assignment, struct pr_status *status);
    /* Takes what the pods need under the cycle's step; gives back that of step `mark` onwards,
     * while the cycle still has those steps. */
    void (*reserve)(void *state, struct pr_assignment assignment, size_t step);
    void (*unreserve)(void *state, size_t mark);
    unsigned (*traits)(const void *state, uint32_t set); /* of enum pr_filter_trait */

    /* What a new node still lacks for the pod that its template node has: "lacks the CSI driver
     * x", which the caller frees; or NULL. */
    char *(*awaited)(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                     pr_node_id template_node, pr_node_id node);
};

/* Ends with NULL. */
extern const struct pr_filter *const pr_filters[];
extern const struct pr_filter pr_topology_filter, pr_volume_filter, pr_device_filter;

struct pr_active_filter {
    const struct pr_filter *filter;
    void *state;
};

/* The kinds on which the filters that concern the pod depend; 0 if none does. */
pr_kind_mask pr_filters_requeue_on(const struct pr_cluster *cluster,
                                   const struct pr_pod_info *pod_info);

/* The slots of the same names, over the filters that concern the cycle's job. */
void pr_filters_prefilter(struct pr_cycle *cycle);
void pr_filters_destroy(struct pr_cycle *cycle);
struct pr_status pr_filters_unresolvable(const struct pr_cycle *cycle, uint32_t set,
                                         pr_node_id node);
int64_t pr_filters_filter(const struct pr_cycle *cycle, struct pr_assignment assignment,
                          struct pr_status *status);
bool pr_filters_have_trait(const struct pr_cycle *cycle, uint32_t set, enum pr_filter_trait trait);

#endif
