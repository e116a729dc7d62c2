/* Device taints, whether a device has them itself or from a DeviceTaintRule. */
#include "model/devices/private.h"

static bool names_device(const struct pr_device_taint_rule *rule, const struct pr_device *device)
{
    return rule->taint && (!rule->driver || rule->driver == device->slice->driver) &&
           (!rule->pool_name || rule->pool_name == device->slice->pool_name) &&
           (!rule->device_name || rule->device_name == device->name);
}

bool pr_taint_rules_may_match(const struct pr_cluster *cluster, const struct pr_device *device)
{
    const struct pr_objects *rules = &cluster->objects[PR_KIND_DEVICE_TAINT_RULE];

    for (size_t i = 0; i < rules->count; i++)
        if (names_device(rules->items[i], device))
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
    const struct pr_objects *rules = &cluster->objects[PR_KIND_DEVICE_TAINT_RULE];

    if (!pr_bitmap_has(&cluster->devices->tainted, device->id))
        return true;
    for (size_t i = 0; i < device->type->taint_count; i++)
        if (!pr_tolerates(tolerations, count, &device->type->taints[i]))
            return false;
    for (size_t i = 0; i < rules->count; i++) {
        const struct pr_device_taint_rule *rule = rules->items[i];

        if (names_device(rule, device) && !pr_tolerates(tolerations, count, rule->taint) &&
            selects_device(cluster, rule, device))
            return false;
    }
    return true;
}
