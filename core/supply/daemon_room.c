/* Keeps a new node's room for its DaemonSets until their pods are bound. */
#include "supply/state.h"

#include <stdlib.h>

#include "model/daemon_pods.h"

void pr_daemon_room_keep(struct pr_supply *supply, pr_node_id node, pr_millis until)
{
    if (pr_supply_wall_passed(supply, until))
        return;
    if (!pr_bitmap_has(&supply->new_node_ids, node)) {
        pr_bitmap_set(&supply->new_node_ids, node);
        PR_APPEND(supply->new_nodes, supply->new_node_count) = (struct pr_new_node){
            .node = pr_cluster_pin_node(supply->cluster, pr_node_name(supply->cluster, node)),
            .until = until,
        };
    }
}

static void forget(struct pr_supply *supply, pr_node_id node)
{
    (void)pr_cluster_expect_daemon_pods(supply->cluster, node, NULL, 0);
    pr_bitmap_clear(&supply->new_node_ids, node);
    pr_cluster_unpin_node(supply->cluster, node);
}

static size_t expect_pods(struct pr_supply *supply, pr_node_id node)
{
    const struct pr_footprint **templates =
        pr_alloc_array(supply->daemon_count, sizeof(struct pr_footprint *));
    size_t count = 0, missing;

    for (size_t i = 0; i < supply->daemon_count; i++)
        if (pr_fit_node_admits(supply->cluster, supply->daemons[i], node))
            templates[count++] = supply->daemons[i]->footprint;
    missing = pr_cluster_expect_daemon_pods(supply->cluster, node, templates, count);
    free(templates);
    return missing;
}

/* A node that still stands for an upcoming one comes back with the next sync, as a late label may
 * bring it another DaemonSet. */
void pr_daemon_room_update(struct pr_supply *supply)
{
    size_t left = 0;

    for (size_t i = 0; i < supply->new_node_count; i++) {
        struct pr_new_node entry = supply->new_nodes[i];
        bool is_new = pr_bitmap_has(pr_cluster_nodes(supply->cluster), entry.node) &&
                      !pr_supply_wall_passed(supply, entry.until);

        entry.missing = is_new ? expect_pods(supply, entry.node) : 0;
        if (entry.missing) {
            pr_bitmap_set(&supply->watched, entry.node);
            supply->new_nodes[left++] = entry;
        } else {
            forget(supply, entry.node);
        }
    }
    supply->new_node_count = left;
}

void pr_daemon_room_free(struct pr_supply *supply)
{
    for (size_t i = 0; i < supply->new_node_count; i++)
        forget(supply, supply->new_nodes[i].node);
    free(supply->new_nodes);
    pr_bitmap_free(&supply->new_node_ids);
}
