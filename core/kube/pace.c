#include "kube/pace.h"

#include "base/alloc.h"

enum {
    FEWEST_IN_FLIGHT = 12,
    RESTS_PER_WRITE = 3,
    SHORTEST_REST = 2,
    LONGEST_REST = 64,
    WAKING_TIME = 2,
    SMOOTHING = 4,
};

void pr_pace_note_reply(struct pr_pace *pace, pr_millis latency)
{
    /* One write that hung must not slow down the many after it. */
    latency = PR_MIN(latency, (pr_millis)(RESTS_PER_WRITE + 1) * LONGEST_REST);
    pace->latency += (latency - pace->latency) / SMOOTHING;
    pace->has_read = true;
}

pr_millis pr_pace_rest(struct pr_pace *pace, size_t in_flight, pr_millis now)
{
    pr_millis rest = PR_MIN(pace->latency / RESTS_PER_WRITE, (pr_millis)LONGEST_REST);

    if (!pace->has_read || in_flight < FEWEST_IN_FLIGHT || rest < SHORTEST_REST ||
        now < pace->awake_until)
        return 0;
    pace->has_read = false;
    pace->awake_until = now + rest + WAKING_TIME;
    return rest;
}
