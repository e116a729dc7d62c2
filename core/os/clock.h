/* The system's clocks, and timers on the event loop. */
#ifndef PR_OS_CLOCK_H
#define PR_OS_CLOCK_H

#include <event2/event.h>

#include "base/times.h"

/* Steady time goes on while the machine is suspended, so a lease cannot outlive a sleep. */
pr_millis pr_clock_steady(void);
int64_t pr_clock_micros(void); /* steady too */
struct pr_instant pr_clock_now(void);

/* The same as callbacks, which ignore `context`. */
struct pr_instant pr_system_now(void *context);
int64_t pr_system_micros(void *context);

/* The caller frees it with event_free(). */
struct event *pr_timer_create(struct event_base *base, event_callback_fn fire, void *context);

/* Each replaces an earlier setting. PR_NEVER stops the timer. */
void pr_timer_after(struct event *timer, pr_millis delay);
void pr_timer_at(struct event *timer, pr_millis steady);

/* A random number from 0 to limit - 1, for jitter and names. Not for secrets. */
uint64_t pr_random_below(uint64_t limit);

/* The pause after this many failures in a row: a tenth of a second at first, then longer. */
pr_millis pr_backoff(unsigned failures, pr_millis longest);

#endif
