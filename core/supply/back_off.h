/* Exponential back-off of buying after a failure, for a node group and for an autoscaler alike. */
#ifndef PR_SUPPLY_BACK_OFF_H
#define PR_SUPPLY_BACK_OFF_H

#include <jansson.h>
#include <stdbool.h>

#include "base/times.h"

#define PR_FIRST_BACK_OFF (5 * PR_MINUTE)
#define PR_LONGEST_BACK_OFF (30 * PR_MINUTE)
#define PR_BACK_OFF_MEMORY (3 * PR_HOUR)

enum {
    PR_MAX_UNUSED_ORDERS = 3,
    PR_MAX_CAUSE_BYTES = 400,
};

/* Start from { 0 }. All times here are on the wall clock. */
struct pr_back_off {
    pr_millis time; /* of the latest change; 0 if there is nothing to remember */
    pr_millis until;
    pr_millis duration;
    int64_t unused; /* orders in a row whose nodes served no grant */
    char cause[PR_MAX_CAUSE_BYTES + 1];
};

/* Bad or missing fields count as 0. */
struct pr_back_off pr_back_off_from_json(const json_t *stored);
json_t *pr_back_off_to_json(const struct pr_back_off *back_off);

/* False if it is empty, too old, or dated so far ahead that it would never be replaced. */
bool pr_back_off_is_remembered(const struct pr_back_off *back_off, pr_millis now);

/* Starts a pause twice as long as the last. */
void pr_back_off_double(struct pr_back_off *back_off, pr_millis now, const char *cause);

/* Counts an order, or with `used` ends the run of unused ones. Returns whether that changed it. */
bool pr_back_off_count(struct pr_back_off *back_off, pr_millis now, pr_millis ordered, bool used);

#endif
