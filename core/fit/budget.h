/* A limit on the time that a search may take. A search that has spent its budget finds no more
 * room and so ends soon; its result means nothing. */
#ifndef PR_FIT_BUDGET_H
#define PR_FIT_BUDGET_H

#include <stdbool.h>
#include <stdint.h>

enum {
    PR_EFFORT_PER_CLOCK_READING = 2048
};

/* Start from the first three. Time counts from the first reading, so small searches take none. */
struct pr_budget {
    void *context;
    int64_t (*micros)(void *context);
    int64_t limit;
    int64_t deadline;
    uint64_t effort;
    bool spent;
    bool resumable; /* it ran out in work that is cached, so the next turn gets further */
};

/* `effort` is in nodes or rules looked at. Returns whether the budget is spent; NULL never is. */
static inline bool pr_budget_spend(struct pr_budget *budget, uint64_t effort)
{
    if (!budget)
        return false;
    budget->effort += effort;
    if (budget->effort >= PR_EFFORT_PER_CLOCK_READING && !budget->spent) {
        int64_t now = budget->micros(budget->context);

        if (!budget->deadline)
            budget->deadline = now + budget->limit;
        budget->spent = now >= budget->deadline;
        budget->effort = 0;
    }
    return budget->spent;
}

#endif
