#include "fit/spread_domains.h"

#include <stdlib.h>

struct pr_spread_topology {
    const char *key;
    struct pr_bitmap members;
    const struct pr_topology *topology;
};

/* A node counts only if it has the keys of all the pod's constraints. */
static void drop_unlabelled(struct pr_cycle *cycle, const struct pr_pod_info *pod_info,
                            struct pr_bitmap *members)
{
    /* A lone constraint's topology leaves such nodes out by itself. */
    for (size_t i = 0; pod_info->spread_count > 1 && i < pod_info->spread_count; i++) {
        const struct pr_topology *all = pr_cycle_topology(cycle, pod_info->spreads[i].topology_key);

        for (pr_node_id id = 0; id < cycle->cluster->node_limit; id++)
            if (all->domain_of[id] == PR_NO_DOMAIN)
                pr_bitmap_clear(members, id);
    }
}

/* By the constraint's two node policies. A node that admits the pod passes both. */
static void drop_unhonored(struct pr_node_classes *node_classes, const struct pr_spread *spread,
                           struct pr_bitmap *members)
{
    const struct pr_pod_info *pod_info = node_classes->pod_info;

    PR_BITMAP_EACH (id, members) {
        const struct pr_node *node = &node_classes->cluster->nodes[id];
        enum pr_reason reason = pr_node_classes_reason(node_classes, id);
        bool unselected = reason == PR_CAUSE_SELECTOR ||
                          (reason == PR_CAUSE_NODE_NAME && !pr_pod_info_selects(pod_info, node));

        if ((spread->honor_affinity && unselected) ||
            (spread->honor_taints && reason &&
             pr_untolerated_taint(pod_info, node, PR_TAINTS_WRITTEN)))
            pr_bitmap_clear(members, id);
    }
}

static const struct pr_bitmap *eligible_nodes(struct pr_spread_domains *domains,
                                              struct pr_cycle_set *set,
                                              const struct pr_spread *spread)
{
    size_t policies = 2 * (size_t)spread->honor_affinity + spread->honor_taints;
    struct pr_bitmap *nodes = &domains->eligible[policies];

    if (domains->eligible_for[policies] != set) {
        domains->eligible_for[policies] = set;
        pr_bitmap_copy(nodes, &domains->cycle->cluster->existing);
        pr_bitmap_or(nodes, &domains->cycle->cluster->planned);
        drop_unlabelled(domains->cycle, set->pod_info, nodes);
        drop_unhonored(&set->node_classes, spread, nodes);
    }
    return nodes;
}

static void drop_unused(const struct pr_job *job, const struct pr_bitmap *nodes,
                        const int64_t *counts, struct pr_bitmap *members)
{
    PR_BITMAP_EACH (id, nodes)
        if (!pr_bitmap_has(job->candidates, id) && !(counts && counts[id]))
            pr_bitmap_clear(members, id);
}

static bool is_made_of(const struct pr_spread_topology *made, const char *key,
                       const struct pr_bitmap *members)
{
    bool same = made->key == key && made->members.word_count == members->word_count;

    for (size_t i = 0; same && i < members->word_count; i++)
        same = made->members.words[i] == members->words[i];
    return same;
}

const struct pr_topology *pr_spread_domains_of(struct pr_spread_domains *domains, uint32_t set,
                                               const struct pr_spread *spread,
                                               const int64_t *counts)
{
    struct pr_cycle *cycle = domains->cycle;
    struct pr_spread_topology wanted = { .key = spread->topology_key };

    pr_bitmap_copy(&wanted.members, eligible_nodes(domains, &cycle->sets[set], spread));
    drop_unused(cycle->job, &cycle->cluster->planned, counts, &wanted.members);
    drop_unused(cycle->job, &cycle->cluster->counted_twice, counts, &wanted.members);
    for (size_t i = 0; i < domains->made_count; i++) {
        if (is_made_of(&domains->made[i], wanted.key, &wanted.members)) {
            pr_bitmap_free(&wanted.members);
            return domains->made[i].topology;
        }
    }
    wanted.topology = pr_cycle_keep_topology(
        cycle, pr_topology_by_label(cycle->cluster, wanted.key, &wanted.members));
    PR_APPEND(domains->made, domains->made_count) = wanted;
    return wanted.topology;
}

void pr_spread_domains_free(struct pr_spread_domains *domains)
{
    for (size_t i = 0; i < PR_COUNT(domains->eligible); i++)
        pr_bitmap_free(&domains->eligible[i]);
    for (size_t i = 0; i < domains->made_count; i++)
        pr_bitmap_free(&domains->made[i].members);
    free(domains->made);
}
