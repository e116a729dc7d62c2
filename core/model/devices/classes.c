/* DeviceClasses and DeviceTaintRules: the two kinds that speak of devices by selector. */
#include <stdlib.h>

#include "model/devices/private.h"

static uint64_t digest_spec(const json_t *object)
{
    return PR_DIGEST(object, "spec", "metadata.creationTimestamp");
}

static void read_class(const struct pr_field *root, void *object)
{
    struct pr_device_class *class = object;
    struct pr_field spec = pr_field_map(root, "spec");

    class->selectors = pr_read_device_selectors(&spec);
    class->extended_resource = pr_read_name(&spec, "extendedResourceName");
    class->created = pr_time_parse_or(pr_read_text(root, "metadata.creationTimestamp"), 0);
    class->faulty = root->reader->failed;
}

/* The newest class serves a resource, and of equally new ones the first by name. */
static void choose_serving(struct pr_cluster *cluster)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_DEVICE_CLASS];
    struct pr_devices *all = pr_devices_of(cluster);

    all->serving_count = 0;
    for (size_t i = 0; i < classes->count; i++) {
        const struct pr_device_class *class = (const struct pr_device_class *)classes->items[i];
        size_t at = 0;

        if (!class->extended_resource)
            continue;
        while (at < all->serving_count &&
               all->serving[at]->extended_resource != class->extended_resource)
            at++;
        if (at == all->serving_count)
            PR_APPEND(all->serving, all->serving_count) = class;
        else if (class->created > all->serving[at]->created)
            all->serving[at] = class;
    }
}

static bool index_class(struct pr_cluster *cluster, void *before, void *after)
{
    const struct pr_device_class *old = before, *class = after;

    choose_serving(cluster);
    if ((old && old->extended_resource) || (class && class->extended_resource)) {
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

static const struct pr_device_taint_rule *rule_at(const struct pr_cluster *cluster, size_t index)
{
    return (const struct pr_device_taint_rule *)cluster->objects[PR_KIND_DEVICE_TAINT_RULE]
        .items[index];
}

static bool names_device(const struct pr_device_taint_rule *rule, const struct pr_device *device)
{
    return rule->taint && (!rule->driver || rule->driver == device->slice->driver) &&
           (!rule->pool_name || rule->pool_name == device->slice->pool_name) &&
           (!rule->device_name || rule->device_name == device->name);
}

bool pr_taint_rules_may_match(const struct pr_cluster *cluster, const struct pr_device *device)
{
    for (size_t i = 0; i < cluster->objects[PR_KIND_DEVICE_TAINT_RULE].count; i++)
        if (names_device(rule_at(cluster, i), device))
            return true;
    return false;
}

/* A selector that fails is taken to match, which is the cautious reading. */
static bool selects_device(const struct pr_cluster *cluster,
                           const struct pr_device_taint_rule *rule, const struct pr_device *device)
{
    const struct pr_device_class *class =
        pr_cluster_object(cluster, PR_KIND_DEVICE_CLASS, "", rule->class_name);

    if (rule->class_name && !(class && pr_device_may_pass(class->selectors, device)))
        return false;
    return pr_device_may_pass(rule->selectors, device);
}

bool pr_device_is_tolerated(const struct pr_cluster *cluster, const struct pr_device *device,
                            const struct pr_toleration *tolerations, size_t count)
{
    if (!pr_bitmap_has(&cluster->devices->tainted, device->id))
        return true;
    for (size_t i = 0; i < device->type->taint_count; i++)
        if (!pr_tolerates(tolerations, count, &device->type->taints[i]))
            return false;
    for (size_t i = 0; i < cluster->objects[PR_KIND_DEVICE_TAINT_RULE].count; i++) {
        const struct pr_device_taint_rule *rule = rule_at(cluster, i);

        if (names_device(rule, device) && !pr_tolerates(tolerations, count, rule->taint) &&
            selects_device(cluster, rule, device))
            return false;
    }
    return true;
}

const struct pr_decoder pr_device_class_decoder = {
    .size = sizeof(struct pr_device_class),
    .digest = digest_spec,
    .read = read_class,
    .index = index_class,
};
const struct pr_decoder pr_taint_rule_decoder = {
    .size = sizeof(struct pr_device_taint_rule),
    .digest = digest_spec,
    .read = read_rule,
    .index = index_rule,
};
