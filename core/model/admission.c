#include "model/admission.h"

#include <string.h>

#include "base/json.h"
#include "model/mounts.h"
#include "model/private.h"
#include "model/requests.h"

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

    for (struct pr_containers walk = { .spec = spec }; pr_next_container(&walk);)
        pr_fill_resources(walk.container.value, "requests",
                          pr_json_at(walk.container.value, "resources.limits"));
    if (pod_level && cluster->kubelet_minor < 37)
        raise_pod_level(spec, pod_level);
    pr_fill_from_limit_ranges(cluster, namespace_name, spec);
    if (pod_level && (cluster->kubelet_minor >= 37 || !cluster->kubelet_minor))
        raise_pod_level(spec, pod_level);
    pr_fill_resources(spec->value, "requests", pod_level);
    json_decref(pod_level);
}

struct priority_class {
    struct pr_object meta;
    int32_t value;
    bool is_default;
    bool never_preempts;
};

static void read_priority_class(const struct pr_field *root, void *object)
{
    struct priority_class *class = object;

    class->value = pr_read_int32(root, "value", 0);
    class->is_default = pr_read_bool(root, "globalDefault");
    class->never_preempts = pr_read_is(root, "preemptionPolicy", "Never");
}

const struct pr_decoder pr_priority_class_decoder = {
    .size = sizeof(struct priority_class),
    .paths = PR_PATHS("value", "globalDefault", "preemptionPolicy"),
    .read = read_priority_class,
};

/* Of several defaults, the lowest counts. */
static const struct priority_class *find_priority_class(const struct pr_cluster *cluster,
                                                        const char *name)
{
    const struct priority_class *class, *found = NULL;

    if (name)
        return pr_cluster_object(cluster, PR_KIND_PRIORITY_CLASS, "", name);
    for (size_t i = 0; (class = pr_cluster_object_at(cluster, PR_KIND_PRIORITY_CLASS, NULL, i));
         i++)
        if (class->is_default && (!found || class->value < found->value))
            found = class;
    return found;
}

bool pr_class_priority(const struct pr_cluster *cluster, const char *name, int32_t *priority)
{
    const struct priority_class *found = find_priority_class(cluster, name);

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
    const struct priority_class *class = find_priority_class(cluster, name);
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

/* The newest, and among those the first by name. */
static const char *default_storage_class(const struct pr_cluster *cluster)
{
    const struct pr_storage_class *class, *found = NULL;

    for (size_t i = 0; (class = pr_cluster_object_at(cluster, PR_KIND_STORAGE_CLASS, NULL, i)); i++)
        if (class->is_default && (!found || class->created > found->created))
            found = class;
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

static void validate_resources(const struct pr_field *parent)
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

    for (struct pr_containers walk = { .spec = spec }; pr_next_container(&walk);)
        validate_resources(&walk.container);
    validate_resources(spec);
    if (!pod_level.value)
        return;
    pr_sum_containers(spec, &sums);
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
    /* A guess, since their plugins may be off. A probe is made only where there are none. */
    if (!admission->is_known)
        pr_apply_namespace_defaults(cluster, namespace_name, spec);
    if (admission->adds_tolerations)
        pr_tolerate_extended_resources(spec);
    validate(spec);
    if (spec->reader->failed)
        return PR_POD_INFO_INVALID;
    enum pr_pod_info_result result = apply_priority(cluster, spec);
    return result == PR_POD_INFO_OK ? pr_apply_runtime_class(cluster, spec) : result;
}
