/* A cluster and a job for the placement tests, written in YAML's flow style. */
#ifndef PR_TESTS_FIT_SCENE_H
#define PR_TESTS_FIT_SCENE_H

#include "fit/fit.h"

#define HOST "kubernetes.io/hostname"
#define REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"
#define ASKS(requests) "containers: [{name: main, resources: {requests: {" requests "}}}]"

struct scene {
    struct pr_cluster *cluster;
    struct pr_pod_info *pod_infos[PR_MAX_POD_SETS];
    struct pr_pod_set sets[PR_MAX_POD_SETS];
    struct pr_job job; /* its candidates are the ready nodes */
    struct pr_placement placement;
    struct pr_buffer text;
    unsigned pod_count;
};

void scene_start(struct scene *scene);
void scene_end(struct scene *scene);

/* A new reference. */
json_t *scene_parse(const char *format, ...) PR_PRINTF(1, 2);
void scene_put_json(struct scene *scene, const json_t *object);

/* One object or a list of them. They need no apiVersion. */
void scene_put(struct scene *scene, const char *objects);

/* `labels`, `room` and `spec` are the insides of mappings. A node has its name as its hostname,
 * and takes 110 pods unless `room` says otherwise. Pods are in the namespace "default". */
void scene_node(struct scene *scene, const char *name, const char *labels, const char *room,
                const char *spec);
pr_node_id scene_planned_node(struct scene *scene, const char *name, const char *labels,
                              const char *room);
void scene_pod(struct scene *scene, const char *node, const char *labels, const char *spec);
void scene_nominee(struct scene *scene, const char *node, const char *labels, const char *spec);
void scene_hold(struct scene *scene, const char *node, int64_t count, const char *labels,
                const char *spec);
void scene_set(struct scene *scene, const char *name, int64_t count, const char *labels,
               const char *spec);
void scene_set_json(struct scene *scene, const char *name, int64_t count, const json_t *pod);

/* Also checks that the placement adds up, and that pr_fit_verify() accepts it. */
bool scene_place(struct scene *scene);

/* Borrowed until the next call of either. The first reads "a:2 b:1 | a:1", by set and node. */
const char *scene_assignments(struct scene *scene);
const char *scene_refusal(struct scene *scene);

#endif
