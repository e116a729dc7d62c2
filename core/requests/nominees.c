#include "requests/nominees.h"

#include <stdlib.h>

#include "base/json.h"
#include "requests/consumers.h"
#include "requests/consumption.h"

struct nominee {
    struct nominee *prev, *next; /* on its node */
    char *consumer_set;
    char *text; /* the pod, to put it back if it loses its place */
    const struct pr_footprint *footprint;
    const struct pr_hold *place; /* while its node is synced */
    pr_node_id node;             /* pinned */
    bool counted;                /* by the cluster */
};

void pr_nominees_note_node(struct pr_requests *requests, pr_node_id node)
{
    struct pr_nominees *all = &requests->nominees;

    if (node < all->node_count && all->on_node[node])
        pr_bitmap_set(&all->dirty_nodes, node);
}

struct nominee *pr_nominee_create(struct pr_requests *requests, const json_t *pod)
{
    const char *node = pr_json_text_or(pod, "status.nominatedNodeName", "");

    if (!*node || !pr_json_text(pod, "metadata.uid"))
        return NULL;
    char *consumer_set = pr_consumer_set_of_pod(requests, pod);

    if (!consumer_set)
        consumer_set = pr_consumer_set_matching(requests, pod, node, PR_NEVER);
    const struct pr_footprint *footprint = consumer_set ? pr_footprint_of_pod(pod, NULL) : NULL;

    if (!footprint) {
        free(consumer_set);
        return NULL;
    }
    struct pr_nominees *all = &requests->nominees;
    struct nominee *nominee = pr_alloc(sizeof *nominee);

    *nominee = (struct nominee){
        .consumer_set = consumer_set,
        .text = pr_json_dump(pod),
        .footprint = footprint,
        .node = pr_cluster_pin_node(requests->cluster, node),
        .counted = true,
    };
    while (all->node_count <= nominee->node)
        PR_APPEND(all->on_node, all->node_count) = NULL;
    DL_APPEND(all->on_node[nominee->node], nominee);
    pr_nominees_note_node(requests, nominee->node);
    return nominee;
}

static void set_counted(struct pr_requests *requests, struct nominee *nominee, bool counted)
{
    if (nominee->counted == counted)
        return;
    json_t *pod = json_loads(nominee->text, JSON_ALLOW_NUL, NULL);

    /* What is wrong with the pod was reported when it came. */
    if (counted)
        (void)pr_cluster_put(requests->cluster, PR_KIND_POD, pod, NULL);
    else
        pr_cluster_remove(requests->cluster, PR_KIND_POD, pod);
    nominee->counted = counted;
    json_decref(pod);
}

void pr_nominee_destroy(struct pr_requests *requests, struct nominee *nominee, bool unlisted)
{
    /* Mark and sweep: a nominee that was counted again during the list is marked, so the cluster's
     * sweep would keep its pod. */
    if (unlisted)
        set_counted(requests, nominee, false);
    DL_DELETE(requests->nominees.on_node[nominee->node], nominee);
    pr_nominees_note_node(requests, nominee->node);
    pr_cluster_unpin_node(requests->cluster, nominee->node);
    pr_footprint_unref(nominee->footprint);
    free(nominee->consumer_set);
    free(nominee->text);
    free(nominee);
}

static const struct pr_hold *place_for(const struct pr_requests *requests,
                                       const struct nominee *nominee)
{
    const struct pr_request *request = pr_consumer_set_request(requests, nominee->consumer_set);

    return request ? pr_hold_for_pod(requests, request, nominee->footprint, nominee->node) : NULL;
}

static void sync_node(struct pr_requests *requests, struct nominee *first)
{
    for (struct nominee *nominee = first; nominee; nominee = nominee->next) {
        int64_t ahead = 0;

        nominee->place = place_for(requests, nominee);
        for (const struct nominee *other = first; other != nominee; other = other->next)
            ahead += other->place == nominee->place;
        set_counted(requests, nominee, !nominee->place || ahead >= nominee->place->count);
    }
}

void pr_nominees_sync(struct pr_requests *requests)
{
    struct pr_nominees *all = &requests->nominees;

    PR_BITMAP_EACH (node, &all->dirty_nodes)
        sync_node(requests, all->on_node[node]);
    pr_bitmap_free(&all->dirty_nodes);
}
