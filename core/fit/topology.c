#include "fit/topology.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/sort.h"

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

struct pr_topology *pr_topology_within(const struct pr_cluster *cluster,
                                       const struct pr_topology *inner,
                                       const struct pr_topology *outer)
{
    struct pr_topology *topology = create(cluster);
    struct pr_keyed *pairs = pr_alloc_array(cluster->node_limit + 1, sizeof *pairs);
    size_t count = 0;

    for (pr_node_id node = 0; node < cluster->node_limit; node++)
        if (inner->domain_of[node] != PR_NO_DOMAIN && outer->domain_of[node] != PR_NO_DOMAIN)
            pairs[count++] =
                (struct pr_keyed){ (uint64_t)inner->domain_of[node] << 32 | outer->domain_of[node],
                                   node };
    pr_sort_keyed(pairs, count);
    for (size_t i = 0; i < count; i++) {
        topology->domain_count += !i || pairs[i].key != pairs[i - 1].key;
        topology->domain_of[pairs[i].item] = (uint32_t)topology->domain_count - 1;
    }
    topology->single_nodes = count == topology->domain_count;
    free(pairs);
    return topology;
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
