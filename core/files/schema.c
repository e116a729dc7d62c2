/* Every kind but the pod, as of Kubernetes 1.34. The bounds on requests are their CRD's. */
#include "files/schema_parts.h"

#define SOME_NAME SCHEMA(.form = PR_FORM_NAME, .least = 1, .most = 253)

/* clang-format off */

static const struct pr_schema taint = {
    FIELDS(NEEDED("key", TEXT), FIELD("value", TEXT), NEEDED("effect", EFFECTS)),
    .unchecked = "timeAdded",
};

static const struct pr_schema node = {
    OBJECT(FIELD("spec", SCHEMA(FIELDS(FIELD("taints", LIST(&taint)),
                                       FIELD("unschedulable", BOOLEAN),
                                       FIELD("providerID", TEXT)),
                                .unread = "podCIDR podCIDRs configSource externalID")),
           FIELD("status", SCHEMA(FIELDS(FIELD("allocatable", RESOURCES),
                                         FIELD("capacity", RESOURCES),
                                         FIELD("declaredFeatures", LIST(TEXT)),
                                         FIELD("nodeInfo", SCHEMA(
                                             FIELDS(FIELD("kubeletVersion", TEXT)),
                                             .unread = "architecture bootID kernelVersion osImage "
                                                       "containerRuntimeVersion kubeProxyVersion "
                                                       "machineID operatingSystem swap "
                                                       "systemUUID")),
                                         FIELD("conditions", LIST(&pr_condition_schema))),
                                  .unread = "addresses config daemonEndpoints features images "
                                            "phase runtimeHandlers volumesAttached volumesInUse"))),
};

static const struct pr_schema pod_template = { OBJECT(NEEDED("template", &pr_template_schema)) };

static const struct pr_schema namespace = { OBJECT(FIELD("status", ANY)), .unchecked = "spec" };

static const struct pr_schema limit_range = {
    OBJECT(FIELD("spec", STRUCT(FIELD("limits", LIST(STRUCT(
               NEEDED("type", OPEN_WORD("Container Pod PersistentVolumeClaim")),
               FIELD("default", RESOURCES),
               FIELD("defaultRequest", RESOURCES),
               FIELD("min", RESOURCES),
               FIELD("max", RESOURCES),
               FIELD("maxLimitRequestRatio", RESOURCES))))))),
};

#define QUOTA_SCOPE OPEN_WORD("Terminating NotTerminating BestEffort NotBestEffort PriorityClass " \
                              "CrossNamespacePodAffinity VolumeAttributesClass")

static const struct pr_schema resource_quota = {
    OBJECT(FIELD("spec", STRUCT(
               FIELD("hard", MAP(QUANTITY)),
               FIELD("scopes", LIST(QUOTA_SCOPE)),
               FIELD("scopeSelector", STRUCT(FIELD("matchExpressions", LIST(STRUCT(
                   NEEDED("scopeName", QUOTA_SCOPE),
                   NEEDED("operator", WORD("In NotIn Exists DoesNotExist")),
                   FIELD("values", LIST(TEXT))))))))),
           FIELD("status", STRUCT(FIELD("hard", MAP(QUANTITY)), FIELD("used", MAP(QUANTITY))))),
};

static const struct pr_schema runtime_class = {
    OBJECT(FIELD("overhead", STRUCT(FIELD("podFixed", POD_RESOURCES))),
           FIELD("scheduling", STRUCT(FIELD("nodeSelector", LABELS),
                                      FIELD("tolerations", LIST(&pr_toleration_schema))))),
    .unchecked = "handler",
};

static const struct pr_schema priority_class = {
    OBJECT(FIELD("value", INTEGER), FIELD("globalDefault", BOOLEAN)),
    .unchecked = "description preemptionPolicy",
};

