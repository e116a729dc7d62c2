/* The system's clocks. Both calls ignore `context`, and so fit struct pr_engine_io. */
#ifndef PR_CLI_CLOCK_H
#define PR_CLI_CLOCK_H

#include "base/times.h"

struct pr_instant pr_system_now(void *context);
int64_t pr_system_micros(void *context);

#endif
