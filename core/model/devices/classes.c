/* DeviceClasses and DeviceTaintRules: the two kinds that speak of devices by selector. */
#include "model/devices/private.h"

static void read_class(const struct pr_field *root, void *object)
{
    struct pr_device_class *class = object;
    struct pr_field spec = pr_field_map(root, "spec");

    class->selectors = pr_read_device_selectors(&spec);
    class->extended_resource = pr_read_name(&spec, "extendedResourceName");
    class->created = pr_time_parse_or(pr_read_text(root, "metadata.creationTimestamp"), 0);
    class->faulty = root->reader->failed;
}

static void mark_serving(struct pr_cluster *cluster, const char *resource)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_DEVICE_CLASS];
    const struct pr_device_class *serving = pr_class_serving(cluster, resource);

    for (size_t i = 0; i < classes->count; i++) {
        struct pr_device_class *class = classes->items[i];

        if (class->extended_resource == resource)
            class->serves = class == serving;
    }
}

static bool index_class(struct pr_cluster *cluster, void *before, void *after)
{
    const struct pr_device_class *old = before, *class = after;
    int served = old && old->extended_resource, serves = class && class->extended_resource;

    pr_devices_of(cluster)->serving_count += (size_t)(serves - served);
    if (served)
        mark_serving(cluster, old->extended_resource);
    if (serves)
        mark_serving(cluster, class->extended_resource);
    if (served || serves) {
        pr_nodes_serve_extended(cluster);
        PR_BITMAP_EACH (node, &cluster->existing)
            pr_tell_node(cluster, node, PR_NODE_CHANGED);
    }
    pr_tell_booked_nodes(cluster);
    return true;
}

static void read_rule(const struct pr_field *root, void *object)
{
    struct pr_device_taint_rule *rule = object;
    struct pr_field selector = pr_field_map(root, "spec.deviceSelector");
    struct pr_field field = pr_field_map(root, "spec.taint");
    struct pr_taint *taint = pr_pool_array(root->reader->pool, 1, sizeof *taint);

    rule->driver = pr_read_name(&selector, "driver");
    rule->pool_name = pr_read_name(&selector, "pool");
    rule->device_name = pr_read_name(&selector, "device");
    rule->class_name = pr_read_name(&selector, "deviceClassName");
    rule->selectors = pr_read_device_selectors(&selector);
    rule->taint = pr_read_device_taint(&field, taint) ? taint : NULL;
}

static bool index_rule(struct pr_cluster *cluster, PR_UNUSED void *before, PR_UNUSED void *after)
{
    pr_pools_mark_tainted(cluster);
    pr_tell_booked_nodes(cluster);
    return true;
}

const struct pr_decoder pr_device_class_decoder = {
    .size = sizeof(struct pr_device_class),
    .paths = PR_PATHS("spec", "metadata.creationTimestamp"),
    .read = read_class,
    .index = index_class,
};
const struct pr_decoder pr_taint_rule_decoder = {
    .size = sizeof(struct pr_device_taint_rule),
    .paths = PR_PATHS("spec"),
    .read = read_rule,
    .index = index_rule,
};
