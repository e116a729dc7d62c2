/* What the providers share. */
#ifndef PR_PROVIDERS_PROVIDER_TYPE_H
#define PR_PROVIDERS_PROVIDER_TYPE_H

#include "kube/client.h"
#include "providers/registry.h"

/* The first member of each provider's own struct. */
struct pr_provider {
    const struct pr_provider_type *type; /* set by the registry */
    pr_millis list_time; /* how long a list may take beyond the API server's answers */
};

extern const struct pr_provider_type pr_cluster_api_provider, pr_exec_provider;

/* How a provider tells its host. The first takes the groups over. */
void pr_provider_report(const struct pr_provider_host *host, struct pr_group *groups, size_t count);
void pr_provider_report_outage(const struct pr_provider_host *host, const char *why);
void pr_provider_answer(const struct pr_provider_host *host, uint64_t ticket,
                        enum pr_resize_result result, const char *message);

enum pr_resize_result pr_resize_result_of(const struct pr_api_reply *reply);

/* Logs a warning, unless the previous round did. Both rounds' complaints are JSON objects. */
void pr_complain_once(const json_t *before, json_t *now, const char *message);

#endif
