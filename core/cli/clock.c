#include "cli/clock.h"

#include <stdlib.h>
#include <time.h>

static int64_t micros_on(clockid_t clock)
{
    struct timespec time;

    if (clock_gettime(clock, &time) < 0)
        abort(); /* only for a clock that the kernel lacks */
    return (int64_t)time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

struct pr_instant pr_system_now(PR_UNUSED void *context)
{
    return (struct pr_instant){ .wall = micros_on(CLOCK_REALTIME) / 1000,
                                .steady = micros_on(CLOCK_BOOTTIME) / 1000 };
}

int64_t pr_system_micros(PR_UNUSED void *context)
{
    return micros_on(CLOCK_BOOTTIME);
}
