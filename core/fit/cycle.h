/* Cycle state: a job's pods, assumed on nodes on top of the cluster, with an undo log. It never
 * writes to the cluster. */
#ifndef PR_FIT_CYCLE_H
#define PR_FIT_CYCLE_H

#include "fit/filters/filter.h"
#include "fit/node_classes.h"
#include "fit/rule.h"

/* One resource, as the cycle sees it. */
struct pr_resource_view {
    const char *resource;
    const struct pr_column *column; /* NULL if few nodes offer it */
    int64_t asks[PR_MAX_POD_SETS];  /* what one pod of each set takes */
    size_t position;                /* in a row of the cycle's `taken`; 0 if no set asks for it */
};

struct pr_cycle_set {
    const struct pr_pod_info *pod_info;
    int64_t wanted;
    int64_t placed;
    int32_t preempts_below; /* see pr_node_free() */
    struct pr_rule *rules;
    size_t rule_count;
    pr_set_mask counted_by;     /* the sets that have a rule which counts its pods */
    struct pr_weights *weights; /* see score.h */
    struct pr_node_classes node_classes;
    uint8_t *unresolvable; /* by node, once needed: what the filters said */
};

/* The pods of one set on one node. */
struct pr_cycle_assignment {
    struct pr_assignment assignment;
    uint32_t next;    /* on the same node: an index plus 1, or 0 */
    pr_set_mask sets; /* its own, and those that follow by `next` */
    uint32_t row;     /* the node's, in `taken` */
};

struct pr_cycle_step {
    uint32_t assumed;
    bool vouched; /* not checked by itself: see pr_cycle_put_vouched() */
    int64_t count;
};

/* See pr_cycle_free_after_evictions(). The list starts with an empty head. */
struct pr_eviction_cache {
    struct pr_eviction_cache *next;
    const char *resource;
    int32_t preempts_below;
    uint64_t by_node[]; /* the amount plus 1; 0 until asked */
};

struct pr_cycle {
    const struct pr_cluster *cluster;
    const struct pr_job *job;
    bool emptied;             /* only the pods that come with a node count */
    bool preempts;            /* some set may evict some pod */
    bool ignores_preferences; /* for a topology level */
    struct pr_cycle_set sets[PR_MAX_POD_SETS];
    uint32_t set_count;
    struct pr_resource_view *resource_views; /* every resource that a set asks for, by name */
    size_t resource_view_count;
    struct pr_topology **topologies;
    size_t topology_count;
    struct pr_eviction_cache *eviction_cache; /* if it preempts */
    struct pr_active_filter *filters;         /* those that concern some set */
    size_t filter_count;

    struct pr_cycle_assignment *assumed_pods;
    size_t assumed_count, assumed_capacity;
    uint32_t *first_assumed; /* by node: an index plus 1, or 0 */
    uint64_t *taken;         /* by those pods: a row of resources for each node that has some */
    size_t row_count, row_capacity;
    struct pr_cycle_step *steps;
    size_t step_count, step_capacity;
    uint64_t work; /* nodes looked at so far */
    struct pr_budget *budget;
};

/* Node ids in the order of their names. */
struct pr_scope {
    pr_node_id *nodes;
    size_t count;
};

/* prefilter.c */
void pr_cycle_start(struct pr_cycle *cycle, const struct pr_cluster *cluster,
                    const struct pr_job *job, bool emptied);
void pr_cycle_free(struct pr_cycle *cycle);

/* relations.c. A set whose affinity or spread counts an expendable pod also stops pre-empting:
 * which of them the scheduler would evict is unknown, and so then is whether the rule would hold.
 */
void pr_relations_add_rules(struct pr_cycle *cycle);

/* The job's candidates, less those that its topology key or value rules out. Free `nodes`. */
struct pr_scope pr_cycle_scope(const struct pr_cycle *cycle);

