/* Volume rules, on three nodes that take four pods each: a1 and a2 in zone a, and b1 in zone b. */
#include <string.h>

#include "fit_snapshot.h"
#include "runner.h"

#define ZONE "topology.kubernetes.io/zone"
#define WITHIN(key, value)                                                                         \
    "nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: " key                 \
    ", operator: In, values: [" value "]}]}]}},"
#define VOLUME(name, labels, spec)                                                                 \
    "{kind: PersistentVolume, metadata: {name: " name ", labels: {" labels "}}, spec: {"           \
    "csi: {driver: disk, volumeHandle: " name "}, " spec "}},"
#define BOUND(name, mode, labels, spec)                                                            \
    VOLUME(name, labels, spec)                                                                     \
    "{kind: PersistentVolumeClaim, metadata: {name: " name ", namespace: default, annotations:"    \
    " {pv.kubernetes.io/bind-completed: 'yes'}}, spec: {accessModes: [" mode                       \
    "], volumeName: " name "}},"
#define FREE(name, size, spec)                                                                     \
    VOLUME(name, "",                                                                               \
           "storageClassName: late, accessModes: [ReadWriteOnce], capacity: {storage: " size       \
           "}, " spec)
#define WANTS(size)                                                                                \
    "spec: {storageClassName: late, accessModes: [ReadWriteOnce],"                                 \
    " resources: {requests: {storage: " size "}}}"
#define WAITING(notes)                                                                             \
    "{kind: PersistentVolumeClaim, metadata: {name: data, namespace: default, annotations: "       \
    "{" notes "}}, " WANTS("2Gi") "},"
#define CLASS(provisioner, mode, more)                                                             \
    "{kind: StorageClass, metadata: {name: late}, provisioner: " provisioner                       \
    ", volumeBindingMode: " mode ", " more "},"
#define DYNAMIC(more) CLASS("disk", "WaitForFirstConsumer", more)
#define STATIC CLASS("kubernetes.io/no-provisioner", "WaitForFirstConsumer", "")
#define LIMIT(node, count)                                                                         \
    "{kind: CSINode, metadata: {name: " node "}, spec: {drivers: [{name: disk, allocatable:"       \
    " {count: " #count "}}]}},"
#define CAPACITY(zone, size)                                                                       \
    "{kind: CSIStorageCapacity, metadata: {name: " zone ", namespace: x}, storageClassName: late," \
    " nodeTopology: {matchLabels: {" ZONE ": " zone "}}, " size "},"
#define ATTACHED(name)                                                                             \
    "{kind: VolumeAttachment, metadata: {name: old}, spec: {attacher: disk, nodeName: b1,"         \
    " source: {persistentVolumeName: " name "}}},"
#define TRACKED "{kind: CSIDriver, metadata: {name: disk}, spec: {storageCapacity: true}},"

#define USES(source) "volumes: [{name: v, " source "}]"
#define CLAIM(name) USES("persistentVolumeClaim: {claimName: " name "}")
#define CLAIMS(a, b)                                                                               \
    USES("persistentVolumeClaim: {claimName: " a                                                   \
         "}}, {name: w, persistentVolumeClaim: {claimName: " b "}")
#define SCRATCH USES("ephemeral: {volumeClaimTemplate: {" WANTS("2Gi") "}}")
#define GCE(read_only) USES("gcePersistentDisk: {pdName: d, readOnly: " #read_only "}")
#define SHARED(name, labels, spec) BOUND(name, "ReadWriteMany", labels, spec)

