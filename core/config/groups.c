/* The `node_groups` section of the configuration. */
#include "config/config.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "providers/template_node.h"

#define DEFAULT_TIME_LIMIT PR_MINUTE
#define DEFAULT_POLL_INTERVAL (10 * PR_SECOND)

enum {
    MAX_SIMULATED_NODES = 100000, /* at the start */
    LONGEST_GROUP_NAME = 50,
};

static int read_name(const struct pr_section *section, const char *key, char **value)
{
    if (pr_section_text(section, key, value) < 0)
        return -1;
    return *value && !**value ? pr_section_fail(section, key, "must not be empty") : 0;
}

static int read_cluster_api(const struct pr_section *section,
                            struct pr_cluster_api_settings *settings)
{
    if (pr_section_allow(section, PR_WORDS("provider", "kubeconfig", "namespace", "cluster_name",
                                           "selector", "api_group", "default_architecture")) < 0 ||
        pr_section_path(section, "kubeconfig", &settings->kubeconfig) < 0 ||
        read_name(section, "namespace", &settings->namespace_name) < 0 ||
        read_name(section, "cluster_name", &settings->cluster_name) < 0 ||
        read_name(section, "selector", &settings->selector) < 0 ||
        read_name(section, "default_architecture", &settings->default_architecture) < 0)
        return -1;
    return read_name(section, "api_group", &settings->api_group);
}

/* *list is a new array, or NULL if the key is absent. */
static int read_strings(const struct pr_section *section, const char *key, const char *example,
                        json_t **list)
{
    bool valid;

    *list = NULL;
    if (pr_section_json(section, key, list) < 0)
        return -1;
    valid = !*list || json_is_array(*list);
    for (size_t i = 0; i < json_array_size(*list); i++)
        valid &= json_is_string(json_array_get(*list, i));
    if (valid)
        return 0;
    json_decref(*list);
    *list = NULL;
    return pr_section_fail(section, key, "must be a list of strings, such as [ %s ]", example);
}

static int read_command(const struct pr_section *section, char ***command)
{
    json_t *words;

    if (pr_section_require(section, "command") < 0 ||
        read_strings(section, "command", "\"./groups\", \"--region=north\"", &words) < 0)
        return -1;
    *command = pr_alloc_array(json_array_size(words) + 1, sizeof(**command));
    for (size_t i = 0; i < json_array_size(words); i++) {
        const char *word = json_string_value(json_array_get(words, i));

        (*command)[i] =
            i == 0 && strchr(word, '/') ? pr_section_resolve(section, word) : pr_strdup(word);
    }
    json_decref(words);
    return **command && ***command ? 0 : pr_section_fail(section, "command", "names no program");
}

static int read_exec(const struct pr_section *section, struct pr_exec_settings *settings)
{
    settings->time_limit = DEFAULT_TIME_LIMIT;
    settings->poll_interval = DEFAULT_POLL_INTERVAL;
    if (pr_section_allow(section, PR_WORDS("provider", "command", "time_limit", "poll_interval",
                                           "namespace")) < 0 ||
        read_command(section, &settings->command) < 0 ||
        read_name(section, "namespace", &settings->namespace_name) < 0 ||
        pr_section_positive_duration(section, "time_limit", &settings->time_limit) < 0)
        return -1;
    return pr_section_positive_duration(section, "poll_interval", &settings->poll_interval);
}

static int read_list(const struct pr_section *section, const char *key, const char *example,
                     pr_template_node_reader *read, json_t *node)
{
    struct pr_error cause;
    json_t *list;
    int rc = read_strings(section, key, example, &list);

    for (size_t i = 0; rc == 0 && i < json_array_size(list); i++)
        if (read(node, json_string_value(json_array_get(list, i)), &cause) < 0)
            rc = pr_section_fail(section, key, "%s", cause.text);
    json_decref(list);
    return rc;
}

static int read_quantity(const struct pr_section *section, const char *key, json_t *node)
{
    json_t *value = NULL, *resources = json_object();
    int rc = pr_section_json(section, key, &value);
    struct pr_error cause;

    if (value) {
        pr_json_set(resources, key, value);
        if (pr_template_node_resources(node, resources, &cause) < 0)
            rc = pr_section_fail(section, key, "%s", cause.text);
    }
    json_decref(resources);
    return rc;
}

