/* One line on standard error that tells how far a long job is, if that is a terminal. */
#ifndef PR_CLI_PROGRESS_H
#define PR_CLI_PROGRESS_H

#include "base/alloc.h"

void pr_progress_start(void);

/* Shows nothing in the first half second, and then a few times a second. */
void pr_progress_show(const char *format, ...) PR_PRINTF(1, 2);

/* Call it before anything else is printed. */
void pr_progress_clear(void);

#endif
