/* Times and durations, in milliseconds, and how Kubernetes writes them. Reads no clock. */
#ifndef PR_BASE_TIMES_H
#define PR_BASE_TIMES_H

#include <stdint.h>

#include "base/error.h"

typedef int64_t pr_millis;

#define PR_SECOND INT64_C(1000)
#define PR_MINUTE (60 * PR_SECOND)
#define PR_HOUR (60 * PR_MINUTE)
#define PR_DAY (24 * PR_HOUR)
#define PR_NEVER INT64_MAX

/* One moment on both clocks. What is stored uses `wall`; what is waited for uses `steady`,
 * which a step of the system clock does not move. */
struct pr_instant {
    pr_millis wall; /* since 1970 */
    pr_millis steady;
};

/* Returned by value, so that `pr_time_text(t).text` can stand in an argument list. */
struct pr_time_text {
    char text[48];
};

/* As Go reads them: "90s", "1h30m", "1.5h", "0". Negative ones are refused. */
int pr_duration_parse(const char *text, pr_millis *duration, struct pr_error *err);
struct pr_time_text pr_duration_text(pr_millis duration);

/* RFC 3339. Text is written in UTC, in whole seconds or with the six decimals of a MicroTime. */
int pr_time_parse(const char *text, pr_millis *time, struct pr_error *err);
pr_millis pr_time_parse_or(const char *text, pr_millis fallback); /* text may be NULL */
struct pr_time_text pr_time_text(pr_millis time);
struct pr_time_text pr_micro_time_text(pr_millis time);

#endif
