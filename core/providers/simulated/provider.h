/* The simulated provider and its settings. */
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

#endif
