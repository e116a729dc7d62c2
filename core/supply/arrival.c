/* Whether a new node has settled. It turns Ready before its start-up taints go and before its
 * labels, drivers and storage come, and no list names them all. So the pods that are booked on the
 * upcoming node are tried on the real one, which is awaited until they can run there. */
#include "supply/state.h"

#include <stdlib.h>

#include "fit/filters/filter.h"
#include "fit/status.h"

#define RETRY_TIME (PR_SECOND / 10)

static const char *missing_key(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                               const char *topology_key, pr_node_id node)
{
    for (size_t i = 0; i < pod_info->spread_count; i++)
        if (!pr_node_label(cluster, node, pod_info->spreads[i].topology_key))
            return pod_info->spreads[i].topology_key;
    for (size_t i = 0; i < pod_info->affinity_count; i++)
        if (!pr_node_label(cluster, node, pod_info->affinity[i].topology_key))
            return pod_info->affinity[i].topology_key;
    return topology_key && !pr_node_label(cluster, node, topology_key) ? topology_key : NULL;
}

/* Waiting makes no node larger and moves it to no other zone, so one pod is tried without its
 * requests, claims, spread and affinity. A booking that fails on those is placed anew at once. */
static bool takes_one_pod(struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                          pr_node_id node)
{
    json_t *stored = pr_footprint_to_json(pod_info->footprint);
    struct pr_pod_info bare = *pod_info;
    struct pr_bitmap candidates = { 0 };
    struct pr_job job = { .sets = &(struct pr_pod_set){ .name = "", .pod_info = &bare, .count = 1 },
                          .set_count = 1,
                          .candidates = &candidates };
    bool takes;

    (void)json_object_clear(json_object_get(stored, "requests"));
    (void)json_object_del(stored, "resourceClaims");
    bare.footprint = pr_footprint_from_json(stored, NULL);
    bare.spread_count = bare.affinity_count = 0;
    pr_bitmap_set(&candidates, node);
    takes =
        !bare.footprint || pr_fit_verify(cluster, &job, &(struct pr_assignment){ 0, node, 1 }, 1);
    pr_footprint_unref(bare.footprint);
    pr_bitmap_free(&candidates);
    json_decref(stored);
    return takes;
}

static char *why_unready_for_pod(struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                                 const char *topology_key, const struct pr_upcoming_node *upcoming)
{
    pr_node_id node = upcoming->member->node;
    const char *needs = NULL;
    const struct pr_taint *taint =
        pr_untolerated_taint(pod_info, &cluster->nodes[node], PR_TAINTS_ALL);
    const char *key = missing_key(cluster, pod_info, topology_key, node);

    if (taint)
        return pr_format("has the taint %s", taint->key);
    if (key)
        return pr_format("lacks the label %s", key);
    if (!pr_pod_info_selects(pod_info, &cluster->nodes[node]))
        return pr_strdup("lacks the labels that the pods select");
    for (const struct pr_filter *const *row = pr_filters; *row; row++) {
        if (!(*row)->concerns(cluster, pod_info))
            continue;
        char *awaited = (*row)->awaited(cluster, pod_info, upcoming->id, node);

        if (awaited)
            return awaited;
        needs = (*row)->name;
    }
    if (takes_one_pod(cluster, pod_info, node))
        return NULL;
    return needs ? pr_format("cannot have the pods' %s", needs) : pr_strdup("cannot take the pods");
}

static void shift_holds(struct pr_cluster *cluster, const struct pr_booking *booking,
                        pr_node_id upcoming, int64_t sign)
{
    for (size_t i = 0; i < booking->hold_count; i++)
        if (booking->holds[i].node == upcoming)
            pr_cluster_hold(cluster, upcoming, booking->holds[i].footprint,
                            sign * booking->holds[i].count);
}

/* Just after a start, the pods may not be known yet, nor the planned node to compare with. Pods
 * that stay unknown have lost their template. */
static bool is_too_early(struct pr_supply *supply, const struct pr_upcoming_node *upcoming,
                         bool pods_known)
{
    if (upcoming->state != PR_UPCOMING_PENDING || (pods_known && upcoming->planned) ||
        pr_supply_wall_passed(supply, upcoming->since + PR_DOUBT_TIME))
        return false;
    (void)pr_supply_steady_passed(supply, supply->now.steady + RETRY_TIME);
    return true;
}

static char *why_unready_for_booking(struct pr_supply *supply, struct pr_upcoming_node *upcoming,
                                     struct pr_booking *booking)
{
    struct pr_booked_pods pods = { 0 };
    bool known = supply->owner.pods_on(supply->owner.context, booking, upcoming->name, &pods);
    char *unready = NULL;

    upcoming->untried = is_too_early(supply, upcoming, known);
    if (upcoming->untried)
        return pr_strdup("has not been tried yet");
    shift_holds(supply->cluster, booking, upcoming->id, -1);
    for (size_t i = 0; i < pods.count && !unready; i++)
        unready =
            why_unready_for_pod(supply->cluster, pods.pod_infos[i], pods.topology_key, upcoming);
    shift_holds(supply->cluster, booking, upcoming->id, 1);
    return unready;
}

bool pr_upcoming_try_node(struct pr_supply *supply, struct pr_upcoming_node *upcoming)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(supply->ledger, upcoming->id, &count);
    bool ready = upcoming->member &&
                 pr_bitmap_has(pr_cluster_ready_nodes(supply->cluster), upcoming->member->node);
    bool given_up = upcoming->unready && !upcoming->untried && count == 0;

    upcoming->untried = false;
    /* A node that goes back unsettled must not become its group's template first. */
    if (!given_up || !upcoming->abandoned) {
        free(upcoming->unready);
        upcoming->unready = NULL;
    }
    for (size_t i = 0; ready && i < count && !upcoming->unready; i++)
        upcoming->unready = why_unready_for_booking(supply, upcoming, bookings[i]);
    if (upcoming->unready && upcoming->member)
        upcoming->member->arrived = false;
    supply->awaits_settling |= upcoming->unready != NULL;
    return given_up;
}
