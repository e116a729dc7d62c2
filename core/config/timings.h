/* The `timings` section of the configuration. */
#ifndef PR_CONFIG_TIMINGS_H
#define PR_CONFIG_TIMINGS_H

#include "files/section.h"
#include "kube/election.h"

struct pr_timings {
    struct pr_lease_timing lease;
    pr_millis silence_limit;
};

/* Sets the defaults, and then what the file says. */
int pr_config_read_timings(const struct pr_section *root, struct pr_timings *timings);

#endif
