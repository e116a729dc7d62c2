#include "cli/clock.h"

#include "os/clock.h"

struct pr_instant pr_system_now(PR_UNUSED void *context)
{
    return pr_clock_now();
}

int64_t pr_system_micros(PR_UNUSED void *context)
{
    return pr_clock_micros();
}
