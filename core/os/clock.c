#include "os/clock.h"

#include <event2/util.h>
#include <stdlib.h>
#include <time.h>

static int64_t micros_of(clockid_t clock)
{
    struct timespec now;

    if (clock_gettime(clock, &now) != 0)
        abort();
    return (int64_t)now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

int64_t pr_clock_micros(void)
{
    return micros_of(CLOCK_BOOTTIME);
}

pr_millis pr_clock_steady(void)
{
    return pr_clock_micros() / 1000;
}

struct pr_instant pr_clock_now(void)
{
    return (struct pr_instant){ micros_of(CLOCK_REALTIME) / 1000, pr_clock_steady() };
}

struct pr_instant pr_system_now(PR_UNUSED void *context)
{
    return pr_clock_now();
}

int64_t pr_system_micros(PR_UNUSED void *context)
{
    return pr_clock_micros();
}

struct event *pr_timer_create(struct event_base *base, event_callback_fn fire, void *context)
{
    struct event *timer = evtimer_new(base, fire, context);

    if (!timer)
        pr_out_of_memory();
    return timer;
}

void pr_timer_after(struct event *timer, pr_millis delay)
{
    pr_millis wait = PR_MAX(delay, 0);
    struct timeval time = { wait / 1000, wait % 1000 * 1000 };

    if ((delay == PR_NEVER ? event_del(timer) : event_add(timer, &time)) != 0)
        pr_out_of_memory();
}

void pr_timer_at(struct event *timer, pr_millis steady)
{
    pr_timer_after(timer, steady == PR_NEVER ? PR_NEVER : steady - pr_clock_steady());
}

uint64_t pr_random_below(uint64_t limit)
{
    uint64_t value;

    evutil_secure_rng_get_bytes(&value, sizeof(value));
    return limit ? value % limit : 0;
}

pr_millis pr_backoff(unsigned failures, pr_millis longest)
{
    pr_millis pause = PR_MIN(INT64_C(50) << PR_MIN(failures, 16), longest);

    return pause / 2 + (pr_millis)pr_random_below((uint64_t)pause / 2 + 1);
}
