/* Pods and their parts, as of Kubernetes 1.34. */
#include "files/schema_parts.h"

#define REQUIRED_RULES "requiredDuringSchedulingIgnoredDuringExecution"
#define PREFERRED_RULES "preferredDuringSchedulingIgnoredDuringExecution"

/* clang-format off */

const struct pr_schema pr_metadata_schema = {
    FIELDS(FIELD("name", TEXT),
           FIELD("generateName", TEXT),
           FIELD("namespace", TEXT),
           FIELD("uid", TEXT),
           FIELD("resourceVersion", TEXT),
           FIELD("creationTimestamp", TIME),
           FIELD("deletionTimestamp", TIME),
           FIELD("labels", LABELS),
           FIELD("annotations", MAP(TEXT)),
           FIELD("ownerReferences", LIST(ANY))),
    .unchecked = "generation finalizers deletionGracePeriodSeconds selfLink",
    .unread = "managedFields",
};

const struct pr_schema pr_condition_schema = {
    FIELDS(NEEDED("type", OPEN_WORD("Ready")),
           NEEDED("status", WORD("True False Unknown")),
           FIELD("reason", TEXT),
           FIELD("lastTransitionTime", TIME)),
    .unchecked = "message lastProbeTime lastHeartbeatTime observedGeneration",
};

const struct pr_schema pr_label_selector_schema = {
    FIELDS(FIELD("matchLabels", LABELS),
           FIELD("matchExpressions", LIST(STRUCT(
               NEEDED("key", TEXT),
               NEEDED("operator", WORD("In NotIn Exists DoesNotExist")),
               FIELD("values", LIST(TEXT)))))),
};

static const struct pr_schema node_requirement = {
    FIELDS(NEEDED("key", TEXT),
           NEEDED("operator", WORD("In NotIn Exists DoesNotExist Gt Lt")),
           FIELD("values", LIST(TEXT))),
};

const struct pr_schema pr_node_selector_schema = {
    FIELDS(FIELD("nodeSelectorTerms", LIST(STRUCT(
               FIELD("matchExpressions", LIST(&node_requirement)),
               FIELD("matchFields", LIST(&node_requirement)))))),
};

const struct pr_schema pr_toleration_schema = {
    FIELDS(FIELD("key", TEXT),
           FIELD("operator", WORD("Exists Equal Lt Gt")),
           FIELD("value", TEXT),
           FIELD("effect", EFFECTS)),
    .unchecked = "tolerationSeconds",
};

static const struct pr_schema pod_affinity = {
    FIELDS(FIELD(REQUIRED_RULES, LIST(STRUCT(
               FIELD("labelSelector", &pr_label_selector_schema),
               FIELD("namespaceSelector", &pr_label_selector_schema),
               FIELD("namespaces", LIST(TEXT)),
               NEEDED("topologyKey", TEXT),
               FIELD("matchLabelKeys", LIST(TEXT)),
               FIELD("mismatchLabelKeys", LIST(TEXT)))))),
    .unchecked = PREFERRED_RULES,
};

static const struct pr_schema affinity = {
    FIELDS(FIELD("nodeAffinity", SCHEMA(FIELDS(FIELD(REQUIRED_RULES, &pr_node_selector_schema)),
                                        .unchecked = PREFERRED_RULES)),
           FIELD("podAffinity", &pod_affinity),
           FIELD("podAntiAffinity", &pod_affinity)),
};

static const struct pr_schema spread = {
    FIELDS(NEEDED("maxSkew", INTEGER),
           NEEDED("topologyKey", TEXT),
           NEEDED("whenUnsatisfiable", WORD("DoNotSchedule ScheduleAnyway")),
           FIELD("labelSelector", &pr_label_selector_schema),
           FIELD("minDomains", INTEGER),
           FIELD("nodeAffinityPolicy", WORD("Honor Ignore")),
           FIELD("nodeTaintsPolicy", WORD("Honor Ignore")),
           FIELD("matchLabelKeys", LIST(TEXT))),
};

static const struct pr_schema resources = {
    FIELDS(FIELD("requests", POD_RESOURCES),
           FIELD("limits", POD_RESOURCES),
           FIELD("claims", LIST(ANY))),
};

static const struct pr_schema port = {
    FIELDS(FIELD("containerPort", INTEGER),
           FIELD("hostPort", INTEGER),
           FIELD("hostIP", TEXT),
           FIELD("protocol", WORD("TCP UDP SCTP"))),
    .unchecked = "name",
};

