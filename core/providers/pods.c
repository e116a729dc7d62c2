/* The provider that leaves buying to the cluster's autoscaler. It only switches that on: the work
 * is done in holds/placeholders/. */
#include <stdlib.h>

#include "providers/provider_type.h"
#include "supply/autoscaler.h"

struct settings {
    pr_millis provision_time;
};

static int read_config(const struct pr_section *section, void *own)
{
    struct settings *settings = own;

    settings->provision_time = PR_DEFAULT_PROVISION_TIME;
    if (pr_section_allow(section, PR_WORDS("provider", "provision_time")) < 0)
        return -1;
    return pr_section_positive_duration(section, "provision_time", &settings->provision_time);
}

static bool same_settings(const void *a, const void *b)
{
    return ((const struct settings *)a)->provision_time ==
           ((const struct settings *)b)->provision_time;
}

static struct pr_provider *start(const void *own, const struct pr_provider_host *host,
                                 struct pr_error *err PR_UNUSED)
{
    pr_supply_use_autoscaler(host->supply, ((const struct settings *)own)->provision_time);
    return pr_alloc(sizeof(struct pr_provider));
}

static void stop(struct pr_provider *provider)
{
    free(provider);
}

const struct pr_provider_type pr_pods_provider = {
    .name = "pods",
    .settings_size = sizeof(struct settings),
    .read_config = read_config,
    .same_settings = same_settings,
    .start = start,
    .stop = stop,
};
