#include "fit/filters/topology/levels.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

static const struct pr_kueue_topology *topology_at(const struct pr_cluster *cluster, size_t index)
{
    return pr_cluster_object_at(cluster, PR_KIND_TOPOLOGY, NULL, index);
}

/* How many levels lie above it, or -1 if it is not listed. */
static int depth_of(const struct pr_kueue_topology *topology, const char *level)
{
    for (size_t i = 0; i < topology->level_count; i++)
        if (topology->levels[i] == level)
            return (int)i;
    return -1;
}

/* Takes `domains` over. Nodes without the label stay together: they may be of another Topology, or
 * yet to come. */
static struct pr_topology *split_by(struct pr_cycle *cycle, struct pr_topology *domains,
                                    const char *level)
{
    (void)pr_cycle_spend(cycle, cycle->cluster->node_limit);
    if (pr_topology_is_within(cycle->cluster, domains, pr_cycle_topology(cycle, level)))
        return domains;
    struct pr_topology *wider = pr_topology_by_label(cycle->cluster, level, NULL);

    for (pr_node_id node = 0; node < cycle->cluster->node_limit; node++)
        if (wider->domain_of[node] == PR_NO_DOMAIN)
            wider->domain_of[node] = (uint32_t)wider->domain_count;
    wider->domain_count++;
    struct pr_topology *split = pr_topology_within(cycle->cluster, domains, wider);

    pr_topology_destroy(wider);
    pr_topology_destroy(domains);
    return split;
}

static struct pr_topology *find_domains(struct pr_cycle *cycle, const char *level)
{
    struct pr_topology *domains = pr_topology_by_label(cycle->cluster, level, NULL);
    const struct pr_kueue_topology *topology;
    const char **applied = NULL; /* Topologies mostly share their levels */
    size_t count = 0;

    (void)pr_cycle_spend(cycle, cycle->cluster->node_limit);
    for (size_t i = 0; (topology = topology_at(cycle->cluster, i)); i++) {
        for (int above = depth_of(topology, level); above-- > 0 && !domains->single_nodes;) {
            if (pr_is_listed(topology->levels[above], applied, count))
                continue;
            PR_APPEND(applied, count) = topology->levels[above];
            domains = split_by(cycle, domains, topology->levels[above]);
        }
    }
    free((void *)applied);
    return domains;
}

const struct pr_topology *pr_level_domains(struct pr_cycle *cycle, const char *level)
{
    for (size_t i = 0; i < cycle->topology_count; i++)
        if (cycle->topologies[i]->level == level)
            return cycle->topologies[i];
    struct pr_topology *domains = find_domains(cycle, level);

    domains->level = level;
    return pr_cycle_keep_topology(cycle, domains);
}

static bool may_get(const struct pr_node *node, const char *key)
{
    const char *unknown = node->state == PR_NODE_PLANNED
                              ? pr_labels_get(node->labels, pr_interned(PR_UNKNOWN_LABELS))
                              : NULL;

    if (!unknown || strcmp(unknown, PR_ANY_LABEL) == 0)
        return unknown != NULL;
    char *word = pr_format(" %s ", key);
    bool listed = strstr(unknown, word) != NULL;

    free(word);
    return listed;
}

static const char *first_missing(const struct pr_kueue_topology *topology,
                                 const struct pr_node *node, bool hopeful)
{
    for (size_t i = 0; i < topology->level_count; i++)
        if (!pr_labels_get(node->labels, topology->levels[i]) &&
            !(hopeful && may_get(node, topology->levels[i])))
            return topology->levels[i];
    return NULL;
}

/* Kueue uses only the nodes that have every level of the Topology. `level` may be NULL. */
static const char *missing_from_topologies(const struct pr_cluster *cluster, const char *level,
                                           const struct pr_node *node, bool hopeful)
{
    const struct pr_kueue_topology *topology;
    const char *missing = NULL;

    for (size_t i = 0; (topology = topology_at(cluster, i)); i++) {
        if (level && depth_of(topology, level) < 0)
            continue;
        missing = first_missing(topology, node, hopeful);
        if (!missing)
            break;
    }
    return missing;
}

const char *pr_missing_level(const struct pr_cluster *cluster,
                             const struct pr_topology_request *request, const struct pr_node *node,
                             bool hopeful)
{
    const char *widest = request->required ? request->required : request->preferred;

    if (request->required && !pr_labels_get(node->labels, request->required))
        return request->required;
    for (size_t i = 0; i < request->slice_count; i++)
        if (!pr_labels_get(node->labels, request->slices[i].level))
            return request->slices[i].level;
    return missing_from_topologies(cluster, widest ? widest : request->slices[0].level, node,
                                   hopeful);
}
