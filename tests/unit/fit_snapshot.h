/* A cluster and a job for the placement tests, written in YAML's flow style. */
#ifndef PR_TESTS_FIT_SNAPSHOT_H
#define PR_TESTS_FIT_SNAPSHOT_H

#include "fit/fit.h"

#define HOST "kubernetes.io/hostname"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define ASKS(requests) "containers: [{name: main, resources: {requests: {" requests "}}}]"

struct snapshot {
    struct pr_cluster *cluster;
    struct pr_pod_info *pod_infos[PR_MAX_POD_SETS];
    struct pr_pod_set sets[PR_MAX_POD_SETS];
    struct pr_job job; /* its candidates are the ready nodes */
    struct pr_placement placement;
    struct pr_buffer text;
    unsigned pod_count;
};

void snapshot_start(struct snapshot *snapshot);
void snapshot_end(struct snapshot *snapshot);

/* A new reference. */
json_t *snapshot_parse(const char *format, ...) PR_PRINTF(1, 2);
void snapshot_put_json(struct snapshot *snapshot, const json_t *object);

/* One object or a list of them. They need no apiVersion. */
void snapshot_put(struct snapshot *snapshot, const char *objects);

/* `labels`, `room` and `spec` are the insides of mappings. A node has its name as its hostname,
 * and takes 110 pods unless `room` says otherwise. Pods are in the namespace "default". */
void snapshot_node(struct snapshot *snapshot, const char *name, const char *labels,
                   const char *room, const char *spec);
pr_node_id snapshot_planned_node(struct snapshot *snapshot, const char *name, const char *labels,
                                 const char *room);
void snapshot_pod(struct snapshot *snapshot, const char *node, const char *labels,
                  const char *spec);
void snapshot_nominee(struct snapshot *snapshot, const char *node, const char *labels,
                      const char *spec);
void snapshot_hold(struct snapshot *snapshot, const char *node, int64_t count, const char *labels,
                   const char *spec);
void snapshot_set(struct snapshot *snapshot, const char *name, int64_t count, const char *labels,
                  const char *spec);
void snapshot_set_json(struct snapshot *snapshot, const char *name, int64_t count,
                       const json_t *pod);

/* Also checks that the placement adds up, and that pr_fit_verify() accepts it. */
bool snapshot_place(struct snapshot *snapshot);

/* Borrowed until the next call of either. The first reads "a:2 b:1 | a:1", by set and node. */
const char *snapshot_assignments(struct snapshot *snapshot);
const char *snapshot_refusal(struct snapshot *snapshot);

#endif
