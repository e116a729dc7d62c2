#include "fit/topology.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

static struct pr_topology *create(const struct pr_cluster *cluster)
{
    struct pr_topology *topology = pr_alloc(sizeof *topology);
    size_t length = cluster->node_limit + 1;

    topology->domain_of = pr_resize_array(NULL, length, sizeof *topology->domain_of);
    memset(topology->domain_of, 0xff, length * sizeof *topology->domain_of);
    return topology;
}

struct pr_topology *pr_topology_by_label(const struct pr_cluster *cluster, const char *key,
                                         const struct pr_bitmap *members)
{
    struct pr_topology *topology = create(cluster);
    size_t labelled = 0;

    topology->key = key;
    topology->single_nodes = true;
    if (!key)
        return topology;
    struct pr_node_codes codes = pr_cluster_label_codes(cluster, key);
    uint32_t *domains = pr_alloc_array(codes.count, sizeof *domains); /* by code, plus 1 */

    for (size_t i = 0; i < cluster->named_count; i++) {
        pr_node_id node = cluster->by_name[i];
        uint32_t code = codes.by_node[node];

        if (!code || (members && !pr_bitmap_has(members, node)))
            continue;
        if (!domains[code])
            domains[code] = (uint32_t)++topology->domain_count;
        topology->domain_of[node] = domains[code] - 1;
        labelled++;
    }
    topology->single_nodes = labelled == topology->domain_count;
    free(domains);
    return topology;
}

/* A stable counting sort of `from` into `to`. Every node is in a domain. */
static void sort_by_domain(const struct pr_topology *topology, const pr_node_id *from,
                           pr_node_id *to, size_t count)
{
    uint32_t *starts = pr_alloc_array(topology->domain_count + 1, sizeof *starts);

    for (size_t i = 0; i < count; i++)
        starts[topology->domain_of[from[i]] + 1]++;
    for (size_t domain = 1; domain < topology->domain_count; domain++)
        starts[domain] += starts[domain - 1];
    for (size_t i = 0; i < count; i++)
        to[starts[topology->domain_of[from[i]]]++] = from[i];
    free(starts);
}

struct pr_topology *pr_topology_within(const struct pr_cluster *cluster,
                                       const struct pr_topology *inner,
                                       const struct pr_topology *outer)
{
    struct pr_topology *topology = create(cluster);
    pr_node_id *nodes = pr_alloc_array(2 * cluster->node_limit + 1, sizeof *nodes);
    size_t count = 0;

    for (pr_node_id node = 0; node < cluster->node_limit; node++)
        if (inner->domain_of[node] != PR_NO_DOMAIN && outer->domain_of[node] != PR_NO_DOMAIN)
            nodes[count++] = node;
    sort_by_domain(outer, nodes, nodes + count, count);
    sort_by_domain(inner, nodes + count, nodes, count);
    for (size_t i = 0; i < count; i++) {
        topology->domain_count += !i ||
                                  inner->domain_of[nodes[i]] != inner->domain_of[nodes[i - 1]] ||
                                  outer->domain_of[nodes[i]] != outer->domain_of[nodes[i - 1]];
        topology->domain_of[nodes[i]] = (uint32_t)topology->domain_count - 1;
    }
    topology->single_nodes = count == topology->domain_count;
    free(nodes);
    return topology;
}

bool pr_topology_is_within(const struct pr_cluster *cluster, const struct pr_topology *inner,
                           const struct pr_topology *outer)
{
    uint32_t *outer_of = pr_alloc_array(inner->domain_count + 1, sizeof *outer_of);
    bool within = true;

    for (pr_node_id node = 0; node < cluster->node_limit; node++)
        if (inner->domain_of[node] != PR_NO_DOMAIN)
            outer_of[inner->domain_of[node]] = outer->domain_of[node];
    for (pr_node_id node = 0; within && node < cluster->node_limit; node++)
        within = inner->domain_of[node] == PR_NO_DOMAIN ||
                 (outer->domain_of[node] != PR_NO_DOMAIN &&
                  outer->domain_of[node] == outer_of[inner->domain_of[node]]);
    free(outer_of);
    return within;
}

struct pr_topology *pr_topology_by_node(const struct pr_cluster *cluster)
{
    struct pr_topology *topology = create(cluster);

    for (size_t i = 0; i < cluster->named_count; i++)
        topology->domain_of[cluster->by_name[i]] = (uint32_t)i;
    topology->domain_count = cluster->named_count;
    topology->single_nodes = true;
    return topology;
}

struct pr_topology *pr_topology_of_one_domain(const struct pr_cluster *cluster)
{
    struct pr_topology *topology = create(cluster);

    for (size_t node = 0; node < cluster->node_limit; node++)
        if (cluster->nodes[node].state != PR_NODE_ABSENT)
            topology->domain_of[node] = 0;
    topology->domain_count = 1;
    return topology;
}

void pr_topology_destroy(struct pr_topology *topology)
{
    free(topology->domain_of);
    free(topology);
}
