/* What each kind of provider gives to provider.c. */
#ifndef PR_GROUPS_KINDS_H
#define PR_GROUPS_KINDS_H

#include "groups/provider.h"

/* The first member of each provider's own struct. */
struct pr_provider {
    void (*stop)(struct pr_provider *provider);
    pr_millis (*run)(struct pr_provider *provider);         /* or NULL */
    json_t *(*changes)(const struct pr_provider *provider); /* or NULL */
};

struct pr_provider *pr_cluster_api_start(const struct pr_cluster_api_settings *settings,
                                         const struct pr_provider_host *host, struct pr_error *err);
struct pr_provider *pr_exec_start(const struct pr_exec_settings *settings,
                                  const struct pr_provider_host *host, struct pr_error *err);

/* Logs a warning, unless the previous round did. Both rounds' complaints are JSON objects. */
void pr_complain_once(const json_t *before, json_t *now, const char *message);

static inline char *pr_copy_text(const char *text)
{
    return text && *text ? pr_strdup(text) : NULL;
}

#endif
