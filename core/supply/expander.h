/* The expander, as in Cluster Autoscaler: one option for each node group, and expansions that
 * simulate the job on new nodes. */
#ifndef PR_SUPPLY_EXPANDER_H
#define PR_SUPPLY_EXPANDER_H

#include "supply/state.h"

enum pr_option_state {
    PR_OPTION_OPEN,
    PR_OPTION_UNFIT, /* its nodes take none of the pods, or the class does not allow them */
    PR_OPTION_NO_TEMPLATE,
    PR_OPTION_PAUSED,
    PR_OPTION_UNREADABLE,
    PR_OPTION_BACKED_OFF,
    PR_OPTION_FULL,
};

struct pr_expansion_option {
    const struct pr_node_group *node_group;
    enum pr_option_state state;
    int32_t rank; /* the class's */
    int64_t per_node[PR_MAX_POD_SETS];
    size_t headroom;
    size_t enough; /* nodes for all the pods that it can take, by resources alone */
    size_t most;   /* one for each such pod */
    double waste;
    uint64_t domains;  /* see pr_expander_domains() */
    pr_node_id *nodes; /* pinned; the first `planned` are planned */
    size_t node_count;
    size_t planned;
};

/* Which new node a node id is. */
struct pr_origin {
    uint32_t option; /* plus 1; 0 for a node that is not new */
    uint32_t index;
};

struct pr_expander {
    struct pr_supply *supply;
    const struct pr_job *job;
    struct pr_expansion_option *options; /* the open ones first, best first */
    size_t option_count;
    size_t open_count;
    int32_t *base_ranks; /* by node id */
    size_t base_rank_count;
    int32_t first_new_rank;
    struct pr_origin *origins; /* by node id */
    size_t origin_count;
};

/* Start from { 0 }. */
struct pr_expansion {
    size_t *bought; /* by open option: how many of its first nodes are bought */
    struct pr_placement placement;
    char *topology_value; /* a copy, since the placement's would not outlive the planned nodes */
    int64_t placed;
    bool whole;
};

void pr_expander_open(struct pr_expander *expander, struct pr_supply *supply,
                      const struct pr_job *job);
void pr_expander_gather_options(struct pr_expander *expander, const struct pr_buy_filter *filter);
void pr_expander_close(struct pr_expander *expander);

/* An expansion that buys nothing yet. */
struct pr_expansion pr_expander_new_expansion(const struct pr_expander *expander);

/* Plans the expansion's nodes and no other new one, and gives all its candidates. */
void pr_expander_stage(struct pr_expander *expander, struct pr_expansion *expansion,
                       struct pr_bitmap *candidates);

/* Sets the expansion's count of pods and its topology value from its placement. */
void pr_expander_tally(struct pr_expansion *expansion);

/* Places the job on its candidates and on the nodes in expansion->bought, those of the `preferred`
 * option first. No other new node is planned meanwhile. */
void pr_expander_try(struct pr_expander *expander, size_t preferred,
                     struct pr_expansion *expansion);

/* Drops the new nodes that hold nothing. Returns whether the placement is valid without them. */
bool pr_expander_drop_unused(struct pr_expander *expander, struct pr_expansion *expansion);

/* Takes the expansion over and tries it. If it places at least `least` pods it replaces `best`,
 * less its unused nodes. Returns whether it did. */
bool pr_expander_improve(struct pr_expander *expander, size_t preferred,
                         struct pr_expansion *expansion, int64_t least, struct pr_expansion *best);

/* waste.c. The share that stays idle, summed over resources, with `pods` of each set on `bought[i]`
 * nodes of each option. */
double pr_expander_waste(const struct pr_expander *expander,
                         const struct pr_expansion_option *options, const size_t *bought,
                         size_t count, const int64_t *pods);

/* The index of a new node among its option's, or SIZE_MAX for a node that is not new. */
size_t pr_expander_locate(const struct pr_expander *expander, pr_node_id node, size_t *option);

/* limits.c: why the options cannot make up what the placement lacks. */
void pr_expander_describe_limits(const struct pr_expander *expander,
                                 const struct pr_placement *placement, struct pr_buffer *why);

void pr_expander_free_expansion(struct pr_expansion *expansion);

/* balance.c. A digest of the node's domains in the job's spreads other than by host; 0 if the job
 * has no spread. */
uint64_t pr_expander_domains(const struct pr_expander *expander, pr_node_id node);

/* For a job with topology spread: improves `best` by buying evenly across the domains. */
void pr_expander_balance(struct pr_expander *expander, size_t preferred, struct pr_expansion *best);

#endif
