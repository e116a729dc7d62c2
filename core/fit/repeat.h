/* Repeats a run of steps many times at the cost of a few. */
#ifndef PR_FIT_REPEAT_H
#define PR_FIT_REPEAT_H

#include "fit/cycle.h"

/* Fewer are done as quickly step by step. */
enum {
    PR_FEWEST_REPEATS = 4
};

/* Does the steps since `mark` again, as often as the rules and the sets' counts allow. Vouched
 * steps among them must be of this function's making. */
void pr_repeat_steps(struct pr_cycle *cycle, size_t mark);

#endif
