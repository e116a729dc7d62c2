#include "model/admission.h"

#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/mounts.h"
#include "model/private.h"
#include "model/requests.h"
#include "model/taints.h"

void pr_each_container(const struct pr_field *spec,
                       void (*visit)(const struct pr_field *container, const void *context),
                       const void *context)
{
    static const char *const keys[] = { "containers", "initContainers" };

    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        struct pr_field list = pr_field_list(spec, keys[i]);

        PR_EACH_ITEM (container, &list)
            if (container.value)
                visit(&container, context);
    }
}

bool pr_list_has(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (pr_same_text(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

void pr_fill_resources(json_t *parent, const char *side, json_t *defaults)
{
    const char *resource;
    json_t *quantity;

    json_object_foreach (defaults, resource, quantity) {
        json_t *map = pr_json_ensure_object(pr_json_ensure_object(parent, "resources"), side);

        if (!json_object_get(map, resource))
            pr_json_set(map, resource, json_incref(quantity));
    }
}

struct pr_quantity_text pr_quantity_shown(const char *resource, pr_quantity quantity)
{
    return pr_amount_text(resource, pr_quantity_amount(resource, quantity));
}

static void default_container(const struct pr_field *container, PR_UNUSED const void *context)
{
    pr_fill_resources(container->value, "requests",
                      pr_json_at(container->value, "resources.limits"));
}

/* Adds to `defaults` the pod-level requests that the server would give the pod as it now is, where
 * they are larger. */
static void raise_pod_level(const struct pr_field *spec, json_t *defaults)
{
    struct pr_field known = pr_field_root(spec->reader, defaults, "");
    struct pr_sums sums;

    pr_sum_requests(spec, NULL, &sums);
    for (size_t i = 0; i < sums.count; i++) {
        const char *resource = sums.items[i].resource;
        struct pr_field earlier = pr_field_entry(&known, resource);

        if ((sums.items[i].pod_level || strcmp(resource, "cpu") == 0 ||
             strcmp(resource, "memory") == 0) &&
            sums.items[i].value >= pr_field_quantity(&earlier, 0))
            pr_json_set_text(defaults, resource,
                             pr_quantity_shown(resource, sums.items[i].value).text);
    }
}

/* Pod-level requests are defaulted before LimitRanges are applied up to Kubernetes 1.36, and after
 * from 1.37. Where no kubelet tells the version, the larger of the two counts. */
static void default_resources(const struct pr_cluster *cluster, const char *namespace_name,
                              const struct pr_field *spec)
{
    json_t *pod_level =
        json_object_size(pr_json_at(spec->value, "resources.limits")) ? json_object() : NULL;

    pr_each_container(spec, default_container, NULL);
    if (pod_level && cluster->kubelet_minor < 37)
        raise_pod_level(spec, pod_level);
    pr_fill_from_limit_ranges(cluster, namespace_name, spec);
    if (pod_level && (cluster->kubelet_minor >= 37 || !cluster->kubelet_minor))
        raise_pod_level(spec, pod_level);
    pr_fill_resources(spec->value, "requests", pod_level);
    json_decref(pod_level);
}

static const struct pr_priority_class *find_priority_class(const struct pr_cluster *cluster,
                                                           const char *name)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_PRIORITY_CLASS];
    const struct pr_priority_class *found =
        pr_cluster_object(cluster, PR_KIND_PRIORITY_CLASS, "", name);

    for (size_t i = 0; !name && i < classes->count; i++) {
        const struct pr_priority_class *class = (const void *)classes->items[i];

        if (class->is_default && (!found || class->value < found->value))
            found = class;
    }
    return found;
}

bool pr_class_priority(const struct pr_cluster *cluster, const char *name, int32_t *priority)
{
    const struct pr_priority_class *found = find_priority_class(cluster, name);

    /* Every cluster has the two system classes, though files seldom list them. */
    if (found || !name)
        *priority = found ? found->value : 0;
    else if (strcmp(name, "system-cluster-critical") == 0)
        *priority = 2000000000;
    else if (strcmp(name, "system-node-critical") == 0)
        *priority = 2000001000;
    else
        return false;
    return true;
}

static enum pr_pod_info_result apply_priority(const struct pr_cluster *cluster,
                                              const struct pr_field *spec)
{
    const char *name = pr_read_text(spec, "priorityClassName");
    const struct pr_priority_class *class = find_priority_class(cluster, name);
    int32_t priority = 0;

    if (!pr_class_priority(cluster, name, &priority)) {
        pr_fail(spec->reader->err, "PriorityClass \"%s\" does not exist", name);
        return PR_POD_INFO_MISSING;
    }
    int32_t given = pr_read_int32(spec, "priority", priority);
    if (name && given != priority) {
        pr_field_fail_at(spec, "priority", "is %d, but PriorityClass \"%s\" gives %d", (int)given,
                         name, (int)priority);
        return PR_POD_INFO_INVALID;
    }
    pr_json_set(spec->value, "priority", json_integer(given));
    if (class && !name)
        pr_json_set_text(spec->value, "priorityClassName", class->meta.name);
    if (class && class->never_preempts)
        pr_json_set_text(spec->value, "preemptionPolicy", "Never");
    return PR_POD_INFO_OK;
}

void pr_check_runtime_class(const struct pr_field *root)
{
    struct pr_field overhead = pr_field_map(root, "overhead.podFixed");
    struct pr_field scheduling = pr_field_map(root, "scheduling");
    struct pr_sums sums;
    size_t count;

    pr_sum_map(&overhead, &sums);
    (void)pr_read_label_map(&scheduling, "nodeSelector");
    (void)pr_read_tolerations(&scheduling, &count);
}

static bool same_quantities(const struct pr_field *a, const struct pr_field *b)
{
    PR_EACH_ENTRY (entry, a) {
        struct pr_field other = pr_field_entry(b, entry.key);

        if (!other.value || pr_field_quantity(&entry, 0) != pr_field_quantity(&other, 0))
            return false;
    }
    return json_object_size(a->value) == json_object_size(b->value);
}

static void merge_runtime_class(const struct pr_field *class, const char *name,
                                const struct pr_field *spec)
{
    struct pr_field fixed = pr_field_map(class, "overhead.podFixed"),
                    overhead = pr_field_map(spec, "overhead");
    struct pr_field selector = pr_field_map(class, "scheduling.nodeSelector");
    struct pr_field tolerations = pr_field_list(class, "scheduling.tolerations");

    if (json_object_size(overhead.value) && !same_quantities(&overhead, &fixed))
        pr_field_fail(&overhead, "is not that of RuntimeClass \"%s\"", name);
    if (fixed.value)
        pr_json_set(spec->value, "overhead", json_incref(fixed.value));
    PR_EACH_ENTRY (entry, &selector)
        pr_add_node_selector(spec, entry.key, pr_field_text(&entry), "RuntimeClass", name);
    PR_EACH_ITEM (toleration, &tolerations)
        if (toleration.value)
            pr_add_toleration(spec, json_incref(toleration.value));
}

static enum pr_pod_info_result apply_runtime_class(const struct pr_cluster *cluster,
                                                   const struct pr_field *spec)
{
    const char *name = pr_read_text(spec, "runtimeClassName");
    const struct pr_document *document =
        pr_cluster_object(cluster, PR_KIND_RUNTIME_CLASS, "", name);

    if (!name)
        return PR_POD_INFO_OK;
    if (!document) {
        pr_fail(spec->reader->err, "RuntimeClass \"%s\" does not exist", name);
        return PR_POD_INFO_MISSING;
    }
    json_t *object = pr_document_load(document);
    struct pr_field class = pr_field_root(spec->reader, object, "");
    pr_check_runtime_class(&class);
    if (spec->reader->failed)
        pr_fail_at(spec->reader->err, "RuntimeClass \"%s\"", name);
    else
        merge_runtime_class(&class, name, spec);
    json_decref(object);
    return spec->reader->failed ? PR_POD_INFO_INVALID : PR_POD_INFO_OK;
}

/* The newest, and among those the first by name. */
static const char *default_storage_class(const struct pr_cluster *cluster)
{
    const struct pr_objects *classes = &cluster->objects[PR_KIND_STORAGE_CLASS];
    const struct pr_storage_class *found = NULL;

    for (size_t i = 0; i < classes->count; i++) {
        const struct pr_storage_class *class = (const void *)classes->items[i];

        if (class->is_default && (!found || class->created > found->created))
            found = class;
    }
    return found ? found->meta.name : "";
}

static void default_ephemeral_volumes(const struct pr_cluster *cluster, const struct pr_field *spec)
{
    struct pr_field volumes = pr_field_list(spec, "volumes");

    PR_EACH_ITEM (volume, &volumes) {
        struct pr_field claim = pr_field_map(&volume, "ephemeral.volumeClaimTemplate");

        if (claim.value && !pr_read_class_name(&claim))
            pr_json_set_text(pr_json_ensure_object(claim.value, "spec"), "storageClassName",
                             default_storage_class(cluster));
    }
}

static void validate_resources(const struct pr_field *parent, PR_UNUSED const void *context)
{
    struct pr_field requests = pr_field_map(parent, "resources.requests");
    struct pr_field limits = pr_field_map(parent, "resources.limits");

    PR_EACH_ENTRY (request, &requests) {
        struct pr_field limit = pr_field_entry(&limits, request.key);
        pr_quantity wanted = pr_field_quantity(&request, 0), most = pr_field_quantity(&limit, 0);

        if (!pr_is_pod_resource(request.key))
            pr_field_fail(&request, "is neither a standard resource nor a name with a domain");
        else if (limit.value && wanted > most)
            pr_field_fail(&request, "%s is above the limit of %s",
                          pr_quantity_shown(request.key, wanted).text,
                          pr_quantity_shown(request.key, most).text);
    }
}

static void validate(const struct pr_field *spec)
{
    struct pr_field pod_level = pr_field_map(spec, "resources.requests");
    struct pr_sums sums;

    pr_each_container(spec, validate_resources, NULL);
    validate_resources(spec, NULL);
    if (!pod_level.value)
        return;
    pr_sum_containers(spec, NULL, &sums);
    PR_EACH_ENTRY (request, &pod_level) {
        const struct pr_sum *sum = pr_sums_find(&sums, request.key);

        if (sum && sum->value > pr_field_quantity(&request, 0))
            pr_field_fail(&request, "is below the %s that the containers ask for",
                          pr_quantity_shown(request.key, sum->value).text);
    }
}

enum pr_pod_info_result pr_admit(const struct pr_cluster *cluster, const char *namespace_name,
                                 const struct pr_admission *admission, const struct pr_field *spec)
{
    if (!json_array_size(pr_field_list(spec, "containers").value)) {
        pr_field_fail_at(spec, "containers", "a pod needs at least one");
        return PR_POD_INFO_INVALID;
    }
    /* A pod's ephemeral PVCs are made later, so even a dry run has not judged them. */
    default_ephemeral_volumes(cluster, spec);
    if (admission->pod) {
        pr_check_ephemeral_claims(cluster, namespace_name, spec);
        return spec->reader->failed ? PR_POD_INFO_INVALID : PR_POD_INFO_OK;
    }
    default_resources(cluster, namespace_name, spec);
    pr_check_limit_ranges(cluster, namespace_name, spec);
    pr_apply_namespace_defaults(cluster, namespace_name, spec);
    if (admission->adds_tolerations)
        pr_tolerate_extended_resources(spec);
    validate(spec);
    if (spec->reader->failed)
        return PR_POD_INFO_INVALID;
    enum pr_pod_info_result result = apply_priority(cluster, spec);
    return result == PR_POD_INFO_OK ? apply_runtime_class(cluster, spec) : result;
}