static const struct pr_schema container = {
    FIELDS(FIELD("name", TEXT),
           FIELD("resources", &resources),
           FIELD("ports", LIST(&port)),
           FIELD("restartPolicy", WORD("Always OnFailure Never"))),
    .unchecked = "image resizePolicy restartPolicyRules",
    .unread = "args env volumeMounts command envFrom imagePullPolicy terminationMessagePath "
              "terminationMessagePolicy securityContext livenessProbe readinessProbe startupProbe "
              "lifecycle workingDir volumeDevices stdin stdinOnce tty",
};

const struct pr_schema pr_claim_spec_schema = {
    FIELDS(FIELD("accessModes", ACCESS_MODES),
           FIELD("resources", STRUCT(FIELD("requests", RESOURCES), FIELD("limits", RESOURCES))),
           FIELD("selector", &pr_label_selector_schema),
           FIELD("storageClassName", TEXT),
           FIELD("volumeAttributesClassName", TEXT),
           FIELD("volumeMode", WORD("Block Filesystem")),
           FIELD("volumeName", TEXT)),
    .unchecked = "dataSource dataSourceRef",
};

static const struct pr_schema volume = {
    FIELDS(FIELD("name", TEXT),
           FIELD("persistentVolumeClaim", STRUCT(NEEDED("claimName", TEXT),
                                                 FIELD("readOnly", BOOLEAN))),
           FIELD("ephemeral", STRUCT(NEEDED("volumeClaimTemplate", STRUCT(
               FIELD("metadata", &pr_metadata_schema),
               NEEDED("spec", &pr_claim_spec_schema)))))),
    .unchecked = "configMap secret projected emptyDir downwardAPI csi gitRepo image "
                 OTHER_VOLUME_SOURCES,
};

const struct pr_schema pr_pod_spec_schema = {
    FIELDS(FIELD("containers", LIST(&container)),
           FIELD("initContainers", LIST(&container)),
           FIELD("nodeName", NAME),
           FIELD("nodeSelector", LABELS),
           FIELD("affinity", &affinity),
           FIELD("tolerations", LIST(&pr_toleration_schema)),
           FIELD("topologySpreadConstraints", LIST(&spread)),
           FIELD("volumes", LIST(&volume)),
           FIELD("resources", &resources),
           FIELD("overhead", POD_RESOURCES),
           FIELD("hostNetwork", BOOLEAN),
           FIELD("activeDeadlineSeconds", INTEGER),
           FIELD("priority", INTEGER),
           FIELD("priorityClassName", TEXT),
           FIELD("runtimeClassName", TEXT),
           FIELD("schedulerName", TEXT),
           FIELD("schedulingGates", LIST(ANY)),
           FIELD("resourceClaims", LIST(ANY)),
           FIELD("workloadRef", ANY),
           FIELD("schedulingGroup", ANY)),
    .unchecked = "restartPolicy preemptionPolicy os",
    .unread = "dnsPolicy enableServiceLinks securityContext serviceAccount serviceAccountName "
              "terminationGracePeriodSeconds automountServiceAccountToken "
              "dnsConfig ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname "
              "hostnameOverride imagePullSecrets readinessGates setHostnameAsFQDN "
              "shareProcessNamespace subdomain",
};

const struct pr_schema pr_template_schema = { POD_TEMPLATE };

static const struct pr_schema container_status = {
    FIELDS(FIELD("name", TEXT),
           FIELD("resources", &resources),
           FIELD("allocatedResources", POD_RESOURCES)),
    .unread = "containerID image imageID lastState ready restartCount started state user "
              "volumeMounts allocatedResourcesStatus stopSignal",
};

static const struct pr_schema pod_status = {
    FIELDS(FIELD("phase", WORD("Pending Running Succeeded Failed Unknown")),
           FIELD("nominatedNodeName", TEXT),
           FIELD("conditions", LIST(&pr_condition_schema)),
           FIELD("containerStatuses", LIST(&container_status)),
           FIELD("initContainerStatuses", LIST(&container_status))),
    .unchecked = "resize resources allocatedResources startTime",
    .unread = "hostIP hostIPs podIP podIPs qosClass observedGeneration message reason "
              "ephemeralContainerStatuses resourceClaimStatuses extendedResourceClaimStatus",
};

const struct pr_schema pr_pod_schema = {
    OBJECT(NEEDED("spec", &pr_pod_spec_schema), FIELD("status", &pod_status)),
};