static const struct {
    const char *objects;
    const char *booked; /* the spec of one pod booked on a1, or NULL */
    const char *job;
    const char *assignments; /* of as many pods as fit */
    const char *cause;
} rules[] = {
    { SHARED("data", "", WITHIN(ZONE, "b")), NULL, CLAIM("data"), "b1:4", "out of reach on 2" },
    { SHARED("data", ZONE ": c__b", ""), NULL, CLAIM("data"), "b1:4", "out of reach on 2" },
    { SHARED("data", "failure-domain.beta.kubernetes.io/zone: a", ""), NULL, CLAIM("data"),
      "a1:4 a2:4", "out of reach on 1" },
    { "", NULL, CLAIM("data"), "", "volume claim data missing or not bound on 3" },
    { CLASS("disk", "Immediate", "") WAITING(""), NULL, CLAIM("data"), "", "not bound" },
    { BOUND("data", "ReadWriteOncePod", "", ""), NULL, CLAIM("data"), "a1:1", "data in use on 3" },
    { BOUND("data", "ReadWriteOncePod", "", ""), CLAIM("data"), CLAIM("data"), "", "in use on 3" },

    { "", NULL, GCE(false), "a1:1 a2:1 b1:1", "disk in use on 3" },
    { "", GCE(true), GCE(true), "a1:3 a2:4 b1:4", "insufficient pods" },
    { "", GCE(false), GCE(true), "a2:4 b1:4", "disk in use on 1" },

    { DYNAMIC("") WAITING(""), NULL, CLAIM("data"), "a1:4", "no volume for claim data on 2" },
    { DYNAMIC("") WAITING(""), CLAIM("data"), CLAIM("data"), "a1:3", "no volume" },
    { DYNAMIC("") WAITING("volume.kubernetes.io/selected-node: a2"), NULL, CLAIM("data"), "a2:4",
      "no volume" },
    { STATIC WAITING("") FREE("one", "2Gi", WITHIN(HOST, "b1"))
          FREE("two", "3Gi", WITHIN(ZONE, "a")),
      NULL, CLAIM("data"), "a1:4 a2:4", "no volume for claim data on 1" },
    { STATIC WAITING("") FREE("one", "2Gi", WITHIN(HOST, "a1"))
          FREE("two", "3Gi", WITHIN(ZONE, "a")),
      NULL, CLAIM("data"), "a1:4 a2:4", "no volume for claim data on 1" },
    { DYNAMIC("") WAITING("") FREE("any", "2Gi", "")
          FREE("mine", "9Gi", WITHIN(HOST, "b1") "claimRef: {namespace: default, name: data}"),
      NULL, CLAIM("data"), "b1:4", "no volume" },

    { DYNAMIC(""), NULL, SCRATCH, "a1:4 a2:4 b1:4", "insufficient pods" },
    { "", NULL, SCRATCH, "", "no volume for claim v on 3" },
    { DYNAMIC("allowedTopologies: [{matchLabelExpressions: [{key: " ZONE ", values: [b]}]}]"), NULL,
      SCRATCH, "b1:4", "no volume for claim v on 2" },
    { DYNAMIC("") TRACKED CAPACITY("a", "capacity: 9Gi, maximumVolumeSize: 1Gi")
          CAPACITY("b", "capacity: 2Gi"),
      NULL, SCRATCH, "b1:4", "no volume" },
    { STATIC FREE("small", "1Gi", "") FREE("block", "2Gi", "volumeMode: Block")
          FREE("one", "2Gi", WITHIN(HOST, "a2")) FREE("two", "2Gi", WITHIN(HOST, "a2")),
      NULL, SCRATCH, "a2:2", "no volume" },
    { STATIC FREE("one", "2Gi", WITHIN(HOST, "a1")) FREE("two", "2Gi", WITHIN(HOST, "a1")), SCRATCH,
      SCRATCH, "a1:1", "no volume" },
    { STATIC FREE("any", "2Gi", "") FREE("local", "3Gi", WITHIN(HOST, "a1")), NULL, SCRATCH, "a1:2",
      "no volume" },
    { STATIC FREE("zonal", "2Gi", WITHIN(ZONE, "a")) FREE("local", "3Gi", WITHIN(HOST, "a1")),
      SCRATCH, SCRATCH ", nodeSelector: {" HOST ": a2}", "a2:1", "no volume" },
    { STATIC FREE("zonal", "3Gi", WITHIN(ZONE, "a")) FREE("local", "2Gi", WITHIN(HOST, "a1")),
      SCRATCH, SCRATCH ", nodeSelector: {" HOST ": a2}", "", "no volume" },

    { DYNAMIC("") LIMIT("a1", 3) LIMIT("a2", 0), SCRATCH, SCRATCH, "a1:2 b1:4",
      "volume attach limit of disk reached on 2" },
    { SHARED("data", "", "") LIMIT("a1", 1) LIMIT("a2", 1), CLAIM("data"), CLAIM("data"),
      "a1:3 a2:4 b1:4", "insufficient pods" },
    { SHARED("data", "", "") SHARED("other", "", "") LIMIT("a1", 1), CLAIM("other"), CLAIM("data"),
      "a2:4 b1:4", "attach limit" },
    { SHARED("data", "", "") SHARED("other", "", "") LIMIT("b1", 1) ATTACHED("other"), NULL,
      CLAIM("data"), "a1:4 a2:4", "attach limit" },
    { SHARED("data", "", "") LIMIT("b1", 1) ATTACHED("data"), NULL, CLAIM("data"), "a1:4 a2:4",
      "attach limit" },
    { SHARED("data", "", "") LIMIT("a1", 1) LIMIT("a2", 0), NULL, CLAIMS("data", "data"),
      "a1:4 b1:4", "attach limit" },
    { SHARED("data", "", "") SHARED("other", "", "") LIMIT("a1", 1) LIMIT("a2", 2), NULL,
      CLAIMS("data", "other"), "a2:4 b1:4", "attach limit" },
};