/* These two are the cycle's. `key` is interned. */
const struct pr_topology *pr_cycle_topology(struct pr_cycle *cycle, const char *key);
const struct pr_topology *pr_cycle_keep_topology(struct pr_cycle *cycle,
                                                 struct pr_topology *topology);

/* A view of any resource; its `asks` are those of the cycle's sets. */
struct pr_resource_view pr_cycle_resource_view(struct pr_cycle *cycle, const char *resource);

/* The caller has seen that there is room. */
void pr_cycle_put(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t count);

/* Assumes pods unchecked: the caller knows from the end state that a valid order exists. */
void pr_cycle_put_vouched(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t count);

/* Goes back to an earlier step_count. */
void pr_cycle_undo(struct pr_cycle *cycle, size_t mark);

int64_t pr_cycle_placed(const struct pr_cycle *cycle);
pr_set_mask pr_cycle_unfinished(const struct pr_cycle *cycle);

/* Replaces the placement's assignments and counts. */
void pr_cycle_save(const struct pr_cycle *cycle, struct pr_placement *placement);

/* Once the budget is spent, the work jumps past every limit that a loop may have set. */
static inline bool pr_cycle_spend(struct pr_cycle *cycle, uint64_t effort)
{
    if (!pr_budget_spend(cycle->budget, effort))
        return false;
    cycle->work += UINT32_MAX;
    return true;
}

static inline uint64_t *pr_cycle_taken(const struct pr_cycle *cycle, uint32_t row)
{
    return cycle->taken + row * (cycle->resource_view_count + 1);
}

static inline int64_t pr_cycle_missing(const struct pr_cycle *cycle, uint32_t set)
{
    return cycle->sets[set].wanted - cycle->sets[set].placed;
}

static inline bool pr_cycle_counts_role(const struct pr_cycle *cycle, enum pr_role role)
{
    return !cycle->emptied || role == PR_ROLE_DAEMON || role == PR_ROLE_PLANNED;
}

static inline bool pr_cycle_counts_nominee(const struct pr_cycle *cycle, uint32_t set,
                                           const struct pr_ranked_pod *nominee)
{
    return !cycle->emptied && nominee->priority >= cycle->sets[set].pod_info->priority;
}

static inline int32_t pr_cycle_rank(const struct pr_cycle *cycle, pr_node_id node)
{
    return cycle->job->ranks ? cycle->job->ranks[node] : 0;
}

static inline int64_t pr_resource_view_allocatable(const struct pr_cycle *cycle,
                                                   const struct pr_resource_view *resource_view,
                                                   pr_node_id node)
{
    return resource_view->column
               ? resource_view->column->allocatable[node]
               : pr_node_allocatable(&cycle->cluster->nodes[node], resource_view->resource);
}

int64_t pr_resource_view_free_without_column(const struct pr_cycle *cycle,
                                             const struct pr_resource_view *resource_view,
                                             pr_node_id node);

/* What the cluster leaves on the node, before nominees, evictions and the cycle's own pods. */
static inline int64_t pr_resource_view_free(const struct pr_cycle *cycle,
                                            const struct pr_resource_view *resource_view,
                                            pr_node_id node)
{
    const struct pr_column *column = resource_view->column;

    if (!column)
        return pr_resource_view_free_without_column(cycle, resource_view, node);
    if (cycle->emptied)
        return pr_less(column->allocatable[node], column->daemons[node]);
    return pr_amount_free(column->allocatable[node], column->used[node], column->held[node]);
}

/* pr_node_free(), which reads all the node's expendable pods, cached for a cycle that preempts. */
int64_t pr_cycle_free_after_evictions(const struct pr_cycle *cycle, pr_node_id node,
                                      const char *resource, int32_t preempts_below);

static inline bool pr_cycle_preempts_on(const struct pr_cycle *cycle, pr_node_id node)
{
    return cycle->preempts && cycle->cluster->nodes[node].expendable_count;
}

#endif
