/* A rule between pods, for one pod set. Each kind is a count of certain pods in each domain of a
 * topology: affinity wants it above 0, spread near the lowest, and all others at 0. */
#ifndef PR_FIT_RULE_H
#define PR_FIT_RULE_H

#include "fit/status.h"
#include "fit/topology.h"

/* One bit for each of a job's pod sets. */
typedef uint32_t pr_set_mask;
#define PR_SET_BIT(set) ((pr_set_mask)1 << (set))

struct pr_rule {
    enum pr_reason kind;
    const char *subject;
    const struct pr_topology *topology;
    int64_t *counts; /* by domain */
    int64_t total;
    int64_t *nominated;        /* by node, or NULL: nominees count on their own node only */
    pr_set_mask matching_sets; /* the sets whose pods it counts */
    bool feeds_itself;
    /* Of spread. `counts` is the lower half of `lows`, a tree in which each entry is the least of
     * its two children. */
    int64_t *lows;
    int64_t max_skew;
    int64_t self_weight;
    bool too_few_domains;
};

/* Takes `counts`, by node, and makes them the rule's counts by domain. */
void pr_rule_start(struct pr_rule *rule, const int64_t *counts, size_t node_limit);
void pr_rule_free(struct pr_rule *rule);

/* `count` may be negative. */
void pr_rule_add(struct pr_rule *rule, pr_node_id node, int64_t count);

/* How many pods of its set the rule lets onto the node, one after the other. An affinity rule
 * does not know of the first pod's exemption. */
int64_t pr_rule_room(const struct pr_rule *rule, pr_node_id node);

/* Whether pods of the job can make it admit a node that it does not admit now. */
static inline bool pr_rule_may_open(const struct pr_rule *rule)
{
    return rule->matching_sets &&
           (rule->kind == PR_CAUSE_AFFINITY || rule->kind == PR_CAUSE_SPREAD);
}

/* Of spread: the count that skew is measured from, and the most that a domain may reach while no
 * other changes. */
int64_t pr_spread_floor(const struct pr_rule *rule);
int64_t pr_spread_ceiling(const struct pr_rule *rule, uint32_t domain);

#endif
