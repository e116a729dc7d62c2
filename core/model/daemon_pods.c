#include "model/daemon_pods.h"

#include <stdlib.h>

#include "model/private.h"

/* A pod's owner is not kept, so it is known by its namespace and labels. Of several, the one with
 * the fewest other labels is taken, since one template's labels may be a part of another's. */
static size_t find_pod(const struct pr_node *node, const int64_t *taken,
                       const struct pr_footprint *template)
{
    size_t best = SIZE_MAX, fewest = SIZE_MAX;

    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *pod = &node->occupants[i];

        if (pod->role != PR_ROLE_DAEMON || taken[i] == pod->count ||
            pod->footprint->namespace_name != template->namespace_name ||
            pr_footprint_labels_missing(pod->footprint, template))
            continue;
        size_t others = pr_footprint_labels_missing(template, pod->footprint);

        if (others < fewest) {
            fewest = others;
            best = i;
        }
    }
    return best;
}

size_t pr_cluster_expect_daemon_pods(struct pr_cluster *cluster, pr_node_id id,
                                     const struct pr_footprint *const *templates, size_t count)
{
    const struct pr_node *node = &cluster->nodes[id];
    size_t missing = 0;

    for (size_t i = node->occupant_count; i--;)
        if (node->occupants[i].role == PR_ROLE_PLANNED)
            pr_occupy(cluster, id, node->occupants[i].footprint, PR_ROLE_PLANNED, -INT64_MAX);

    int64_t *taken = pr_alloc_array(node->occupant_count + count, sizeof(*taken));

    for (size_t i = 0; i < count; i++) {
        size_t pod = find_pod(node, taken, templates[i]);

        if (pod != SIZE_MAX) {
            taken[pod]++;
        } else {
            pr_occupy(cluster, id, templates[i], PR_ROLE_PLANNED, 1);
            missing++;
        }
    }
    free(taken);
    return missing;
}
