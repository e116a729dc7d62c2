/* How much a pod on a node spoils that node for the jobs to come. */
#ifndef PR_FIT_WASTE_H
#define PR_FIT_WASTE_H

#include "fit/trial.h"

#define PR_NO_FIT UINT32_MAX

enum {
    PR_WASTE_BITS = 26
};

/* The resources that are weighed for one set. They are the trial's, and made on first use. */
const struct pr_scales *pr_scales_of(struct pr_trial *trial, uint32_t set);
void pr_scales_destroy(struct pr_scales *scales); /* may be NULL */

/* Lower is better. PR_NO_FIT if one of the weighed resources is short. */
uint32_t pr_waste(const struct pr_scales *scales, pr_node_id node);

#endif
