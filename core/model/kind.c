#include "model/kind.h"

#include <string.h>

static const struct pr_kind_info kinds[PR_KIND_COUNT] = {
    [PR_KIND_NODE] = { "Node", "", "v1", "nodes", false },
    [PR_KIND_POD] = { "Pod", "", "v1", "pods", true },
    [PR_KIND_POD_TEMPLATE] = { "PodTemplate", "", "v1", "podtemplates", true },
    [PR_KIND_NAMESPACE] = { "Namespace", "", "v1", "namespaces", false },
    [PR_KIND_LIMIT_RANGE] = { "LimitRange", "", "v1", "limitranges", true },
    [PR_KIND_RUNTIME_CLASS] = { "RuntimeClass", "node.k8s.io", "v1", "runtimeclasses", false },
    [PR_KIND_PRIORITY_CLASS] = { "PriorityClass", "scheduling.k8s.io", "v1", "priorityclasses",
                                 false },
    [PR_KIND_VOLUME] = { "PersistentVolume", "", "v1", "persistentvolumes", false },
    [PR_KIND_VOLUME_CLAIM] = { "PersistentVolumeClaim", "", "v1", "persistentvolumeclaims", true },
    [PR_KIND_STORAGE_CLASS] = { "StorageClass", "storage.k8s.io", "v1", "storageclasses", false },
    [PR_KIND_CSI_NODE] = { "CSINode", "storage.k8s.io", "v1", "csinodes", false },
    [PR_KIND_CSI_DRIVER] = { "CSIDriver", "storage.k8s.io", "v1", "csidrivers", false },
    [PR_KIND_STORAGE_CAPACITY] = { "CSIStorageCapacity", "storage.k8s.io", "v1",
                                   "csistoragecapacities", true },
    [PR_KIND_VOLUME_ATTACHMENT] = { "VolumeAttachment", "storage.k8s.io", "v1", "volumeattachments",
                                    false },
    [PR_KIND_DAEMON_SET] = { "DaemonSet", "apps", "v1", "daemonsets", true },
    [PR_KIND_REQUEST] = { "ProvisioningRequest", "autoscaling.x-k8s.io", "v1",
                          "provisioningrequests", true },
    [PR_KIND_RESERVATION] = { "Reservation", "scheduling.koordinator.sh", "v1alpha1",
                              "reservations", false },
};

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