static const struct pr_schema volume_spec = {
    FIELDS(FIELD("accessModes", ACCESS_MODES),
           FIELD("capacity", RESOURCES),
           FIELD("claimRef", ANY),
           FIELD("csi", ANY),
           FIELD("nodeAffinity", STRUCT(FIELD("required", &pr_node_selector_schema))),
           FIELD("storageClassName", TEXT),
           FIELD("volumeAttributesClassName", TEXT),
           FIELD("volumeMode", WORD("Block Filesystem"))),
    .unchecked = "local mountOptions persistentVolumeReclaimPolicy " OTHER_VOLUME_SOURCES,
};

static const struct pr_schema volume = {
    OBJECT(NEEDED("spec", &volume_spec),
           FIELD("status", SCHEMA(
               FIELDS(FIELD("phase", WORD("Pending Available Bound Released Failed"))),
               .unchecked = "message reason lastPhaseTransitionTime"))),
};

static const struct pr_schema volume_claim = {
    OBJECT(NEEDED("spec", &pr_claim_spec_schema),
           FIELD("status", SCHEMA(
               FIELDS(FIELD("phase", WORD("Pending Bound Lost"))),
               .unchecked = "accessModes capacity conditions allocatedResources "
                            "allocatedResourceStatuses currentVolumeAttributesClassName "
                            "modifyVolumeStatus"))),
};

static const struct pr_schema storage_class = {
    OBJECT(NEEDED("provisioner", TEXT),
           FIELD("volumeBindingMode", WORD("Immediate WaitForFirstConsumer")),
           FIELD("allowedTopologies", LIST(STRUCT(FIELD("matchLabelExpressions", LIST(STRUCT(
               NEEDED("key", TEXT), FIELD("values", LIST(TEXT))))))))),
    .unchecked = "parameters reclaimPolicy mountOptions allowVolumeExpansion",
};

static const struct pr_schema csi_node = {
    OBJECT(FIELD("spec", STRUCT(FIELD("drivers", LIST(SCHEMA(
               FIELDS(NEEDED("name", TEXT), FIELD("allocatable", STRUCT(FIELD("count", INTEGER)))),
               .unchecked = "nodeID topologyKeys")))))),
};

static const struct pr_schema csi_driver = {
    OBJECT(FIELD("spec", SCHEMA(
               FIELDS(FIELD("storageCapacity", BOOLEAN),
                      FIELD("preventPodSchedulingIfMissing", BOOLEAN)),
               .unchecked = "attachRequired fsGroupPolicy nodeAllocatableUpdatePeriodSeconds "
                            "podInfoOnMount requiresRepublish seLinuxMount tokenRequests "
                            "volumeLifecycleModes"))),
};

static const struct pr_schema storage_capacity = {
    OBJECT(NEEDED("storageClassName", TEXT),
           FIELD("nodeTopology", &pr_label_selector_schema),
           FIELD("capacity", QUANTITY),
           FIELD("maximumVolumeSize", QUANTITY)),
};

static const struct pr_schema volume_attachment = {
    OBJECT(NEEDED("spec", STRUCT(
               FIELD("attacher", TEXT),
               FIELD("nodeName", NAME),
               FIELD("source", SCHEMA(FIELDS(FIELD("persistentVolumeName", TEXT)),
                                      .unchecked = "inlineVolumeSpec"))))),
    .unchecked = "status",
};

/* For every kind that has no row below: the model reads it as it reads a server's object. */
static const struct pr_schema any_kind = {
    OBJECT(FIELD("spec", ANY), FIELD("status", ANY), FIELD("webhooks", ANY)),
};

static const struct pr_schema daemon_set = {
    OBJECT(NEEDED("spec", SCHEMA(
               FIELDS(NEEDED("template", &pr_template_schema)),
               .unchecked = "selector updateStrategy minReadySeconds revisionHistoryLimit"))),
    .unchecked = "status",
};

static const struct pr_schema pod_set = {
    FIELDS(NEEDED("podTemplateRef", STRUCT(NEEDED("name", SOME_NAME))),
           NEEDED("count", SCHEMA(.form = PR_FORM_INTEGER, .least = 1, .most = INT32_MAX))),
};

