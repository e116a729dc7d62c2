/* The section `holds`. */
#include "config/config.h"

#define DEFAULT_IMAGE "registry.k8s.io/pause:3.10"
enum {
    DEFAULT_MAX_PLACEHOLDERS = 2000
};

int pr_config_read_holds(const struct pr_section *root, struct pr_config *config)
{
    static const char *const methods[] = {
        [PR_HOLD_BY_PODS - 1] = "pods",
        [PR_HOLD_BY_EXTENDER - 1] = "extender",
        [PR_HOLD_BY_NOTHING - 1] = "none",
        NULL,
    };
    bool buys_by_pods = config->node_groups.type == &pr_pods_provider;
    int index = buys_by_pods              ? PR_HOLD_BY_PODS - 1
                : config->extender.listen ? PR_HOLD_BY_EXTENDER - 1
                                          : -1;
    struct pr_section section;

    if (!config->holds.image)
        config->holds.image = pr_strdup(DEFAULT_IMAGE);
    config->holds.max_placeholders = DEFAULT_MAX_PLACEHOLDERS;
    if (pr_section_child(root, "holds", &section) < 0 ||
        pr_section_allow(&section, PR_WORDS("method", "image", "max_placeholders")) < 0 ||
        pr_section_choice(&section, "method", methods, &index) < 0 ||
        pr_section_text(&section, "image", &config->holds.image) < 0 ||
        pr_section_integer(&section, "max_placeholders", 1, INT32_MAX,
                           &config->holds.max_placeholders) < 0)
        return -1;
    config->holds.method = (enum pr_hold_method)(index + 1);
    if (buys_by_pods && config->holds.method != PR_HOLD_BY_PODS)
        return pr_section_fail(&section, "method", "must be \"pods\", as node_groups.provider is");
    return *config->holds.image ? 0 : pr_section_fail(&section, "image", "must not be empty");
}
