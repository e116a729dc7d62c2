/* Kubernetes quantities, exact to a thousandth, and sums that stop at the largest value. */
#ifndef PR_MODEL_QUANTITY_H
#define PR_MODEL_QUANTITY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/quantity.h"

/* In thousandths, rounded away from zero as the API server does. At most INT64_MAX units either
 * way, so that sums cannot overflow. */
int pr_quantity_parse(const char *text, pr_quantity *quantity, struct pr_error *err);

/* Rounded up to the resource's unit in the model, and kept from 0 to INT64_MAX. */
int64_t pr_quantity_amount(const char *resource, pr_quantity quantity);

struct pr_quantity_text {
    char text[32];
};

/* The shortest exact form of an amount: "1500m" for cpu, "4Gi" for memory, "2k" or "8". */
struct pr_quantity_text pr_amount_text(const char *resource, int64_t amount);
struct pr_quantity_text pr_quantity_shown(const char *resource, pr_quantity quantity);

/* For values that are not negative. */
static inline int64_t pr_add_capped(int64_t a, int64_t b)
{
    int64_t sum;

    return __builtin_add_overflow(a, b, &sum) ? INT64_MAX : sum;
}

/* What is left of `amount`, never below 0. Neither may be negative. */
static inline int64_t pr_less(int64_t amount, int64_t taken)
{
    return amount > taken ? amount - taken : 0;
}

/* What pods and bookings leave of a node's resource. */
static inline int64_t pr_amount_free(int64_t allocatable, int64_t used, int64_t held)
{
    return pr_less(pr_less(allocatable, used), held);
}

static inline int64_t pr_multiply_capped(int64_t a, int64_t b)
{
    int64_t product;

    return __builtin_mul_overflow(a, b, &product) ? INT64_MAX : product;
}

#endif
