/* One line on standard error that tells how far a long job is, if that is a terminal. */
#ifndef PR_CLI_PROGRESS_H
#define PR_CLI_PROGRESS_H

#include <stdbool.h>

#include "base/times.h"

struct pr_progress {
    pr_millis due; /* steady */
    bool shown;
};

struct pr_progress pr_progress_start(void);

/* Shows nothing in the first half second, and then a few times a second. */
void pr_progress_show(struct pr_progress *progress, const char *format, ...) PR_PRINTF(2, 3);

/* Call it before anything else is printed. */
void pr_progress_clear(struct pr_progress *progress);

#endif
