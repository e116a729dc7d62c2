#include "fit/spread_domains.h"

#include <stdlib.h>
#include <string.h>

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

/* By the constraint's two node policies. */
static void drop_unhonored(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                           const struct pr_spread *spread, struct pr_bitmap *members)
{
    enum {
        COUNTS = 1,
        IS_LEFT_OUT
    };
    struct pr_node_classes node_classes = pr_node_classes_start(cluster, pod_info);

    PR_BITMAP_EACH (id, members) {
        const struct pr_node *node = &cluster->nodes[id];
        uint8_t answer = pr_node_classes_recall(&node_classes, id);

        if (!answer) {
            bool left_out =
                (spread->honor_affinity && !pr_pod_info_selects(pod_info, node)) ||
                (spread->honor_taints && pr_untolerated_taint(pod_info, node, PR_TAINTS_WRITTEN));

            answer = pr_node_classes_remember(&node_classes, id, left_out ? IS_LEFT_OUT : COUNTS);
        }
        if (answer == IS_LEFT_OUT)
            pr_bitmap_clear(members, id);
    }
    pr_node_classes_free(&node_classes);
}

static const struct pr_bitmap *eligible_nodes(struct pr_spread_domains *domains,
                                              const struct pr_pod_info *pod_info,
                                              const struct pr_spread *spread)
{
    const struct pr_cluster *cluster = domains->cycle->cluster;
    struct pr_bitmap *nodes = &domains->eligible[spread->honor_affinity][spread->honor_taints];
    bool *is_known = &domains->is_known[spread->honor_affinity][spread->honor_taints];

    if (domains->pod_info != pod_info)
        memset(domains->is_known, 0, sizeof domains->is_known);
    domains->pod_info = pod_info;
    if (!*is_known) {
        pr_bitmap_copy(nodes, &cluster->existing);
        pr_bitmap_or(nodes, &cluster->planned);
        drop_unlabelled(domains->cycle, pod_info, nodes);
        drop_unhonored(cluster, pod_info, spread, nodes);
        *is_known = true;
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

const struct pr_topology *pr_spread_domains_of(struct pr_spread_domains *domains,
                                               const struct pr_pod_info *pod_info,
                                               const struct pr_spread *spread,
                                               const int64_t *counts)
{
    struct pr_cycle *cycle = domains->cycle;
    struct pr_spread_topology wanted = { .key = spread->topology_key };

    pr_bitmap_copy(&wanted.members, eligible_nodes(domains, pod_info, spread));
    drop_unused(cycle->job, &cycle->cluster->planned, counts, &wanted.members);
    drop_unused(cycle->job, &cycle->cluster->doubled, counts, &wanted.members);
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
    for (size_t i = 0; i < PR_COUNT(domains->eligible); i++) {
        pr_bitmap_free(&domains->eligible[i][false]);
        pr_bitmap_free(&domains->eligible[i][true]);
    }
    for (size_t i = 0; i < domains->made_count; i++)
        pr_bitmap_free(&domains->made[i].members);
    free(domains->made);
}
