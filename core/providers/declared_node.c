#include "providers/declared_node.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/labels.h"
#include "model/quantity.h"

enum {
    MAX_SLICE_DEVICES = 128
};

json_t *pr_declared_node_create(void)
{
    json_t *node =
        json_pack("{ss ss s{s{ss ss}} s{s[]} s{s{ss} s[{ss ss}]}}", "apiVersion", "v1", "kind",
                  "Node", "metadata", "labels", "kubernetes.io/os", "linux", "kubernetes.io/arch",
                  "amd64", "spec", "taints", "status", "allocatable", "pods", "110", "conditions",
                  "type", "Ready", "status", "True");

    if (!node)
        pr_out_of_memory();
    return node;
}

int pr_declared_node_resource(json_t *node, const char *name, const char *quantity,
                              struct pr_error *err)
{
    pr_quantity amount = 0;

    if (*quantity && pr_quantity_parse(quantity, &amount, err) < 0)
        return pr_fail_at(err, "%s", name);
    if (amount < 0)
        return pr_fail(err, "%s: \"%s\" is negative", name, quantity);
    if (amount > 0)
        pr_json_set_text(pr_json_at(node, "status.allocatable"), name, quantity);
    return 0;
}

int pr_declared_node_resources(json_t *node, const json_t *resources, struct pr_error *err)
{
    const char *name;
    json_t *value;

    json_object_foreach ((json_t *)resources, name, value) {
        char *text = json_is_string(value)   ? pr_strdup(json_string_value(value))
                     : json_is_number(value) ? pr_format("%.15g", json_number_value(value))
                                             : NULL;
        int rc = text ? pr_declared_node_resource(node, name, text, err)
                      : pr_fail(err, "%s is not a quantity", name);

        free(text);
        if (rc < 0)
            return -1;
    }
    return 0;
}

void pr_declared_node_label(json_t *node, const char *key, const char *value)
{
    pr_json_set_text(pr_json_at(node, "metadata.labels"), key, value);
}

int pr_declared_node_taint(json_t *node, const json_t *taint, struct pr_error *err)
{
    const char *key = pr_json_text_or(taint, "key", "");
    const char *effect = pr_json_text_or(taint, "effect", "");
    json_t *taints = pr_json_at(node, "spec.taints");

    if (!*key || (strcmp(effect, "NoSchedule") != 0 && strcmp(effect, "PreferNoSchedule") != 0 &&
                  strcmp(effect, "NoExecute") != 0))
        return pr_fail(err, "a taint needs a key, and the effect NoSchedule, PreferNoSchedule or "
                            "NoExecute");
    for (size_t i = json_array_size(taints); i-- > 0;)
        if (pr_same_text(pr_json_text(json_array_get(taints, i), "key"), key) &&
            pr_same_text(pr_json_text(json_array_get(taints, i), "effect"), effect))
            (void)json_array_remove(taints, i);
    pr_json_append(taints, json_pack("{ss ss ss}", "key", key, "value",
                                     pr_json_text_or(taint, "value", ""), "effect", effect));
    return 0;
}

/* The text before the first "=", which the caller frees; or NULL. */
static char *key_of(const char *text)
{
    const char *equals = strchr(text, '=');
    json_t *probe = json_string(text);
    bool valid = probe && equals && equals != text;

    json_decref(probe);
    return valid ? pr_strndup(text, (size_t)(equals - text)) : NULL;
}

int pr_declared_node_read_resource(json_t *node, const char *text, struct pr_error *err)
{
    char *name = key_of(text);
    int rc = name ? pr_declared_node_resource(node, name, text + strlen(name) + 1, err)
                  : pr_fail(err, "\"%s\" is not NAME=QUANTITY", text);

    free(name);
    return rc;
}

int pr_declared_node_read_label(json_t *node, const char *text, struct pr_error *err)
{
    char *key = key_of(text);

    if (!key)
        return pr_fail(err, "\"%s\" is not KEY=VALUE", text);
    pr_declared_node_label(node, key, text + strlen(key) + 1);
    free(key);
    return 0;
}

int pr_declared_node_read_taint(json_t *node, const char *text, struct pr_error *err)
{
    char *key = pr_strdup(text), *effect = strrchr(key, ':'), *value;
    json_t *taint = json_object();
    int rc;

    if (effect) {
        *effect++ = '\0';
        pr_json_set_text(taint, "effect", effect);
    }
    value = strchr(key, '=');
    if (value) {
        *value++ = '\0';
        pr_json_set_text(taint, "value", value);
    }
    pr_json_set_text(taint, "key", key);
    rc = pr_declared_node_taint(node, taint, err) < 0 ? pr_fail_at(err, "\"%s\"", text) : 0;
    json_decref(taint);
    free(key);
    return rc;
}

int pr_declared_node_read_attach_limit(json_t *node, const char *text, struct pr_error *err)
{
    char *driver = key_of(text);
    int64_t count = 0;
    bool valid = driver && pr_label_number(text + strlen(driver) + 1, &count) && count >= 0 &&
                 count <= INT32_MAX;

    if (count > 0 && valid)
        pr_json_set(pr_json_ensure_object(node, "attachLimits"), driver, json_integer(count));
    free(driver);
    return valid ? 0 : pr_fail(err, "\"%s\" is not DRIVER=COUNT", text);
}

int pr_declared_node_devices(json_t *node, const char *driver, int64_t count, struct pr_error *err)
{
    if (!*driver || count < 0 || count > MAX_SLICE_DEVICES)
        return pr_fail(err, "devices need a driver, and a count from 0 to %d", MAX_SLICE_DEVICES);
    if (!count)
        return 0;
    if (!pr_json_at(node, "resourceSlices"))
        pr_json_set(node, "resourceSlices", json_array());
    json_t *slices = pr_json_at(node, "resourceSlices"), *devices = json_array();

    for (int i = 0; i < count; i++)
        pr_json_append(devices, json_pack("{so s{s{ss}}}", "name", json_sprintf("gpu-%d", i),
                                          "attributes", "type", "string", "gpu"));
    pr_json_append(slices, json_pack("{so s{so si} so}", "driver", pr_json_string(driver), "pool",
                                     "name", json_sprintf("pool-%zu", json_array_size(slices)),
                                     "resourceSliceCount", 1, "devices", devices));
    return 0;
}

int pr_declared_node_read_devices(json_t *node, const char *text, struct pr_error *err)
{
    char *driver = key_of(text);
    int64_t count = 0;
    int rc = driver && pr_label_number(text + strlen(driver) + 1, &count)
                 ? pr_declared_node_devices(node, driver, count, err)
                 : pr_fail(err, "\"%s\" is not DRIVER=COUNT", text);

    free(driver);
    return rc;
}

bool pr_declared_node_is_usable(const json_t *node)
{
    return pr_json_at(node, "status.allocatable.cpu") &&
           pr_json_at(node, "status.allocatable.memory");
}
