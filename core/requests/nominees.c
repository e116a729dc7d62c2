#include "requests/nominees.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "requests/consumers.h"
#include "requests/consumption.h"

struct nominee {
    UT_hash_handle hh;
    struct nominee *prev, *next; /* on its node */
    char *uid;
    char *consumer_set;
    char *text; /* the pod, to put it back if it loses its place */
    const struct pr_footprint *footprint;
    const struct pr_hold *place; /* while its node is synced */
    pr_node_id node;             /* pinned */
    uint64_t listed;
    bool counted; /* by the cluster */
};

void pr_nominees_note_node(struct pr_requests *requests, pr_node_id node)
{
    struct pr_nominees *all = &requests->nominees;

    if (node < all->node_count && all->on_node[node])
        pr_bitmap_set(&all->dirty_nodes, node);
}

void pr_nominees_add_pod(struct pr_requests *requests, const json_t *pod)
{
    const char *node = pr_json_text_or(pod, "status.nominatedNodeName", "");
    const char *uid = *node ? pr_json_text(pod, "metadata.uid") : NULL;

    if (!uid)
        return;
    char *consumer_set = pr_consumer_set_of_pod(requests, pod);

    if (!consumer_set)
        consumer_set = pr_consumer_set_matching(requests, pod, node, PR_NEVER);
    const struct pr_footprint *footprint = consumer_set ? pr_footprint_of_pod(pod, NULL) : NULL;

    if (!footprint) {
        free(consumer_set);
        return;
    }
    struct pr_nominees *all = &requests->nominees;
    struct nominee *nominee = pr_alloc(sizeof *nominee);

    *nominee = (struct nominee){
        .uid = pr_strdup(uid),
        .consumer_set = consumer_set,
        .text = pr_json_dump(pod),
        .footprint = footprint,
        .node = pr_cluster_pin_node(requests->cluster, node),
        .listed = ++*requests->sequence,
        .counted = true,
    };
    while (all->node_count <= nominee->node)
        PR_APPEND(all->on_node, all->node_count) = NULL;
    DL_APPEND(all->on_node[nominee->node], nominee);
    HASH_ADD_KEYPTR(hh, all->by_uid, nominee->uid, strlen(uid), nominee);
    pr_nominees_note_node(requests, nominee->node);
}

static void forget(struct pr_requests *requests, struct nominee *nominee)
{
    struct pr_nominees *all = &requests->nominees;

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
    HASH_DELETE(hh, all->by_uid, nominee);
    DL_DELETE(all->on_node[nominee->node], nominee);
    pr_nominees_note_node(requests, nominee->node);
    pr_cluster_unpin_node(requests->cluster, nominee->node);
    pr_footprint_unref(nominee->footprint);
    free(nominee->uid);
    free(nominee->consumer_set);
    free(nominee->text);
    free(nominee);
    if (all->by_uid)
        return;
    pr_bitmap_free(&all->dirty_nodes);
    free(all->on_node);
    *all = (struct pr_nominees){ 0 };
}

void pr_nominees_remove_pod(struct pr_requests *requests, const json_t *pod)
{
    const char *uid = requests->nominees.by_uid ? pr_json_text(pod, "metadata.uid") : NULL;
    struct nominee *nominee = NULL;

    if (uid)
        HASH_FIND_STR(requests->nominees.by_uid, uid, nominee);
    if (nominee)
        forget(requests, nominee);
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

void pr_nominees_sweep(struct pr_requests *requests, uint64_t listed_before)
{
    struct nominee *nominee = NULL, *next = NULL;

    HASH_ITER (hh, requests->nominees.by_uid, nominee, next) {
        if (nominee->listed >= listed_before)
            continue;
        /* If it was put back during the list, the cluster takes it for listed. */
        set_counted(requests, nominee, false);
        forget(requests, nominee);
    }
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
    pr_bitmap_clear_all(&all->dirty_nodes);
}
