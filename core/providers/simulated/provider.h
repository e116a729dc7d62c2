/* The simulated provider, and the ways in which a test can make it misbehave. */
#ifndef PR_PROVIDERS_SIMULATED_PROVIDER_H
#define PR_PROVIDERS_SIMULATED_PROVIDER_H

#include "providers/registry.h"

/* Comes in as what a good provider would do. */
struct pr_call_fate {
    pr_millis delay;
    bool applied; /* provided that the version still holds by then */
    enum pr_resize_result answer;
};

struct pr_boot_fate {
    pr_millis time;
    bool fails;
    pr_millis drain_time; /* how long it and its node stay once it is removed */
};

struct pr_simulated_faults {
    void *context;
    void (*call)(void *context, const struct pr_resize *resize, struct pr_call_fate *fate);
    void (*boot)(void *context, const char *group, struct pr_boot_fate *fate);
    void (*applied)(void *context, const struct pr_resize *resize);
};

struct pr_provider *pr_simulated_start(const struct pr_groups_settings *settings,
                                       const struct pr_provider_host *host);

/* Any of the functions may be NULL. */
void pr_simulated_set_faults(struct pr_provider *provider,
                             const struct pr_simulated_faults *faults);

/* The controller has restarted, or with NULL is down. Calls under way go on, unanswered. */
void pr_simulated_reconnect(struct pr_provider *provider, struct pr_supply *supply);

/* The caller frees them with pr_groups_free(). */
struct pr_group *pr_simulated_groups(const struct pr_provider *provider, size_t *count);

#endif
