/* A job's pods, put on nodes on top of the cluster and taken off again from a log. It never
 * writes to the cluster. */
#ifndef PR_FIT_TRIAL_H
#define PR_FIT_TRIAL_H

#include "fit/fit.h"
#include "fit/kin.h"
#include "fit/rule.h"

/* One resource, as the trial sees it. */
struct pr_gauge {
    const char *resource;
    const struct pr_column *column; /* NULL if few nodes offer it */
    int64_t asks[PR_MOST_POD_SETS]; /* what one pod of each set takes */
};

/* A set's kin remember this plus the obstacle that pr_node_block() names. */
enum {
    PR_KIN_ADMITS = 1
};

struct pr_trial_set {
    const struct pr_shape *shape;
    int64_t wanted;
    int64_t placed;
    int32_t preempts_below; /* see pr_node_free() */
    struct pr_rule *rules;
    size_t rule_count;
    struct pr_scales *scales; /* see waste.h */
    struct pr_kin kin;
    uint8_t *volume_verdicts; /* by node, once needed: whether its volumes can be had there */
};

/* The pods of one set on one node. */
struct pr_lot {
    struct pr_spot spot;
    uint32_t next; /* on the same node: an index plus 1, or 0 */
};

struct pr_step {
    uint32_t lot;
    bool vouched; /* not checked by itself: see pr_trial_put_vouched() */
    int64_t count;
};

struct pr_listed_occupant {
    uint32_t footprint; /* its id */
    pr_node_id node;
    uint32_t count; /* capped, far above any skew */
    bool terminating;
};

struct pr_trial {
    const struct pr_cluster *cluster;
    const struct pr_job *job;
    bool emptied;  /* only the pods that come with a node count */
    bool preempts; /* some set may evict some pod */
    struct pr_trial_set sets[PR_MOST_POD_SETS];
    uint32_t set_count;
    struct pr_gauge *gauges; /* every resource that a set asks for, by name */
    size_t gauge_count;
    struct pr_topology **topologies;
    size_t topology_count;
    struct pr_listed_occupant *occupants; /* of all nodes in turn, once needed */
    size_t occupant_count;
    struct pr_volumes *volumes; /* NULL if no set has any */

    struct pr_lot *lots;
    size_t lot_count, lot_capacity;
    uint32_t *first_lot; /* by node: an index plus 1, or 0 */
    struct pr_step *steps;
    size_t step_count, step_capacity;
    uint64_t work; /* nodes looked at so far */
    struct pr_budget *budget;
};

/* Node ids in the order of their names. */
struct pr_scope {
    pr_node_id *nodes;
    size_t count;
};

void pr_trial_start(struct pr_trial *trial, const struct pr_cluster *cluster,
                    const struct pr_job *job, bool emptied);
void pr_trial_free(struct pr_trial *trial);

/* The job's candidates, less those that its topology key or value rules out. Free `nodes`. */
struct pr_scope pr_trial_scope(const struct pr_trial *trial);

/* These two are the trial's. `key` is interned. */
const struct pr_topology *pr_trial_topology(struct pr_trial *trial, const char *key);
const struct pr_topology *pr_trial_keep_topology(struct pr_trial *trial,
                                                 struct pr_topology *topology);

/* A view of any resource; its `asks` are those of the trial's sets. */
struct pr_gauge pr_trial_gauge(struct pr_trial *trial, const char *resource);

/* The caller has seen that there is room. */
void pr_trial_put(struct pr_trial *trial, uint32_t set, pr_node_id node, int64_t count);

/* For pods whose order is left open: the caller knows from the end state that one exists. */
void pr_trial_put_vouched(struct pr_trial *trial, uint32_t set, pr_node_id node, int64_t count);

/* Goes back to an earlier step_count. */
void pr_trial_undo(struct pr_trial *trial, size_t mark);

int64_t pr_trial_placed(const struct pr_trial *trial);
pr_set_mask pr_trial_unfinished(const struct pr_trial *trial);

/* Replaces the placement's spots and counts. */
void pr_trial_save(const struct pr_trial *trial, struct pr_placement *placement);

/* Once the budget is spent, the work jumps past every limit that a loop may have set. */
static inline bool pr_trial_spend(struct pr_trial *trial, uint64_t effort)
{
    if (!pr_budget_spend(trial->budget, effort))
        return false;
    trial->work += UINT32_MAX;
    return true;
}

static inline int64_t pr_trial_missing(const struct pr_trial *trial, uint32_t set)
{
    return trial->sets[set].wanted - trial->sets[set].placed;
}

static inline bool pr_trial_counts_role(const struct pr_trial *trial, enum pr_role role)
{
    return !trial->emptied || role == PR_ROLE_DAEMON || role == PR_ROLE_PLANNED;
}

static inline bool pr_trial_counts_nominee(const struct pr_trial *trial, uint32_t set,
                                           const struct pr_nominee *nominee)
{
    return !trial->emptied && nominee->priority >= trial->sets[set].shape->priority;
}

static inline int32_t pr_trial_rank(const struct pr_trial *trial, pr_node_id node)
{
    return trial->job->ranks ? trial->job->ranks[node] : 0;
}

static inline int64_t pr_gauge_allocatable(const struct pr_trial *trial,
                                           const struct pr_gauge *gauge, pr_node_id node)
{
    return gauge->column ? gauge->column->allocatable[node]
                         : pr_node_allocatable(&trial->cluster->nodes[node], gauge->resource);
}

int64_t pr_gauge_free_without_column(const struct pr_trial *trial, const struct pr_gauge *gauge,
                                     pr_node_id node);

/* What the cluster leaves on the node, before nominees, evictions and the trial's own pods. */
static inline int64_t pr_gauge_free(const struct pr_trial *trial, const struct pr_gauge *gauge,
                                    pr_node_id node)
{
    const struct pr_column *column = gauge->column;

    if (!column)
        return pr_gauge_free_without_column(trial, gauge, node);
    if (trial->emptied)
        return pr_less(column->allocatable[node], column->daemons[node]);
    return pr_amount_free(column->allocatable[node], column->used[node], column->held[node]);
}

static inline bool pr_trial_preempts_on(const struct pr_trial *trial, pr_node_id node)
{
    return trial->preempts && trial->cluster->nodes[node].expendable_count;
}

#endif
