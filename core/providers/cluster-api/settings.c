/* The cluster-api provider's keys in `node_groups`. */
#include "providers/cluster-api/provider.h"

#include <stdlib.h>

int pr_capi_read_config(const struct pr_section *section, void *own)
{
    struct pr_cluster_api_settings *settings = own;

    if (pr_section_allow(section, PR_WORDS("provider", "kubeconfig", "namespace", "cluster_name",
                                           "selector", "api_group", "default_architecture")) < 0 ||
        pr_section_path(section, "kubeconfig", &settings->kubeconfig) < 0 ||
        pr_section_name(section, "namespace", &settings->namespace_name) < 0 ||
        pr_section_name(section, "cluster_name", &settings->cluster_name) < 0 ||
        pr_section_name(section, "selector", &settings->selector) < 0 ||
        pr_section_name(section, "default_architecture", &settings->default_architecture) < 0)
        return -1;
    return pr_section_name(section, "api_group", &settings->api_group);
}

bool pr_capi_same_settings(const void *left, const void *right)
{
    const struct pr_cluster_api_settings *a = left, *b = right;

    return pr_same_text(a->kubeconfig, b->kubeconfig) &&
           pr_same_text(a->namespace_name, b->namespace_name) &&
           pr_same_text(a->cluster_name, b->cluster_name) &&
           pr_same_text(a->selector, b->selector) && pr_same_text(a->api_group, b->api_group) &&
           pr_same_text(a->default_architecture, b->default_architecture);
}

void pr_capi_clear_settings(void *own)
{
    struct pr_cluster_api_settings *settings = own;

    free(settings->kubeconfig);
    free(settings->namespace_name);
    free(settings->cluster_name);
    free(settings->selector);
    free(settings->api_group);
    free(settings->default_architecture);
}
