#include "model/kind.h"

#include <string.h>

#include "model/devices/private.h"
#include "model/mounts.h"

static bool has_runtime_class(const json_t *pod_spec)
{
    return json_string_length(json_object_get(pod_spec, "runtimeClassName")) > 0;
}

static bool has_mounts(const json_t *pod_spec)
{
    json_t *volumes = json_object_get(pod_spec, "volumes"), *source = NULL;
    const char *key = NULL;

    for (size_t i = 0; i < json_array_size(volumes); i++)
        json_object_foreach (json_array_get(volumes, i), key, source)
            if (!json_is_null(source) && pr_is_mount_source(key))
                return true;
    return false;
}

#define FOR_VOLUMES                                                                                \
    .needed_by = PR_NEEDED_BY_USERS, .is_used_by = has_mounts, .requeues = PR_REQUEUES_BY_FILTER

static bool has_claims(const json_t *pod_spec)
{
    return json_array_size(json_object_get(pod_spec, "resourceClaims")) > 0;
}

#define DRA "resource.k8s.io"
#define FOR_DEVICES                                                                                \
    .needed_by = PR_NEEDED_BY_USERS, .is_used_by = has_claims, .requeues = PR_REQUEUES_BY_FILTER

#define ADMISSION "admissionregistration.k8s.io"
/* These only tell which pods need a dry run. requests/dry_runs.c requeues for them. */
#define FOR_DRY_RUNS                                                                               \
    .affects_admission = true, .needed_by = PR_NEEDED_BY_NONE, .requeues = PR_REQUEUES_NONE

