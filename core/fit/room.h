/* How many more pods of a set a node takes in a cycle's present state, by every rule. */
#ifndef PR_FIT_ROOM_H
#define PR_FIT_ROOM_H

#include "fit/cycle.h"

/* Rules to leave out. A node still needs their labels. */
enum pr_waiver {
    PR_WAIVE_NOTHING = 0,
    PR_WAIVE_OWN_SPREAD = 1, /* spread that counts the set's own pods */
    PR_WAIVE_OPENING = 2,    /* all that the job's pods may yet satisfy: gives an upper bound */
};

/* At most `limit`. They can be scheduled there one after the other. */
int64_t pr_room(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t limit,
                enum pr_waiver waiver);

/* Why pr_room() gives 0. It does not ask whether the node is a candidate. */
struct pr_status pr_room_status(struct pr_cycle *cycle, uint32_t set, pr_node_id node);

int64_t pr_room_left_among_others(const struct pr_cycle *cycle,
                                  const struct pr_resource_view *resource_view, uint32_t set,
                                  pr_node_id node);

/* What the node has left of a resource for a pod of the set. */
static inline int64_t pr_room_left(const struct pr_cycle *cycle,
                                   const struct pr_resource_view *resource_view, uint32_t set,
                                   pr_node_id node)
{
    if (cycle->first_assumed[node] || pr_bitmap_has(&cycle->cluster->nominated, node) ||
        pr_cycle_preempts_on(cycle, node))
        return pr_room_left_among_others(cycle, resource_view, set, node);
    return pr_resource_view_free(cycle, resource_view, node);
}

/* Whether the set's next pod is the first to match its self-affinity, and so may go anywhere. */
bool pr_set_is_unseeded(const struct pr_cycle *cycle, uint32_t set);

/* How many rules make a pod of the set on one node matter to its pods on another. */
size_t pr_set_ties(const struct pr_cycle *cycle, uint32_t set);

#endif
