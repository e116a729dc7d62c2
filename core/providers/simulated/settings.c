/* The simulated provider's keys in `node_groups`. */
#include "providers/simulated/provider.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "providers/declared_node.h"

enum {
    MAX_SIMULATED_NODES = 100000, /* at the start */
    LONGEST_GROUP_NAME = 50,
};

static int read_list(const struct pr_section *section, const char *key, const char *example,
                     pr_declared_node_reader *read, json_t *node)
{
    struct pr_error cause;
    json_t *list;
    int rc = pr_section_strings(section, key, example, &list);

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
        if (pr_declared_node_resources(node, resources, &cause) < 0)
            rc = pr_section_fail(section, key, "%s", cause.text);
    }
    json_decref(resources);
    return rc;
}

static int read_node(const struct pr_section *section, json_t *node)
{
    if (read_quantity(section, "cpu", node) < 0 || read_quantity(section, "memory", node) < 0 ||
        read_list(section, "resources", "\"nvidia.com/gpu=8\"", pr_declared_node_read_resource,
                  node) < 0 ||
        read_list(section, "devices", "\"gpu.nvidia.com=8\"", pr_declared_node_read_devices, node) <
            0 ||
        read_list(section, "labels", "\"pool=gpu\"", pr_declared_node_read_label, node) < 0 ||
        read_list(section, "taints", "\"gpu=yes:NoSchedule\"", pr_declared_node_read_taint, node) <
            0)
        return -1;
    return pr_declared_node_is_usable(node)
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
                            const struct pr_simulated_settings *settings, const char *name)
{
    if (name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-.")] ||
        strlen(name) > LONGEST_GROUP_NAME)
        return pr_section_fail(section, "name",
                               "must be at most %d lower-case letters, digits, dashes and dots",
                               LONGEST_GROUP_NAME);
    for (size_t i = 0; i + 1 < settings->count; i++)
        if (strcmp(settings->groups[i].name, name) == 0)
            return pr_section_fail(section, "name", "there is a group \"%s\" already", name);
    return 0;
}

static int read_simulated_group(const struct pr_section *section, void *context)
{
    struct pr_simulated_settings *settings = context;
    struct pr_simulated_group *group = &PR_APPEND(settings->groups, settings->count);

    *group = (struct pr_simulated_group){ .node = pr_declared_node_create(),
                                          .boot_time = PR_DEFAULT_BOOT_TIME,
                                          .provision_time = PR_DEFAULT_PROVISION_TIME };
    if (pr_section_allow(section, PR_WORDS("name", "size", "min", "max", "stock", "boot_time",
                                           "provision_time", "priority", "price", "cpu", "memory",
                                           "resources", "devices", "labels", "taints")) < 0 ||
        pr_section_require(section, "name") < 0 ||
        pr_section_name(section, "name", &group->name) < 0 ||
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

int pr_simulated_read_config(const struct pr_section *section, void *own)
{
    if (pr_section_allow(section, PR_WORDS("provider", "groups")) < 0 ||
        pr_section_require(section, "groups") < 0)
        return -1;
    return pr_section_each(section, "groups", read_simulated_group, own);
}

static bool same_group(const struct pr_simulated_group *a, const struct pr_simulated_group *b)
{
    return pr_same_text(a->name, b->name) && json_equal(a->node, b->node) && a->size == b->size &&
           a->min == b->min && a->max == b->max && a->stock == b->stock &&
           a->priority == b->priority && a->price == b->price && a->boot_time == b->boot_time &&
           a->provision_time == b->provision_time;
}

bool pr_simulated_same_settings(const void *left, const void *right)
{
    const struct pr_simulated_settings *a = left, *b = right;
    bool same = a->count == b->count;

    for (size_t i = 0; same && i < a->count; i++)
        same = same_group(&a->groups[i], &b->groups[i]);
    return same;
}

void pr_simulated_clear_settings(void *own)
{
    struct pr_simulated_settings *settings = own;

    pr_groups_free(settings->listed, settings->listed_count);
    for (size_t i = 0; i < settings->count; i++) {
        free(settings->groups[i].name);
        json_decref(settings->groups[i].node);
    }
    free(settings->groups);
}
