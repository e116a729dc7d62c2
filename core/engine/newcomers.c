/* Nodes that have just come. The scheduler may see one before its group says for whom it was
 * bought, and the pods that wait in a full cluster would take it at once. */
#include <stdlib.h>

#include "base/json.h"
#include "engine/holds_internal.h"
#include "engine/unlisted.h"

static const pr_millis REPORT_TIME = 10 * PR_SECOND;

struct pr_newcomer {
    struct pr_newcomer *prev, *next; /* oldest first */
    pr_node_id node;                 /* pinned */
    pr_millis until;
};

void pr_newcomers_drop(struct pr_holds *holds, pr_millis now)
{
    while (holds->newcomers && holds->newcomers->until <= now) {
        struct pr_newcomer *oldest = holds->newcomers;

        DL_DELETE(holds->newcomers, oldest);
        pr_bitmap_clear(&holds->new_nodes, oldest->node);
        pr_cluster_unpin_node(holds->engine->cluster, oldest->node);
        free(oldest);
    }
}

pr_node_id pr_newcomers_note(struct pr_holds *holds, const char *name)
{
    struct pr_cluster *cluster = holds->engine->cluster;
    pr_node_id node = pr_cluster_find_node(cluster, name);

    if (pr_bitmap_has(pr_cluster_nodes(cluster), node) || pr_bitmap_has(&holds->new_nodes, node))
        return node;
    struct pr_newcomer *newcomer = pr_alloc(sizeof *newcomer);

    newcomer->node = pr_cluster_pin_node(cluster, name);
    newcomer->until = holds->engine->now.steady + REPORT_TIME;
    DL_APPEND(holds->newcomers, newcomer);
    pr_bitmap_set(&holds->new_nodes, newcomer->node);
    return newcomer->node;
}

void pr_newcomers_refresh(struct pr_holds *holds)
{
    pr_newcomers_drop(holds, holds->engine->now.steady);
    holds->awaits_nodes = pr_withhold_unmatched_nodes(holds->engine);
    PR_BITMAP_EACH (node, pr_cluster_planned_nodes(holds->engine->cluster))
        if ((holds->awaits_nodes = pr_node_is_held(holds, node)))
            return;
}

void pr_holds_see_node(struct pr_holds *holds, const json_t *node)
{
    const char *name = pr_json_text(node, "metadata.name");

    if (!name || !holds->engine->views[PR_KIND_NODE].listed)
        return;
    pr_engine_read_clock(holds->engine);
    pr_newcomers_drop(holds, holds->engine->now.steady);
    (void)pr_newcomers_note(holds, name);
}
