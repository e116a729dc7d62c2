#include "fit/node_classes.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    /* Finding the classes reads every node, which does not pay for a few questions. */
    ASKED_ALONE = 32,
    MAX_KEYS = 8,
};

struct label_keys {
    const char *items[MAX_KEYS];
    size_t count;
};

struct pr_node_classes pr_node_classes_start(const struct pr_cluster *cluster,
                                             const struct pr_pod_info *pod_info)
{
    return (struct pr_node_classes){ cluster, pod_info,
                                     .answers = pr_alloc(cluster->node_limit + 1),
                                     .effort = pr_node_selector_cost(pod_info->node_affinity) };
}

void pr_node_classes_free(struct pr_node_classes *node_classes)
{
    free(node_classes->node_class_of);
    free(node_classes->answers);
}

static bool add_keys(struct label_keys *keys, const struct pr_selector *selector)
{
    for (size_t i = 0; i < selector->count; i++) {
        size_t at = 0;

        while (at < keys->count && keys->items[at] != selector->requirements[i].key)
            at++;
        if (at == MAX_KEYS)
            return false;
        keys->items[at] = selector->requirements[i].key;
        keys->count += at == keys->count;
    }
    return true;
}

/* False if the pod looks at the nodes' names or features, or at too many labels. */
static bool find_keys(const struct pr_pod_info *pod_info, struct label_keys *keys)
{
    const struct pr_node_selector *affinity = pod_info->node_affinity;

    for (size_t i = 0; affinity && i < affinity->count; i++)
        if (affinity->terms[i].names.count || !add_keys(keys, &affinity->terms[i].labels))
            return false;
    return !pod_info->node_name && !pod_info->node_features &&
           add_keys(keys, &pod_info->node_selector);
}

/* A class id is a mixed-radix number: one digit for the taints, and one for each key. */
static void find_node_classes(struct pr_node_classes *node_classes)
{
    const struct pr_cluster *cluster = node_classes->cluster;
    struct label_keys keys = { 0 };

    if (!find_keys(node_classes->pod_info, &keys))
        return;
    struct pr_node_codes codes = pr_cluster_taint_codes(cluster);
    uint32_t *node_class_of =
        pr_copy_array(codes.by_node, cluster->node_limit, sizeof *node_class_of);
    uint64_t count = codes.count;

    for (size_t i = 0; i < keys.count && count <= cluster->node_limit; i++) {
        codes = pr_cluster_label_codes(cluster, keys.items[i]);
        for (size_t node = 0; node < cluster->node_limit; node++)
            node_class_of[node] += (uint32_t)count * codes.by_node[node];
        count *= codes.count;
    }
    if (count > cluster->node_limit) {
        free(node_class_of);
        return;
    }
    node_classes->node_class_of = node_class_of;
    memset(node_classes->answers, 0, count);
}

void pr_node_classes_ask(struct pr_node_classes *node_classes, pr_node_id node)
{
    struct pr_status status =
        pr_node_status(node_classes->pod_info, &node_classes->cluster->nodes[node], PR_TAINTS_ALL);

    if (++node_classes->asked == ASKED_ALONE)
        find_node_classes(node_classes);
    *pr_node_classes_answer(node_classes, node) = (uint8_t)(PR_NODE_CLASSES_ADMITS + status.reason);
}
