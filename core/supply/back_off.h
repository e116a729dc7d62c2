/* How long buying pauses after a failure, for a node group and for an autoscaler alike. */
#ifndef PR_SUPPLY_BACK_OFF_H
#define PR_SUPPLY_BACK_OFF_H

#include "base/times.h"

#define PR_FIRST_BACK_OFF (5 * PR_MINUTE)
#define PR_LONGEST_BACK_OFF (30 * PR_MINUTE)
#define PR_BACK_OFF_MEMORY (3 * PR_HOUR)

enum {
    PR_MAX_UNUSED_ORDERS = 3,
    PR_MAX_CAUSE_BYTES = 400,
};

/* `last` is 0 for the first. */
static inline pr_millis pr_next_back_off(pr_millis last)
{
    return PR_MIN(PR_MAX(2 * last, PR_FIRST_BACK_OFF), PR_LONGEST_BACK_OFF);
}

#endif
