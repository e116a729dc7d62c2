/* What a pod's containers ask for, and its sum as the scheduler makes it. */
#ifndef PR_MODEL_REQUESTS_H
#define PR_MODEL_REQUESTS_H

#include "model/reader.h"

enum {
    PR_MAX_RESOURCES = 128
};

struct pr_sum {
    const char *resource; /* borrowed from the JSON */
    pr_quantity value;
    pr_quantity sidecars, peak; /* while containers are added */
    bool pod_level;             /* spec.resources replaced the containers' figure */
};

/* Large, so only `count` is ever cleared. Each call below starts it afresh. */
struct pr_sums {
    size_t count;
    struct pr_sum items[PR_MAX_RESOURCES];
};

const struct pr_sum *pr_sums_find(const struct pr_sums *sums, const char *resource);

/* A walk over a pod's containers and init containers. Start from { .spec = ... }. */
struct pr_containers {
    const struct pr_field *spec;
    struct pr_field container; /* where pr_next_container() has stopped */
    struct pr_field list;
    size_t next_list, next_index;
};

bool pr_next_container(struct pr_containers *walk);

/* Copies into parent.resources.`side` the entries of `defaults` that it lacks. */
void pr_fill_resources(json_t *parent, const char *side, json_t *defaults);

/* Whether a container may ask for it. The scheduler counts no other. */
bool pr_is_pod_resource(const char *resource);
bool pr_is_sidecar(const struct pr_field *init_container);

/* A limit stands in for a missing request, and a request that cannot be read is the largest
 * possible. */
void pr_sum_containers(const struct pr_field *spec, struct pr_sums *sums);

/* The same with pod-level requests in place; then with the overhead too. `status` gives the resizes
 * of a pod that is on a node, and may be NULL. */
void pr_sum_requests(const struct pr_field *spec, const struct pr_field *status,
                     struct pr_sums *sums);
void pr_sum_with_overhead(const struct pr_field *spec, const struct pr_field *status,
                          struct pr_sums *sums);

void pr_sum_limits(const struct pr_field *spec, struct pr_sums *sums);

/* A plain map of quantities. */
void pr_sum_map(const struct pr_field *map, struct pr_sums *sums);

#endif
