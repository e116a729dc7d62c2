#include "fit/topology.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* Open addressing over interned values: one allocation, where uthash would need one a domain. */
struct numbering {
    const char **values; /* by domain */
    uint32_t *slots;     /* a domain plus 1, or 0 */
    unsigned bits;
    uint32_t count;
};

static uint32_t number_of(struct numbering *numbering, const char *value)
{
    size_t mask = ((size_t)1 << numbering->bits) - 1;
    size_t slot =
        (uint64_t)(uintptr_t)value * UINT64_C(0x9e3779b97f4a7c15) >> (64 - numbering->bits);

    for (; numbering->slots[slot]; slot = (slot + 1) & mask)
        if (numbering->values[numbering->slots[slot] - 1] == value)
            return numbering->slots[slot] - 1;
    numbering->values[numbering->count] = value;
    numbering->slots[slot] = ++numbering->count;
    return numbering->count - 1;
}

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
    struct numbering numbering = { .bits = 2 };
    size_t labelled = 0;

    while (((size_t)1 << numbering.bits) < 2 * cluster->named_count)
        numbering.bits++;
    numbering.slots = pr_alloc_array((size_t)1 << numbering.bits, sizeof *numbering.slots);
    numbering.values = pr_alloc_array(cluster->named_count + 1, sizeof *numbering.values);
    for (size_t i = 0; i < cluster->named_count; i++) {
        pr_node_id node = cluster->by_name[i];
        const char *value;

        if (cluster->nodes[node].state == PR_NODE_ABSENT ||
            (members && !pr_bitmap_has(members, node)))
            continue;
        value = pr_labels_get(cluster->nodes[node].labels, key);
        if (value) {
            topology->domain_of[node] = number_of(&numbering, value);
            labelled++;
        }
    }
    topology->key = key;
    topology->domain_count = numbering.count;
    topology->single_nodes = labelled == numbering.count;
    free(numbering.slots);
    free((void *)numbering.values);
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
    if (!topology)
        return;
    free(topology->domain_of);
    free(topology);
}
