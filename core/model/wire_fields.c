/* The fields of Pods and Nodes that are read, by their numbers in k8s.io/api's generated.proto.
 * The server has applied its defaults, so limits and hostNetwork, which only feed them, are left.
 * A field that new code reads must be added here, and to tests/live/test_model.py, which compares
 * protobuf with JSON on a real API server. */
#include <string.h>

#include "base/alloc.h"
#include "model/protobuf.h"
#include "model/selectors.h"

// clang-format off
#define MESSAGE(fields) { fields, PR_COUNT(fields) }
#define OF(fields) &(const struct pr_pb_message)MESSAGE(fields)
#define SCALAR(key, kind) { .name = (key), .type = (kind) }
#define STRING(key) SCALAR(key, PR_PB_STRING)
#define STRINGS(key) { .name = (key), .type = PR_PB_STRING, .flags = PR_PB_REPEATED }
#define BOOL(key) SCALAR(key, PR_PB_BOOL)
#define QUANTITIES(key) SCALAR(key, PR_PB_QUANTITY_MAP)
#define NESTED(key, fields) { key, PR_PB_MESSAGE, 0, OF(fields), NULL }
#define PRESENT(key, fields) { key, PR_PB_MESSAGE, PR_PB_EVEN_EMPTY, OF(fields), NULL }
#define LIST(key, fields, wanted) { key, PR_PB_MESSAGE, PR_PB_REPEATED, OF(fields), wanted }
// clang-format on

/* The numbers that the filters need too. */
enum {
    FIRST = 1, /* a map entry's key, a condition's type, a container's name */
    POD_SPEC = 2,
    SPEC_CONTAINERS = 2,
    SPEC_DEADLINE = 5,
    SPEC_INIT_CONTAINERS = 20,
    SPEC_RESOURCES = 40,
    CONTAINER_RESOURCES = 8,
    RESOURCES_REQUESTS = 2,
    PORT_HOST_PORT = 2,
    VOLUME_SOURCE = 2,
    STATE_ALLOCATED = 10,
    STATE_RESOURCES = 11,
};

static bool same_bytes(struct pr_bytes a, struct pr_bytes b)
{
    return a.length == b.length && (!a.length || memcmp(a.at, b.at, a.length) == 0);
}

static bool begins(struct pr_bytes bytes, const char *prefix)
{
    return bytes.length >= strlen(prefix) && memcmp(bytes.at, prefix, strlen(prefix)) == 0;
}

static bool first_is(struct pr_bytes message, const char *text)
{
    return same_bytes(pr_pb_get(message, FIRST).bytes,
                      (struct pr_bytes){ (const uint8_t *)text, strlen(text) });
}

static bool is_read_annotation(struct pr_bytes entry, PR_UNUSED struct pr_bytes object)
{
    static const char *const prefixes[] = {
        "autoscaling.x-k8s.io/",   "cluster-autoscaler.kubernetes.io/",
        "karpenter.sh/",           "scheduling.koordinator.sh/",
        "provreq.x-k8s.io/",       "kubernetes.io/config.mirror",
        "kueue.x-k8s.io/workload", "kueue.x-k8s.io/podset-",
    };
    struct pr_bytes key = pr_pb_get(entry, FIRST).bytes;

    for (size_t i = 0; i < PR_COUNT(prefixes); i++)
        if (begins(key, prefixes[i]))
            return true;
    return false;
}

static const struct pr_pb_field owner[] = {
    [1] = STRING("kind"),       [3] = STRING("name"),     [4] = STRING("uid"),
    [5] = STRING("apiVersion"), [6] = BOOL("controller"),
};
static const struct pr_pb_field metadata[] = {
    [1] = STRING("name"),
    [3] = STRING("namespace"),
    [5] = STRING("uid"),
    [6] = STRING("resourceVersion"),
    [8] = SCALAR("creationTimestamp", PR_PB_TIME),
    [9] = SCALAR("deletionTimestamp", PR_PB_TIME),
    [11] = SCALAR("labels", PR_PB_STRING_MAP),
    [12] = { .name = "annotations", .type = PR_PB_STRING_MAP, .wanted = is_read_annotation },
    [13] = LIST("ownerReferences", owner, NULL),
};

static bool has_host_port(struct pr_bytes item, PR_UNUSED struct pr_bytes object)
{
    return pr_pb_get(item, PORT_HOST_PORT).varint != 0;
}

