/* Nodes that have just come. The scheduler may see one before its group says for whom it was
 * bought, and the pods that wait in a full cluster would take it at once. */
#include <stdlib.h>

#include "base/json.h"
#include "holds/extender/internal.h"
#include "requests/unlisted_groups.h"

static const pr_millis REPORT_TIME = 10 * PR_SECOND;

struct pr_recent_node {
    struct pr_recent_node *prev, *next; /* oldest first */
    pr_node_id node;                    /* pinned */
    pr_millis until;
};

void pr_recent_nodes_drop(struct pr_holds *holds, pr_millis now)
{
    while (holds->recent_nodes && holds->recent_nodes->until <= now) {
        struct pr_recent_node *oldest = holds->recent_nodes;

        DL_DELETE(holds->recent_nodes, oldest);
        pr_bitmap_clear(&holds->new_nodes, oldest->node);
        pr_cluster_unpin_node(holds->cluster, oldest->node);
        free(oldest);
    }
}

pr_node_id pr_recent_nodes_note(struct pr_holds *holds, const char *name)
{
    struct pr_cluster *cluster = holds->cluster;
    pr_node_id node = pr_cluster_find_node(cluster, name);

    if (pr_bitmap_has(pr_cluster_nodes(cluster), node) || pr_bitmap_has(&holds->new_nodes, node))
        return node;
    struct pr_recent_node *new_node = pr_alloc(sizeof *new_node);

    new_node->node = pr_cluster_pin_node(cluster, name);
    new_node->until = holds->requests->now->steady + REPORT_TIME;
    DL_APPEND(holds->recent_nodes, new_node);
    pr_bitmap_set(&holds->new_nodes, new_node->node);
    return new_node->node;
}

void pr_recent_nodes_refresh(struct pr_holds *holds)
{
    pr_recent_nodes_drop(holds, holds->requests->now->steady);
    holds->awaits_nodes = pr_withhold_new_nodes(holds->requests);
    PR_BITMAP_EACH (node, pr_cluster_planned_nodes(holds->cluster))
        if ((holds->awaits_nodes = pr_node_is_held(holds, node)))
            return;
}

void pr_holds_see_node(struct pr_holds *holds, const json_t *node)
{
    const char *name = pr_json_text(node, "metadata.name");

    if (!name || !holds->requests->caches[PR_KIND_NODE].listed)
        return;
    pr_engine_read_clock(holds->engine);
    pr_recent_nodes_drop(holds, holds->requests->now->steady);
    (void)pr_recent_nodes_note(holds, name);
}
