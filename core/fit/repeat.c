/* Repeats a run of steps in bulk, and finds how often by bisection. Over the repeats every count
 * grows linearly, so what a rule limits (a count less the lowest of several) is convex. If the
 * first repeat and the last are allowed, all between are. */
#include "fit/fill.h"

static struct pr_assignment assignment_of(const struct pr_cycle *cycle, size_t step)
{
    struct pr_assignment assignment = cycle->assumed_pods[cycle->steps[step].assumed].assignment;

    assignment.count = cycle->steps[step].count;
    return assignment;
}

/* The steps that it assumes stay in the cycle, also on failure. */
static bool repeat(struct pr_cycle *cycle, size_t start, size_t end, int64_t times)
{
    for (size_t step = start; step < end; step++) {
        struct pr_assignment assignment = assignment_of(cycle, step);

        pr_cycle_put_vouched(cycle, assignment.set, assignment.node,
                             assignment.count * (times - 1));
    }
    for (size_t step = start; step < end; step++) {
        struct pr_assignment assignment = assignment_of(cycle, step);

        if (cycle->steps[step].vouched)
            pr_cycle_put_vouched(cycle, assignment.set, assignment.node, assignment.count);
        else if (pr_room(cycle, assignment.set, assignment.node, assignment.count,
                         PR_WAIVE_NOTHING) == assignment.count)
            pr_cycle_put(cycle, assignment.set, assignment.node, assignment.count);
        else
            return false;
    }
    return true;
}

static bool can_repeat(struct pr_cycle *cycle, size_t start, size_t end, int64_t times)
{
    bool can = repeat(cycle, start, end, times);

    pr_cycle_undo(cycle, end);
    return can;
}

/* An upper bound on repeats, by the sets' counts and by each step's node taken alone. */
static int64_t most_repeats(struct pr_cycle *cycle, size_t start)
{
    int64_t pods[PR_MAX_POD_SETS] = { 0 };
    int64_t most = INT64_MAX;

    for (size_t step = start; step < cycle->step_count && most >= PR_FEWEST_REPEATS; step++) {
        struct pr_assignment assignment = assignment_of(cycle, step);
        int64_t room;

        /* Bisection over repeats needs room that falls linearly. A filter's volumes or devices that
         * span nodes do not. */
        if (pr_filters_have_trait(cycle, assignment.set, PR_ORDER_MATTERS))
            return 0;
        room = pr_room(cycle, assignment.set, assignment.node, INT64_MAX, PR_WAIVE_OPENING);
        pods[assignment.set] += assignment.count;
        most = PR_MIN(most, room / assignment.count);
        most = PR_MIN(most, pr_cycle_missing(cycle, assignment.set) / pods[assignment.set]);
    }
    return most;
}

void pr_repeat_steps(struct pr_cycle *cycle, size_t mark)
{
    size_t end = cycle->step_count;
    int64_t low = PR_FEWEST_REPEATS, high;

    if (mark == end)
        return;
    high = most_repeats(cycle, mark);
    if (high < low || !can_repeat(cycle, mark, end, 1) || !can_repeat(cycle, mark, end, low))
        return;
    if (can_repeat(cycle, mark, end, high))
        low = high;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;

        if (can_repeat(cycle, mark, end, middle))
            low = middle;
        else
            high = middle - 1;
    }
    repeat(cycle, mark, end, low);
}
