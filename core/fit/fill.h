/* Greedy strategies that put as many of a set's missing pods into a scope as go, without search. */
#ifndef PR_FIT_FILL_H
#define PR_FIT_FILL_H

#include "fit/packing.h"

/* The strategies that go step by step stop after looking at this many nodes. */
#define PR_MAX_FILL_WORK UINT64_C(8000000)

/* Puts as many of the set's missing pods on the node as go, up to `most`, and returns how many. */
int64_t pr_fill_node(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t most);

/* Picks the strategy that suits the set's rules. It makes no choice among the domains that topology
 * annotations name: see pr_fill(). */
void pr_fill_anywhere(struct pr_cycle *cycle, uint32_t set, struct pr_scope scope,
                      enum pr_style style);

/* Whether pr_fill_anywhere() places as many of the set as any order of pods could. */
bool pr_fill_is_exact(const struct pr_cycle *cycle, uint32_t set);

/* Water-filling, for a set whose only cross-node rule is this spread. */
void pr_fill_to_level(struct pr_cycle *cycle, uint32_t set, const struct pr_rule *spread,
                      struct pr_scope scope, enum pr_style style);

/* For any rules and sets: round robin over the domains of each set's widest spread. */
void pr_fill_round_robin(struct pr_cycle *cycle, pr_set_mask sets, struct pr_scope scope,
                         enum pr_style style);

/* Node by node, with the mix of all sets that uses its resources most evenly. */
void pr_fill_mixed(struct pr_cycle *cycle, struct pr_scope scope);

/* Fewer repeats are done as quickly step by step. */
enum {
    PR_FEWEST_REPEATS = 4
};

/* Does the steps since `mark` again, at the cost of a few, as often as the rules and the sets'
 * counts allow. Vouched steps among them must be of this function's making. */
void pr_repeat_steps(struct pr_cycle *cycle, size_t mark);

#endif
