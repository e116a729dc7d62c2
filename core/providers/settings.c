#include "providers/registry.h"

#include <stdlib.h>

const char *pr_provider_name(enum pr_provider_kind kind)
{
    static const char *const names[] = {
        [PR_PROVIDER_NONE] = "none",
        [PR_PROVIDER_CLUSTER_API] = "cluster-api",
        [PR_PROVIDER_EXEC] = "exec",
        [PR_PROVIDER_SIMULATED] = "simulated",
    };

    return names[kind];
}

void pr_groups_settings_free(struct pr_groups_settings *settings)
{
    free(settings->cluster_api.kubeconfig);
    free(settings->cluster_api.namespace_name);
    free(settings->cluster_api.cluster_name);
    free(settings->cluster_api.selector);
    free(settings->cluster_api.api_group);
    free(settings->cluster_api.default_architecture);
    for (char **word = settings->exec.command; word && *word; word++)
        free(*word);
    free(settings->exec.command);
    free(settings->exec.namespace_name);
    pr_groups_free(settings->listed, settings->listed_count);
    for (size_t i = 0; i < settings->simulated_count; i++) {
        free(settings->simulated[i].name);
        json_decref(settings->simulated[i].node);
    }
    free(settings->simulated);
    *settings = (struct pr_groups_settings){ 0 };
}

static bool same_cluster_api(const struct pr_cluster_api_settings *a,
                             const struct pr_cluster_api_settings *b)
{
    return pr_same_text(a->kubeconfig, b->kubeconfig) &&
           pr_same_text(a->namespace_name, b->namespace_name) &&
           pr_same_text(a->cluster_name, b->cluster_name) &&
           pr_same_text(a->selector, b->selector) && pr_same_text(a->api_group, b->api_group) &&
           pr_same_text(a->default_architecture, b->default_architecture);
}

static bool same_exec(const struct pr_exec_settings *a, const struct pr_exec_settings *b)
{
    size_t i = 0;

    if (a->time_limit != b->time_limit || a->poll_interval != b->poll_interval ||
        !pr_same_text(a->namespace_name, b->namespace_name))
        return false;
    if (!a->command || !b->command)
        return a->command == b->command;
    while (a->command[i] && pr_same_text(a->command[i], b->command[i]))
        i++;
    return !a->command[i] && !b->command[i];
}

static bool same_simulated(const struct pr_simulated_group *a, const struct pr_simulated_group *b)
{
    return pr_same_text(a->name, b->name) && json_equal(a->node, b->node) && a->size == b->size &&
           a->min == b->min && a->max == b->max && a->stock == b->stock &&
           a->priority == b->priority && a->price == b->price && a->boot_time == b->boot_time &&
           a->provision_time == b->provision_time;
}

bool pr_groups_settings_equal(const struct pr_groups_settings *a,
                              const struct pr_groups_settings *b)
{
    if (a->provider != b->provider || a->simulated_count != b->simulated_count)
        return false;
    for (size_t i = 0; i < a->simulated_count; i++)
        if (!same_simulated(&a->simulated[i], &b->simulated[i]))
            return false;
    return same_cluster_api(&a->cluster_api, &b->cluster_api) && same_exec(&a->exec, &b->exec);
}
