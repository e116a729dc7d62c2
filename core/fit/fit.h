/* Where a job's pods may go. Every call leaves the cluster as it found it, and the same objects
 * give the same answer in whatever order they arrived. */
#ifndef PR_FIT_FIT_H
#define PR_FIT_FIT_H

#include "base/buffer.h"
#include "fit/budget.h"
#include "model/cluster.h"
#include "model/pod_info.h"

enum {
    PR_MAX_POD_SETS = 32
};

/* A label of planned nodes, which no selector can name. It lists the keys of further labels that
 * the real node may have, with a space on both sides of each; or is PR_ANY_LABEL. */
#define PR_UNKNOWN_LABELS "#unknown"
#define PR_ANY_LABEL "*"

/* A set's pods that have their nodes already. They tie the rest to their topology domains. */
struct pr_bound_pods {
    int64_t count;
    pr_node_id *nodes; /* one for each pod whose node is known */
    size_t node_count;
};

struct pr_pod_set {
    const char *name; /* for messages */
    const struct pr_pod_info *pod_info;
    int64_t count;                     /* may be 0; without the bound pods */
    const struct pr_bound_pods *bound; /* or NULL */
};

struct pr_job {
    const struct pr_pod_set *sets;
    size_t set_count;
    /* Ready or planned nodes. Other nodes that exist still count for spread and affinity, and
     * show among a refusal's causes; other planned nodes count only through what they hold. */
    const struct pr_bitmap *candidates;
    /* By node id, or NULL. Lower ranks are used up first; packing decides among equals. */
    const int32_t *ranks;
    const char *topology_key;   /* or NULL; else all pods share one value of this node label */
    const char *topology_value; /* or NULL; else it must be this one */
    bool spares_expendables;    /* it takes no room of pods that it could evict */
    bool partial;               /* a failed placement will be booked, not only explained */
    bool verifying;           /* set by pr_fit_verify(): the scheduler may be at work on its pods */
    bool checked;             /* set by background.c: the saved refusal needs no new check */
    struct pr_budget *budget; /* or NULL */
    /* Or NULL. Limits only work that is cached, such as device selectors. Once it is spent the
     * answer is void, and the next call gets further. */
    struct pr_budget *cache_budget;
    /* Or NULL. With one, a search may be deferred, which voids its answer: see background.h. */
    struct pr_background *background;
};

struct pr_assignment {
    uint32_t set;
    pr_node_id node;
    int64_t count;
};

/* Start from { 0 }. A failed placement holds the most pods that could be placed. */
struct pr_placement {
    struct pr_assignment *assignments; /* one for each pair of set and node, by set and node name */
    size_t assignment_count;
    int64_t placed[PR_MAX_POD_SETS];
    const char *topology_value; /* borrowed from the cluster */
};

void pr_placement_free(struct pr_placement *placement);

/* Whether all pods were placed. Replaces what `placement` held. */
bool pr_fit_place(struct pr_cluster *cluster, const struct pr_job *job,
                  struct pr_placement *placement);

/* Whether exactly these assignments are still open to the job's pod sets. They may be fewer than
 * a set's count. Ignores the ranks. Cheap for pods without rules between pods: it looks at those
 * nodes only. */
bool pr_fit_verify(struct pr_cluster *cluster, const struct pr_job *job,
                   const struct pr_assignment *assignments, size_t assignment_count);

/* An upper bound, by the node's own labels, taints and free resources. Very cheap. */
int64_t pr_fit_most_on_node(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                            pr_node_id node);

/* The same bound if the node had only its DaemonSets' pods, and no taint that passes. */
int64_t pr_fit_most_when_empty(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                               pr_node_id node);

/* Whether by that bound the candidates are enough for each pod set. */
bool pr_fit_could_hold(const struct pr_cluster *cluster, const struct pr_job *job);

/* Whether such a pod, running or booked on one node, can matter to the pod on another. */
bool pr_fit_are_related(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        const struct pr_footprint *pod);

/* Whether the node's labels and taints admit the pod, as a DaemonSet's controller asks. */
bool pr_fit_node_admits(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                        pr_node_id node);

/* Whether the job would fit with no bookings and no pods but those of DaemonSets. `usable`
 * becomes the candidates that could then take any of its pods. */
bool pr_fit_when_empty(struct pr_cluster *cluster, const struct pr_job *job,
                       struct pr_bitmap *usable);

struct pr_cause {
    char *text; /* "insufficient nvidia.com/gpu" */
    size_t nodes;
};

/* Why a placement fell short. Start from { 0 }. */
struct pr_refusal {
    size_t set; /* the first that no node could take, else the first that is short */
    int64_t fit;
    int64_t wanted;
    bool never; /* no node could take this pod even when empty */
    bool no_nodes;
    bool relational; /* a pod that comes or goes on some other node could change the answer */
    pr_kind_mask requeue_on; /* kinds, beside nodes and pods, whose change could undo it */
    uint64_t key; /* the same for refusals that differ only in their causes' node counts */
    /* Of a set in slices: the layer that stops the next slice, and its best domain's room. */
    struct pr_slice_layer slice;
    int64_t slice_room;
    struct pr_cause *causes; /* in a fixed order, whatever their counts */
    size_t cause_count;
};

void pr_fit_explain(struct pr_cluster *cluster, const struct pr_job *job,
                    const struct pr_placement *partial, struct pr_refusal *refusal);

/* "Only 2 of 3 pods of pod set "gpus" fit now: insufficient nvidia.com/gpu on 1 node." */
void pr_refusal_describe(const struct pr_refusal *refusal, const struct pr_job *job,
                         struct pr_buffer *text);
void pr_refusal_free(struct pr_refusal *refusal);

#endif
