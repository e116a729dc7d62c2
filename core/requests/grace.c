#include "requests/grace.h"

#include <stdlib.h>
#include <string.h>

#include "model/internal.h"
#include "requests/queueing.h"

/* Longer than a kubelet's restart, and than the 30 s that a pre-empted pod takes by default. */
static const pr_millis GRACE_PERIOD = PR_MINUTE;
static const pr_millis RECHECK_INTERVAL = 5 * PR_SECOND;

/* The node controller sets these from the node's conditions, and takes them off a little later. */
static bool has_condition_taint(const struct pr_node *node)
{
    static const char *const keys[] = {
        "node.kubernetes.io/not-ready",       "node.kubernetes.io/unreachable",
        "node.kubernetes.io/memory-pressure", "node.kubernetes.io/disk-pressure",
        "node.kubernetes.io/pid-pressure",    "node.kubernetes.io/network-unavailable",
    };

    for (size_t i = 0; i < node->taint_count; i++)
        for (size_t k = 0; k < PR_COUNT(keys); k++)
            if (strcmp(node->taints[i].key, keys[k]) == 0)
                return true;
    return false;
}

/* After a kubelet's restart, a node offers no devices until their plugin has registered again. */
static bool lacks_devices(const struct pr_cluster *cluster, pr_node_id node,
                          const struct pr_footprint *pod)
{
    for (size_t i = 0; i < pod->request_count; i++)
        if (strchr(pod->requests[i].resource, '/') &&
            !pr_node_room(cluster, node, pod->requests[i].resource).allocatable)
            return true;
    return false;
}

static bool is_disrupted(const struct pr_cluster *cluster, pr_node_id id,
                         const struct pr_footprint *pod)
{
    if (!pr_bitmap_has(pr_cluster_nodes(cluster), id))
        return false;
    const struct pr_node *node = &cluster->nodes[id];

    if (node->state != PR_NODE_READY)
        return node->state == PR_NODE_NOT_READY;
    /* A pre-empting pod counts on top of its victims until they are gone. */
    return has_condition_taint(node) || lacks_devices(cluster, id, pod) ||
           pr_node_has_nominees(cluster, id);
}

static void find_disrupted_nodes(const struct pr_cluster *cluster, const struct pr_record *record,
                                 struct pr_bitmap *nodes)
{
    for (size_t i = 0; i < record->set_count; i++) {
        for (size_t k = 0; k < record->sets[i].place_count; k++) {
            pr_node_id node = pr_cluster_find_node(cluster, record->sets[i].places[k].node);

            if (is_disrupted(cluster, node, record->sets[i].footprint))
                pr_bitmap_set(nodes, node);
        }
    }
}

bool pr_grace_renew(struct pr_requests *requests, struct pr_request *request,
                    const struct pr_record *record)
{
    struct pr_bitmap nodes = { 0 };

    if (!request->grace)
        request->grace = pr_alloc(sizeof *request->grace);
    struct pr_grace *grace = request->grace;

    find_disrupted_nodes(requests->cluster, record, &nodes);
    /* A tentative booking's new places are not verified yet, so they get no grace period. */
    if (record->tentative)
        pr_bitmap_and(&nodes, &grace->nodes);
    PR_BITMAP_EACH (node, &nodes)
        if (!pr_bitmap_has(&grace->nodes, node))
            grace->until = requests->now->steady + GRACE_PERIOD;
    pr_bitmap_free(&grace->nodes);
    grace->nodes = nodes;
    grace->recheck_at = PR_MIN(requests->now->steady + RECHECK_INTERVAL, grace->until);
    return !pr_bitmap_is_empty(&nodes) && !pr_has_come(requests, request, grace->recheck_at);
}

void pr_grace_end(struct pr_request *request)
{
    if (request->grace)
        pr_bitmap_free(&request->grace->nodes);
    free(request->grace);
    request->grace = NULL;
}

/* With a `sign` of 1 the places leave `record` and are held; with -1 they return. */
static void shift(struct pr_cluster *cluster, const struct pr_record *aside,
                  struct pr_record *record, int64_t sign)
{
    for (size_t i = 0; i < aside->set_count; i++) {
        for (size_t k = 0; k < aside->sets[i].place_count; k++) {
            const struct pr_place *place = &aside->sets[i].places[k];

            pr_record_place(record, i, place->node, -sign * place->count);
            pr_cluster_hold(cluster, pr_cluster_find_node(cluster, place->node),
                            record->sets[i].footprint, sign * place->count);
        }
    }
}

struct pr_record *pr_grace_set_aside(struct pr_requests *requests, const struct pr_grace *grace,
                                     struct pr_record *record)
{
    struct pr_record *aside = pr_record_create(record->set_count);

    for (size_t i = 0; grace && i < record->set_count; i++) {
        for (size_t k = 0; k < record->sets[i].place_count; k++) {
            const struct pr_place *place = &record->sets[i].places[k];
            pr_node_id node = pr_cluster_find_node(requests->cluster, place->node);

            if (pr_bitmap_has(&grace->nodes, node))
                pr_record_place(aside, i, place->node, place->count);
        }
    }
    shift(requests->cluster, aside, record, 1);
    return aside;
}

void pr_grace_put_back(struct pr_requests *requests, struct pr_record *aside,
                       struct pr_record *record)
{
    shift(requests->cluster, aside, record, -1);
    pr_record_destroy(aside);
}