static const struct pr_schema request_spec = {
    FIELDS(NEEDED("provisioningClassName", SOME_NAME),
           NEEDED("podSets", SCHEMA(.form = PR_FORM_LIST, .member = &pod_set,
                                    .least = 1, .most = 32)),
           FIELD("parameters", SCHEMA(.form = PR_FORM_MAP, .keys = PR_KEYS_PARAMETERS, .most = 100,
                                      .member = SCHEMA(.form = PR_FORM_TEXT, .most = 255)))),
};

static const struct pr_schema request = {
    OBJECT(NEEDED("spec", &request_spec),
           FIELD("status", STRUCT(FIELD("conditions", LIST(&pr_condition_schema)),
                                  FIELD("provisioningClassDetails", MAP(TEXT))))),
};

static const struct pr_schema owner = {
    FIELDS(FIELD("object", SCHEMA(
               FIELDS(FIELD("name", TEXT), FIELD("namespace", TEXT), FIELD("uid", TEXT),
                      FIELD("apiVersion", TEXT)),
               .unchecked = "kind fieldPath resourceVersion")),
           FIELD("controller", SCHEMA(
               FIELDS(NEEDED("name", TEXT), FIELD("namespace", TEXT), NEEDED("uid", TEXT),
                      NEEDED("apiVersion", TEXT), NEEDED("kind", TEXT),
                      FIELD("controller", BOOLEAN)),
               .unchecked = "blockOwnerDeletion")),
           FIELD("labelSelector", &pr_label_selector_schema)),
};

static const struct pr_schema reservation_spec = {
    FIELDS(NEEDED("template", SCHEMA(POD_TEMPLATE, .preserves_unknown = true)),
           NEEDED("owners", SCHEMA(.form = PR_FORM_LIST, .member = &owner,
                                   .least = 1, .most = INT32_MAX)),
           DEFAULTED("ttl", TEXT, "\"24h\""),
           FIELD("expires", TIME),
           DEFAULTED("allocateOnce", BOOLEAN, "true"),
           FIELD("allocatePolicy", WORD("Aligned Restricted")),
           FIELD("unschedulable", BOOLEAN),
           FIELD("taints", LIST(&taint)),
           FIELD("preAllocation", BOOLEAN),
           FIELD("preAllocationPolicy", ANY)),
};

static const struct pr_schema reservation = {
    OBJECT(NEEDED("spec", &reservation_spec),
           FIELD("status", SCHEMA(
               FIELDS(FIELD("phase", WORD("Pending Available Succeeded Waiting Failed")),
                      FIELD("nodeName", NAME),
                      FIELD("allocatable", RESOURCES),
                      FIELD("allocated", RESOURCES)),
               .unchecked = "conditions currentOwners"))),
};

/* clang-format on */

const struct pr_schema *pr_schema_of(enum pr_kind kind)
{
    static const struct pr_schema *const schemas[PR_KIND_COUNT] = {
        [PR_KIND_NODE] = &node,
        [PR_KIND_POD] = &pr_pod_schema,
        [PR_KIND_POD_TEMPLATE] = &pod_template,
        [PR_KIND_NAMESPACE] = &namespace,
        [PR_KIND_LIMIT_RANGE] = &limit_range,
        [PR_KIND_RUNTIME_CLASS] = &runtime_class,
        [PR_KIND_PRIORITY_CLASS] = &priority_class,
        [PR_KIND_VOLUME] = &volume,
        [PR_KIND_VOLUME_CLAIM] = &volume_claim,
        [PR_KIND_STORAGE_CLASS] = &storage_class,
        [PR_KIND_CSI_NODE] = &csi_node,
        [PR_KIND_CSI_DRIVER] = &csi_driver,
        [PR_KIND_STORAGE_CAPACITY] = &storage_capacity,
        [PR_KIND_VOLUME_ATTACHMENT] = &volume_attachment,
        [PR_KIND_DAEMON_SET] = &daemon_set,
        [PR_KIND_RESOURCE_QUOTA] = &resource_quota,
        [PR_KIND_REQUEST] = &request,
        [PR_KIND_RESERVATION] = &reservation,
    };

    return schemas[kind] ? schemas[kind] : &any_kind;
}