static const struct pr_pb_field port[] = {
    [PORT_HOST_PORT] = SCALAR("hostPort", PR_PB_INT32),
    [4] = STRING("protocol"),
    [5] = STRING("hostIP"),
};
static const struct pr_pb_field resources[] = { [RESOURCES_REQUESTS] = QUANTITIES("requests") };
static const struct pr_pb_field container[] = {
    [FIRST] = STRING("name"),
    [6] = LIST("ports", port, has_host_port),
    [CONTAINER_RESOURCES] = NESTED("resources", resources),
    [24] = STRING("restartPolicy"),
};

static const struct pr_pb_field requirement[] = {
    [1] = STRING("key"),
    [2] = STRING("operator"),
    [3] = STRINGS("values"),
};
static const struct pr_pb_field selector[] = {
    [1] = SCALAR("matchLabels", PR_PB_STRING_MAP),
    [2] = LIST("matchExpressions", requirement, NULL),
};
static const struct pr_pb_field term[] = {
    [1] = PRESENT("labelSelector", selector),
    [2] = STRINGS("namespaces"),
    [3] = STRING("topologyKey"),
    [4] = PRESENT("namespaceSelector", selector),
    [5] = STRINGS("matchLabelKeys"),
    [6] = STRINGS("mismatchLabelKeys"),
};
static const struct pr_pb_field anti_affinity[] = { [1] = LIST(PR_REQUIRED, term, NULL) };
static const struct pr_pb_field affinity[] = { [3] = NESTED("podAntiAffinity", anti_affinity) };

static const struct pr_pb_field gce[] = { [1] = STRING("pdName"), [4] = BOOL("readOnly") };
static const struct pr_pb_field volume_id[] = { [1] = STRING("volumeID") };
static const struct pr_pb_field iscsi[] = { [2] = STRING("iqn"), [6] = BOOL("readOnly") };
static const struct pr_pb_field claim[] = { [1] = STRING("claimName") };
static const struct pr_pb_field rbd[] = {
    [1] = STRINGS("monitors"),
    [2] = STRING("image"),
    [4] = STRING("pool"),
    [8] = BOOL("readOnly"),
};
static const struct pr_pb_field vsphere[] = { [1] = STRING("volumePath") };
static const struct pr_pb_field azure[] = { [2] = STRING("diskURI") };
static const struct pr_pb_field nothing[1];
static const struct pr_pb_field source[] = {
    [3] = PRESENT("gcePersistentDisk", gce),
    [4] = PRESENT("awsElasticBlockStore", volume_id),
    [8] = PRESENT("iscsi", iscsi),
    [10] = PRESENT("persistentVolumeClaim", claim),
    [11] = PRESENT("rbd", rbd),
    [13] = PRESENT("cinder", volume_id),
    [20] = PRESENT("vsphereVolume", vsphere),
    [22] = PRESENT("azureDisk", azure),
    [24] = PRESENT("portworxVolume", volume_id),
    [29] = PRESENT("ephemeral", nothing),
};
static const struct pr_pb_field volume[] = {
    [1] = STRING("name"),
    [VOLUME_SOURCE] = { "volumeSource", PR_PB_INLINE, 0, OF(source), NULL },
};

static bool has_read_source(struct pr_bytes item, PR_UNUSED struct pr_bytes object)
{
    struct pr_bytes sources = pr_pb_get(item, VOLUME_SOURCE).bytes;
    struct pr_pb_entry entry;

    while (pr_pb_next(&sources, &entry))
        if (entry.number < PR_COUNT(source) && source[entry.number].name)
            return true;
    return false;
}

static const struct pr_pb_field pod_spec[] = {
    [1] = LIST("volumes", volume, has_read_source),
    [SPEC_CONTAINERS] = LIST("containers", container, NULL),
    [SPEC_DEADLINE] = SCALAR("activeDeadlineSeconds", PR_PB_INT32),
    [10] = STRING("nodeName"),
    [18] = NESTED("affinity", affinity),
    [SPEC_INIT_CONTAINERS] = LIST("initContainers", container, NULL),
    [24] = STRING("priorityClassName"),
    [25] = { .name = "priority", .type = PR_PB_INT32, .flags = PR_PB_EVEN_EMPTY },
    [32] = QUANTITIES("overhead"),
    [SPEC_RESOURCES] = NESTED("resources", resources),
};

/* The server sorts a map's entries, so equal maps are equal bytes. */
static bool same_map(struct pr_bytes a, uint64_t a_number, struct pr_bytes b, uint64_t b_number)
{
    struct pr_pb_entry left, right;

    while (pr_pb_find(&a, a_number, &left))
        if (!pr_pb_find(&b, b_number, &right) || !same_bytes(left.bytes, right.bytes))
            return false;
    return !pr_pb_find(&b, b_number, &right);
}