static int read_node(const struct pr_section *section, json_t *node)
{
    if (read_quantity(section, "cpu", node) < 0 || read_quantity(section, "memory", node) < 0 ||
        read_list(section, "resources", "\"nvidia.com/gpu=8\"", pr_template_node_read_resource,
                  node) < 0 ||
        read_list(section, "labels", "\"pool=gpu\"", pr_template_node_read_label, node) < 0 ||
        read_list(section, "taints", "\"gpu=yes:NoSchedule\"", pr_template_node_read_taint, node) <
            0)
        return -1;
    return pr_template_node_is_usable(node)
               ? 0
               : pr_section_fail(section, NULL, "needs cpu and memory");
}

static int read_sizes(const struct pr_section *section, struct pr_simulated_group *group)
{
    if (pr_section_require(section, "max") < 0 ||
        pr_section_integer(section, "min", 0, MAX_SIMULATED_NODES, &group->min) < 0 ||
        pr_section_integer(section, "max", group->min, INT32_MAX, &group->max) < 0)
        return -1;
    group->size = group->min;
    group->stock = INT32_MAX;
    if (pr_section_integer(section, "size", group->min, PR_MIN(group->max, MAX_SIMULATED_NODES),
                           &group->size) < 0)
        return -1;
    return pr_section_integer(section, "stock", 0, INT32_MAX, &group->stock);
}

static int check_group_name(const struct pr_section *section,
                            const struct pr_groups_settings *settings, const char *name)
{
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")] ||
        strlen(name) > LONGEST_GROUP_NAME)
        return pr_section_fail(section, "name",
                               "must be at most %d lower-case letters, digits, dashes and dots",
                               LONGEST_GROUP_NAME);
    for (size_t i = 0; i + 1 < settings->simulated_count; i++)
        if (strcmp(settings->simulated[i].name, name) == 0)
            return pr_section_fail(section, "name", "there is a group \"%s\" already", name);
    return 0;
}

static int read_simulated_group(const struct pr_section *section, void *context)
{
    struct pr_groups_settings *settings = context;
    struct pr_simulated_group *group = &PR_APPEND(settings->simulated, settings->simulated_count);

    *group = (struct pr_simulated_group){ .node = pr_template_node_create(),
                                          .boot_time = PR_DEFAULT_BOOT_TIME,
                                          .provision_time = PR_DEFAULT_PROVISION_TIME };
    if (pr_section_allow(section, PR_WORDS("name", "size", "min", "max", "stock", "boot_time",
                                           "provision_time", "priority", "price", "cpu", "memory",
                                           "resources", "labels", "taints")) < 0 ||
        pr_section_require(section, "name") < 0 || read_name(section, "name", &group->name) < 0 ||
        check_group_name(section, settings, group->name) < 0 || read_sizes(section, group) < 0 ||
        pr_section_duration(section, "boot_time", &group->boot_time) < 0 ||
        pr_section_positive_duration(section, "provision_time", &group->provision_time) < 0 ||
        pr_section_integer(section, "priority", INT32_MIN, INT32_MAX, &group->priority) < 0 ||
        pr_section_number(section, "price", &group->price) < 0)
        return -1;
    if (group->price < 0)
        return pr_section_fail(section, "price", "must not be negative");
    return read_node(section, group->node);
}

int pr_config_read_groups(const struct pr_section *section, struct pr_groups_settings *settings)
{
    int provider = PR_PROVIDER_NONE;

    pr_groups_settings_free(settings);
    if (pr_section_require(section, "provider") < 0 ||
        pr_section_choice(section, "provider", PR_WORDS("none", "cluster-api", "exec", "simulated"),
                          &provider) < 0)
        return -1;
    settings->provider = (enum pr_provider_kind)provider;
    if (provider == PR_PROVIDER_CLUSTER_API)
        return read_cluster_api(section, &settings->cluster_api);
    if (provider == PR_PROVIDER_EXEC)
        return read_exec(section, &settings->exec);
    if (provider == PR_PROVIDER_NONE)
        return pr_section_allow(section, PR_WORDS("provider"));
    if (pr_section_allow(section, PR_WORDS("provider", "groups")) < 0 ||
        pr_section_require(section, "groups") < 0)
        return -1;
    return pr_section_each(section, "groups", read_simulated_group, settings);
}
