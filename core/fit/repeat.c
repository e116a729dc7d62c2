/* Over the repeats of a run every count grows linearly, so what a rule limits (a count less the
 * lowest of several) is convex. If the first repeat and the last are allowed, all between are. */
#include "fit/repeat.h"

#include "fit/room.h"
#include "fit/volumes.h"

static struct pr_spot spot_of(const struct pr_trial *trial, size_t step)
{
    struct pr_spot spot = trial->lots[trial->steps[step].lot].spot;

    spot.count = trial->steps[step].count;
    return spot;
}

/* Leaves its steps in place either way. */
static bool repeat(struct pr_trial *trial, size_t start, size_t end, int64_t times)
{
    for (size_t step = start; step < end; step++) {
        struct pr_spot spot = spot_of(trial, step);

        pr_trial_put_vouched(trial, spot.set, spot.node, spot.count * (times - 1));
    }
    for (size_t step = start; step < end; step++) {
        struct pr_spot spot = spot_of(trial, step);

        if (trial->steps[step].vouched)
            pr_trial_put_vouched(trial, spot.set, spot.node, spot.count);
        else if (pr_room(trial, spot.set, spot.node, spot.count, PR_WAIVE_NOTHING) == spot.count)
            pr_trial_put(trial, spot.set, spot.node, spot.count);
        else
            return false;
    }
    return true;
}

static bool can_repeat(struct pr_trial *trial, size_t start, size_t end, int64_t times)
{
    bool can = repeat(trial, start, end, times);

    pr_trial_undo(trial, end);
    return can;
}

/* By the sets' counts, and by each step's node taken alone. */
static int64_t most_repeats(struct pr_trial *trial, size_t start)
{
    int64_t pods[PR_MOST_POD_SETS] = { 0 };
    int64_t most = INT64_MAX;

    for (size_t step = start; step < trial->step_count && most >= PR_FEWEST_REPEATS; step++) {
        struct pr_spot spot = spot_of(trial, step);
        int64_t room;

        /* Which volumes are left does not change linearly. */
        if (trial->volumes && pr_volumes_are_shared_out(trial->volumes, spot.set))
            return 0;
        room = pr_room(trial, spot.set, spot.node, INT64_MAX, PR_WAIVE_OPENING);
        pods[spot.set] += spot.count;
        most = PR_MIN(most, room / spot.count);
        most = PR_MIN(most, pr_trial_missing(trial, spot.set) / pods[spot.set]);
    }
    return most;
}

void pr_repeat_steps(struct pr_trial *trial, size_t mark)
{
    size_t end = trial->step_count;
    int64_t low = PR_FEWEST_REPEATS, high;

    if (mark == end)
        return;
    high = most_repeats(trial, mark);
    if (high < low || !can_repeat(trial, mark, end, 1) || !can_repeat(trial, mark, end, low))
        return;
    if (can_repeat(trial, mark, end, high))
        low = high;
    while (low < high) {
        int64_t middle = high - (high - low) / 2;

        if (can_repeat(trial, mark, end, middle))
            low = middle;
        else
            high = middle - 1;
    }
    repeat(trial, mark, end, low);
}