static void stage(struct snapshot *snapshot, const char *objects)
{
    snapshot_start(snapshot);
    snapshot_node(snapshot, "a1", ZONE ": a", "pods: 4", "");
    snapshot_node(snapshot, "a2", ZONE ": a", "pods: 4", "");
    snapshot_node(snapshot, "b1", ZONE ": b", "pods: 4", "");
    snapshot_put(snapshot, objects);
}

START_TEST(volumes_limit_where_pods_go)
{
    struct snapshot snapshot;

    stage(&snapshot, rules[_i].objects);
    if (rules[_i].booked)
        snapshot_hold(&snapshot, "a1", 1, "", rules[_i].booked);
    snapshot_set(&snapshot, "job", 2000000000, "", rules[_i].job);
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_str_eq(snapshot_assignments(&snapshot), rules[_i].assignments);
    ck_assert_msg(strstr(snapshot_refusal(&snapshot), rules[_i].cause), "%s",
                  snapshot_refusal(&snapshot));
    snapshot_end(&snapshot);
}
END_TEST

static const struct {
    const char *objects;
    const char *first, *second; /* three pods of each */
    int64_t fit;
} pairs[] = {
    { BOUND("data", "ReadWriteOncePod", "", ""), CLAIM("data"), CLAIM("data"), 1 },
    { DYNAMIC("") WAITING(""), CLAIM("data"), CLAIM("data"), 4 },
    { DYNAMIC("") LIMIT("a1", 2) LIMIT("a2", 2) LIMIT("b1", 1), SCRATCH, SCRATCH, 5 },
    { STATIC WAITING("") FREE("only", "2Gi", ""), CLAIM("data"), SCRATCH, 3 },
    { "", GCE(false), GCE(true), 5 },
};

START_TEST(sets_of_one_job_compete_for_volumes)
{
    struct snapshot snapshot;

    stage(&snapshot, pairs[_i].objects);
    snapshot_set(&snapshot, "first", 3, "", pairs[_i].first);
    snapshot_set(&snapshot, "second", 3, "", pairs[_i].second);
    ck_assert(!snapshot_place(&snapshot));
    ck_assert_int_eq(snapshot.placement.placed[0] + snapshot.placement.placed[1], pairs[_i].fit);
    snapshot_end(&snapshot);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, volumes_limit_where_pods_go, rules);
    ADD_TABLE_TEST(tests, sets_of_one_job_compete_for_volumes, pairs);
}
