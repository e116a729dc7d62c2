/* How much a pod on a node spoils that node for the jobs to come. */
#ifndef PR_FIT_WASTE_H
#define PR_FIT_WASTE_H

#include "fit/trial.h"

#define PR_NO_FIT UINT32_MAX

enum {
    PR_WASTE_BITS = 26
};

/* The resources that are weighed for one set. */
struct pr_scales {
    const struct pr_trial *trial;
    uint32_t set;
    struct pr_scale *items; /* cpu, memory, and then the extended resources by name */
    size_t count;
    const struct pr_outline *main_device; /* the first that the set asks for, or NULL */
    float rarity[PR_MACHINE_MODELS];
    uint32_t *wastes; /* by node, before the trial's own pods */
};

/* They are the trial's, and made on first use. */
const struct pr_scales *pr_scales_of(struct pr_trial *trial, uint32_t set);
void pr_scales_destroy(struct pr_scales *scales); /* may be NULL */

uint32_t pr_waste_beside_own_pods(const struct pr_scales *scales, pr_node_id node);

/* Lower is better. PR_NO_FIT only if a resource is short; whether a pod fits is for pr_room(). */
static inline uint32_t pr_waste(const struct pr_scales *scales, pr_node_id node)
{
    return scales->trial->first_lot[node] ? pr_waste_beside_own_pods(scales, node)
                                          : scales->wastes[node];
}

#endif