/* clang-format off */
static const struct pr_kind_info kinds[PR_KIND_COUNT] = {
    [PR_KIND_NODE] = { "Node", "", "v1", "nodes", .must_be_served = true },
    [PR_KIND_POD] = { "Pod", "", "v1", "pods",
        .namespaced = true, .must_be_served = true, .busy = true },
    [PR_KIND_POD_TEMPLATE] = { "PodTemplate", "", "v1", "podtemplates", &pr_template_decoder,
        .namespaced = true, .must_be_served = true, .requeues = PR_REQUEUES_BY_NAME },
    [PR_KIND_NAMESPACE] = { "Namespace", "", "v1", "namespaces", &pr_namespace_decoder,
        .must_be_served = true, .affects_admission = true, .requeues = PR_REQUEUES_RELATIONAL },
    [PR_KIND_LIMIT_RANGE] = { "LimitRange", "", "v1", "limitranges", &pr_limit_range_decoder,
        .namespaced = true, .must_be_served = true, .affects_admission = true },
    [PR_KIND_RUNTIME_CLASS] = { "RuntimeClass", "node.k8s.io", "v1", "runtimeclasses",
        &pr_runtime_class_decoder, .affects_admission = true, .needed_by = PR_NEEDED_BY_USERS,
        .is_used_by = has_runtime_class },
    [PR_KIND_PRIORITY_CLASS] = { "PriorityClass", "scheduling.k8s.io", "v1", "priorityclasses",
        &pr_priority_class_decoder, .affects_admission = true,
        .needed_by = PR_NEEDED_BY_ALL /* one of them may be the global default */ },
    [PR_KIND_VOLUME] = { "PersistentVolume", "", "v1", "persistentvolumes", &pr_volume_decoder,
        .must_be_served = true, FOR_VOLUMES },
    [PR_KIND_VOLUME_CLAIM] = { "PersistentVolumeClaim", "", "v1", "persistentvolumeclaims",
        &pr_claim_decoder, .namespaced = true, .must_be_served = true, FOR_VOLUMES },
    [PR_KIND_STORAGE_CLASS] = { "StorageClass", "storage.k8s.io", "v1", "storageclasses",
        &pr_storage_class_decoder, FOR_VOLUMES },
    [PR_KIND_CSI_NODE] = { "CSINode", "storage.k8s.io", "v1", "csinodes", &pr_csi_node_decoder,
        FOR_VOLUMES },
    [PR_KIND_CSI_DRIVER] = { "CSIDriver", "storage.k8s.io", "v1", "csidrivers",
        &pr_csi_driver_decoder, FOR_VOLUMES },
    [PR_KIND_STORAGE_CAPACITY] = { "CSIStorageCapacity", "storage.k8s.io", "v1",
        "csistoragecapacities", &pr_capacity_decoder, .namespaced = true, FOR_VOLUMES },
    [PR_KIND_VOLUME_ATTACHMENT] = { "VolumeAttachment", "storage.k8s.io", "v1", "volumeattachments",
        &pr_attachment_decoder, FOR_VOLUMES },
    [PR_KIND_RESOURCE_SLICE] = { "ResourceSlice", DRA, "v1", "resourceslices", &pr_slice_decoder,
        FOR_DEVICES },
    [PR_KIND_DEVICE_CLASS] = { "DeviceClass", DRA, "v1", "deviceclasses", &pr_device_class_decoder,
        FOR_DEVICES },
    [PR_KIND_RESOURCE_CLAIM] = { "ResourceClaim", DRA, "v1", "resourceclaims",
        &pr_resource_claim_decoder, .namespaced = true, FOR_DEVICES },
    [PR_KIND_CLAIM_TEMPLATE] = { "ResourceClaimTemplate", DRA, "v1", "resourceclaimtemplates",
        &pr_claim_template_decoder, .namespaced = true, FOR_DEVICES },
    [PR_KIND_DEVICE_TAINT_RULE] = { "DeviceTaintRule", DRA, "v1", "devicetaintrules",
        &pr_taint_rule_decoder, .old_versions = { "v1beta2", "v1alpha3" }, FOR_DEVICES },
    [PR_KIND_DAEMON_SET] = { "DaemonSet", "apps", "v1", "daemonsets", &pr_daemon_set_decoder,
        .namespaced = true, .needed_by = PR_NEEDED_BY_SCALE_UP },
    [PR_KIND_RESOURCE_QUOTA] = { "ResourceQuota", "", "v1", "resourcequotas", &pr_quota_decoder,
        .namespaced = true, FOR_DRY_RUNS },
    [PR_KIND_MUTATING_WEBHOOKS] = { "MutatingWebhookConfiguration", ADMISSION, "v1",
        "mutatingwebhookconfigurations", &pr_hooks_decoder, FOR_DRY_RUNS },
    [PR_KIND_VALIDATING_WEBHOOKS] = { "ValidatingWebhookConfiguration", ADMISSION, "v1",
        "validatingwebhookconfigurations", &pr_hooks_decoder, FOR_DRY_RUNS },
    [PR_KIND_MUTATING_POLICY] = { "MutatingAdmissionPolicy", ADMISSION, "v1",
        "mutatingadmissionpolicies", &pr_hooks_decoder, .old_versions = { "v1beta1" },
        FOR_DRY_RUNS },
    [PR_KIND_VALIDATING_POLICY] = { "ValidatingAdmissionPolicy", ADMISSION, "v1",
        "validatingadmissionpolicies", &pr_hooks_decoder, FOR_DRY_RUNS },
    [PR_KIND_WORKLOAD] = { "Workload", "kueue.x-k8s.io", "v1beta2", "workloads",
        &pr_workload_decoder, .namespaced = true, .old_versions = { "v1beta1" },
        .needed_by = PR_NEEDED_BY_NONE,
        .requeues = PR_REQUEUES_NONE /* requests/order.c requeues for them */ },
    [PR_KIND_TOPOLOGY] = { "Topology", "kueue.x-k8s.io", "v1beta2", "topologies",
        &pr_topology_decoder, .old_versions = { "v1beta1" }, .needed_by = PR_NEEDED_BY_NONE },
    [PR_KIND_REQUEST] = { "ProvisioningRequest", "autoscaling.x-k8s.io", "v1",
        "provisioningrequests", .namespaced = true, .is_request = true, .must_be_served = true,
        .busy = true, .old_versions = { "v1beta1" }, .crd = "-k conf/deploy/crds" },
    [PR_KIND_RESERVATION] = { "Reservation", "scheduling.koordinator.sh", "v1alpha1",
        "reservations", .is_request = true, .empty_if_forbidden = true,
        .crd = "-f conf/deploy/components/reservations/crd.yaml" },
};
/* clang-format on */

const struct pr_kind_info *pr_kind_info(enum pr_kind kind)
{
    return &kinds[kind];
}

enum pr_kind pr_kind_named(const char *api_version, const char *name)
{
    if (!api_version || !name)
        return PR_KIND_COUNT;
    const char *slash = strchr(api_version, '/');
    size_t length = slash ? (size_t)(slash - api_version) : 0;

    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (strcmp(kinds[kind].name, name) == 0 && strlen(kinds[kind].group) == length &&
            strncmp(kinds[kind].group, api_version, length) == 0)
            return kind;
    return PR_KIND_COUNT;
}
