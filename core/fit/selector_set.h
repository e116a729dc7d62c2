/* Tests one pod's labels against many label selectors at once. Each selector belongs to one bit of
 * a mask, and a bit may have several, which must all match. */
#ifndef PR_FIT_SELECTOR_SET_H
#define PR_FIT_SELECTOR_SET_H

#include "model/labels.h"

struct pr_masked_selector {
    const struct pr_selector *selector; /* of pods, so without Gt and Lt; NULL matches nothing */
    uint64_t bit;
};

/* Borrows the array, in which the selectors of one bit must be adjacent. */
struct pr_selector_set *pr_selector_set_create(const struct pr_masked_selector *selectors,
                                               size_t count);
void pr_selector_set_destroy(struct pr_selector_set *set);

/* The bits that have a selector which the labels fail. */
uint64_t pr_selector_set_failed(const struct pr_selector_set *set, const struct pr_labels *labels);

#endif
