/* The provider that leaves buying to the cluster's autoscaler. It only switches that on: the work
 * is done in holds/placeholders/. */
#include <stdlib.h>

#include "providers/provider_type.h"
#include "supply/autoscaler.h"

/* Its only setting is the provision time. */
static int read_config(const struct pr_section *section, void *own)
{
    *(pr_millis *)own = PR_DEFAULT_PROVISION_TIME;
    if (pr_section_allow(section, PR_WORDS("provider", "provision_time")) < 0)
        return -1;
    return pr_section_positive_duration(section, "provision_time", own);
}

static bool same_settings(const void *a, const void *b)
{
    return *(const pr_millis *)a == *(const pr_millis *)b;
}

static struct pr_provider *start(const void *own, const struct pr_provider_host *host,
                                 struct pr_error *err PR_UNUSED)
{
    pr_supply_use_autoscaler(host->supply, *(const pr_millis *)own);
    return pr_alloc(sizeof(struct pr_provider));
}

static void stop(struct pr_provider *provider)
{
    free(provider);
}

const struct pr_provider_type pr_pods_provider = {
    .name = "pods",
    .settings_size = sizeof(pr_millis),
    .read_config = read_config,
    .same_settings = same_settings,
    .start = start,
    .stop = stop,
};
