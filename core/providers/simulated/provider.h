/* The simulated provider, and the ways in which a test can make it misbehave. */
#ifndef PR_PROVIDERS_SIMULATED_PROVIDER_H
#define PR_PROVIDERS_SIMULATED_PROVIDER_H

#include "providers/registry.h"

struct pr_simulated_group {
    char *name;
    json_t *node; /* the Node that its machines become */
    int64_t size;
    int64_t min;
    int64_t max;
    int64_t stock; /* how many of its machines can have a node; the others hang */
    int64_t priority;
    double price;
    pr_millis boot_time;
    pr_millis provision_time;
};

#define PR_DEFAULT_BOOT_TIME PR_MINUTE

struct pr_simulated_settings {
    struct pr_simulated_group *groups;
    size_t count;
    struct pr_group *listed; /* real groups, to be simulated from where they stand */
    size_t listed_count;
};

extern const struct pr_provider_type pr_simulated_provider;

/* settings.c */
int pr_simulated_read_config(const struct pr_section *section, void *own);
bool pr_simulated_same_settings(const void *left, const void *right);
void pr_simulated_clear_settings(void *own);

/* Fault injection: each struct comes in filled with what a good provider would do. */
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

/* Any of the functions may be NULL. */
void pr_simulated_set_faults(struct pr_provider *provider,
                             const struct pr_simulated_faults *faults);

/* The controller has restarted, or with NULL is down. Calls under way go on, unanswered. */
void pr_simulated_reconnect(struct pr_provider *provider, struct pr_supply *supply);

/* The caller frees them with pr_groups_free(). */
struct pr_group *pr_simulated_groups(const struct pr_provider *provider, size_t *count);

#endif
