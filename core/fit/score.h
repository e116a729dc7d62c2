/* Scoring: how much a pod would fragment a node for the jobs to come. */
#ifndef PR_FIT_SCORE_H
#define PR_FIT_SCORE_H

#include "fit/cycle.h"

#define PR_NO_FIT UINT32_MAX

enum {
    PR_SCORE_BITS = 26
};

/* The resources that are weighed for one set. */
struct pr_weights {
    const struct pr_cycle *cycle;
    uint32_t set;
    struct pr_weight *items; /* cpu, memory, and then the extended resources by name */
    size_t count;
    const struct pr_score_cache *main_device; /* the first that the set asks for, or NULL */
    float rarity[PR_MACHINE_MODELS];
    uint32_t *scores; /* by node, before the cycle's own pods */
};

/* They are the cycle's, and made on first use. */
const struct pr_weights *pr_weights_of(struct pr_cycle *cycle, uint32_t set);
void pr_weights_destroy(struct pr_weights *weights); /* may be NULL */

uint32_t pr_score_beside_own_pods(const struct pr_weights *weights, pr_node_id node);

/* Lower is better. PR_NO_FIT only if a resource is short; whether a pod fits is for pr_room(). */
static inline uint32_t pr_score(const struct pr_weights *weights, pr_node_id node)
{
    return weights->cycle->first_assumed[node] ? pr_score_beside_own_pods(weights, node)
                                               : weights->scores[node];
}

#endif
