#include "fit/kin.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    /* Finding the families reads every node, which does not pay for a few questions. */
    ASKED_ALONE = 32,
    MOST_KEYS = 8,
};

struct keys {
    const char *items[MOST_KEYS];
    size_t count;
};

struct pr_kin pr_kin_start(const struct pr_cluster *cluster, const struct pr_shape *shape)
{
    return (struct pr_kin){ cluster, shape, .answers = pr_alloc(cluster->node_limit + 1) };
}

void pr_kin_free(struct pr_kin *kin)
{
    free(kin->family_of);
    free(kin->answers);
}

static bool add_keys(struct keys *keys, const struct pr_selector *selector)
{
    for (size_t i = 0; i < selector->count; i++) {
        size_t at = 0;

        while (at < keys->count && keys->items[at] != selector->requirements[i].key)
            at++;
        if (at == MOST_KEYS)
            return false;
        keys->items[at] = selector->requirements[i].key;
        keys->count += at == keys->count;
    }
    return true;
}

/* False if the shape looks at the nodes' names or features, or at too many labels. */
static bool find_keys(const struct pr_shape *shape, struct keys *keys)
{
    const struct pr_node_selector *affinity = shape->node_affinity;

    for (size_t i = 0; affinity && i < affinity->count; i++)
        if (affinity->terms[i].names.count || !add_keys(keys, &affinity->terms[i].labels))
            return false;
    return !shape->node_name && !shape->node_features && add_keys(keys, &shape->node_selector);
}

/* A family's number has one digit for the taints, and one for each key. */
static void find_families(struct pr_kin *kin)
{
    const struct pr_cluster *cluster = kin->cluster;
    struct keys keys = { 0 };

    if (!find_keys(kin->shape, &keys))
        return;
    struct pr_node_codes codes = pr_cluster_taint_codes(cluster);
    uint32_t *family_of = pr_copy_array(codes.by_node, cluster->node_limit, sizeof *family_of);
    uint64_t count = codes.count;

    for (size_t i = 0; i < keys.count && count <= cluster->node_limit; i++) {
        codes = pr_cluster_label_codes(cluster, keys.items[i]);
        for (size_t node = 0; node < cluster->node_limit; node++)
            family_of[node] += (uint32_t)count * codes.by_node[node];
        count *= codes.count;
    }
    if (count > cluster->node_limit) {
        free(family_of);
        return;
    }
    kin->family_of = family_of;
    memset(kin->answers, 0, count);
}

uint8_t pr_kin_remember(struct pr_kin *kin, pr_node_id node, uint8_t answer)
{
    if (++kin->asked == ASKED_ALONE)
        find_families(kin);
    kin->answers[kin->family_of ? kin->family_of[node] : node] = answer;
    return answer;
}