/* Nearly every running container's status only repeats its requests. */
static bool shows_resize(struct pr_bytes state, struct pr_bytes pod)
{
    struct pr_pb_entry actual = pr_pb_get(state, STATE_RESOURCES), entry;

    if (!actual.number)
        return false;
    struct pr_bytes name = pr_pb_get(state, FIRST).bytes, spec = pr_pb_get(pod, POD_SPEC).bytes;
    while (pr_pb_next(&spec, &entry)) {
        if ((entry.number != SPEC_CONTAINERS && entry.number != SPEC_INIT_CONTAINERS) ||
            !same_bytes(pr_pb_get(entry.bytes, FIRST).bytes, name))
            continue;
        struct pr_bytes asked = pr_pb_get(entry.bytes, CONTAINER_RESOURCES).bytes;
        return !same_map(asked, RESOURCES_REQUESTS, actual.bytes, RESOURCES_REQUESTS) ||
               !same_map(asked, RESOURCES_REQUESTS, state, STATE_ALLOCATED);
    }
    return false;
}

/* Every running pod's status has these sums, but they count only beside spec.resources. */
static bool has_pod_resources(PR_UNUSED struct pr_bytes item, struct pr_bytes pod)
{
    return pr_pb_get(pr_pb_get(pod, POD_SPEC).bytes, SPEC_RESOURCES).number != 0;
}

static bool has_deadline(PR_UNUSED struct pr_bytes item, struct pr_bytes pod)
{
    return pr_pb_get(pr_pb_get(pod, POD_SPEC).bytes, SPEC_DEADLINE).number != 0;
}

static bool is_read_pod_condition(struct pr_bytes condition, PR_UNUSED struct pr_bytes object)
{
    return first_is(condition, "PodScheduled") || first_is(condition, "PodResizePending");
}

static const struct pr_pb_field pod_condition[] = {
    [FIRST] = STRING("type"),
    [2] = STRING("status"),
    [4] = SCALAR("lastTransitionTime", PR_PB_TIME),
    [5] = STRING("reason"),
};
static const struct pr_pb_field container_state[] = {
    [FIRST] = STRING("name"),
    [STATE_ALLOCATED] = QUANTITIES("allocatedResources"),
    [STATE_RESOURCES] = PRESENT("resources", resources),
};
static const struct pr_pb_field pod_status[] = {
    [1] = STRING("phase"),
    [2] = LIST("conditions", pod_condition, is_read_pod_condition),
    [7] = { .name = "startTime", .type = PR_PB_TIME, .wanted = has_deadline },
    [8] = LIST("containerStatuses", container_state, shows_resize),
    [10] = LIST("initContainerStatuses", container_state, shows_resize),
    [11] = STRING("nominatedNodeName"),
    [19] = { .name = "allocatedResources",
             .type = PR_PB_QUANTITY_MAP,
             .wanted = has_pod_resources },
    [20] = { "resources", PR_PB_MESSAGE, PR_PB_EVEN_EMPTY, OF(resources), has_pod_resources },
};
static const struct pr_pb_field pod[] = {
    [1] = NESTED("metadata", metadata),
    [POD_SPEC] = PRESENT("spec", pod_spec),
    [3] = NESTED("status", pod_status),
};

static bool is_ready_condition(struct pr_bytes condition, PR_UNUSED struct pr_bytes object)
{
    return first_is(condition, "Ready");
}

static const struct pr_pb_field taint[] = {
    [1] = STRING("key"),
    [2] = STRING("value"),
    [3] = STRING("effect"),
};
static const struct pr_pb_field node_spec[] = {
    [3] = STRING("providerID"),
    [4] = BOOL("unschedulable"),
    [5] = LIST("taints", taint, NULL),
};
static const struct pr_pb_field node_condition[] = {
    [FIRST] = STRING("type"),
    [2] = STRING("status"),
};
static const struct pr_pb_field node_info[] = {
    [7] = STRING("kubeletVersion"),
};
static const struct pr_pb_field node_status[] = {
    [2] = QUANTITIES("allocatable"),
    [4] = LIST("conditions", node_condition, is_ready_condition),
    [7] = NESTED("nodeInfo", node_info),
    [14] = STRINGS("declaredFeatures"),
};
static const struct pr_pb_field node[] = {
    [1] = NESTED("metadata", metadata),
    [2] = NESTED("spec", node_spec),
    [3] = NESTED("status", node_status),
};

const struct pr_pb_message pr_pb_pod = MESSAGE(pod), pr_pb_node = MESSAGE(node);
