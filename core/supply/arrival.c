/* Whether a new node has settled. It turns Ready before its start-up taints go and before its
 * labels, drivers and storage come, and no list names them all. So the pods that are booked on the
 * upcoming node are tried on the real one, which is awaited until they can run there. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "fit/filters/filter.h"
#include "fit/status.h"
#include "model/template_node.h"

#define RETRY_TIME (PR_SECOND / 10)

/* Taints that tell a node's state, not its kind. A key that ends in a slash is a prefix. */
static const struct passing_taint {
    const char *key;
    bool unready;
} passing_taints[] = {
    { "node.kubernetes.io/", true },
    { "node.cloudprovider.kubernetes.io/", true },
    { "node.cluster.x-k8s.io/uninitialized", true },
    { "node.cluster.x-k8s.io/outdated-revision", false },
    { "ignore-taint.cluster-autoscaler.kubernetes.io/", true },
    { "startup-taint.cluster-autoscaler.kubernetes.io/", true },
    { "status-taint.cluster-autoscaler.kubernetes.io/", false },
    { "ToBeDeletedByClusterAutoscaler", true },
    { "DeletionCandidateOfClusterAutoscaler", false },
    { "karpenter.sh/disrupted", true },
    { "karpenter.sh/unregistered", true },
    { "node.cilium.io/agent-not-ready", true },
    { "ebs.csi.aws.com/agent-not-ready", true },
    { "efs.csi.aws.com/agent-not-ready", true },
    { "cloud.google.com/impending-node-termination", true },
    { "NodeWithImpairedVolumes", true },
};

static const struct passing_taint *as_passing(const char *key)
{
    for (size_t i = 0; i < PR_COUNT(passing_taints); i++) {
        const char *known = passing_taints[i].key;

        if (known[strlen(known) - 1] == '/' ? pr_starts_with(key, known) : strcmp(key, known) == 0)
            return &passing_taints[i];
    }
    return NULL;
}

static bool has_unready_taint(const struct pr_cluster *cluster, pr_node_id node)
{
    const struct pr_node *facts = &cluster->nodes[node];

    for (size_t i = 0; i + facts->cordon_implied < facts->taint_count; i++) {
        const struct passing_taint *passing = as_passing(facts->taints[i].key);

        if (passing && passing->unready)
            return true;
    }
    return false;
}

static bool is_zero(const json_t *quantity)
{
    return json_is_string(quantity) ? strtod(json_string_value(quantity), NULL) <= 0
                                    : json_number_value(quantity) <= 0;
}

bool pr_node_lacks_device(const struct pr_cluster *cluster, pr_node_id node, const json_t *like)
{
    const char *resource;
    json_t *quantity;

    json_object_foreach (pr_json_at(like, "status.allocatable"), resource, quantity)
        if (strchr(resource, '/') && !is_zero(quantity) &&
            pr_node_room(cluster, node, resource).allocatable <= 0)
            return true;
    return pr_node_lacks_driver(cluster, node, like);
}

/* Device plugins and drivers report after the node is Ready. Wanted are the devices that the
 * provider promises, and as many as are booked. */
static bool shows_devices(const struct pr_cluster *cluster, const struct pr_node_group *node_group,
                          pr_node_id node, pr_node_id upcoming)
{
    const char *resource;
    json_t *quantity;

    if (pr_node_lacks_device(cluster, node, node_group->reported.template))
        return false;
    if (upcoming == PR_NO_NODE)
        return true;
    json_object_foreach (pr_json_at(node_group->template, "status.allocatable"), resource,
                         quantity) {
        struct pr_room planned = pr_node_room(cluster, upcoming, resource);
        struct pr_room real = pr_node_room(cluster, node, resource);

        if (strchr(resource, '/') && real.allocatable < PR_MAX(planned.held, real.held))
            return false;
    }
    return true;
}

bool pr_node_has_arrived(const struct pr_supply *supply, const struct pr_node_group *node_group,
                         pr_node_id node, pr_node_id upcoming)
{
    return pr_bitmap_has(pr_cluster_ready_nodes(supply->cluster), node) &&
           shows_devices(supply->cluster, node_group, node, upcoming) &&
           !has_unready_taint(supply->cluster, node);
}

void pr_drop_passing_taints(json_t *node)
{
    json_t *taints = pr_json_at(node, "spec.taints");

    for (size_t i = json_array_size(taints); i-- > 0;)
        if (as_passing(pr_json_text_or(json_array_get(taints, i), "key", "")))
            (void)json_array_remove(taints, i);
    if (json_array_size(taints) == 0)
        (void)json_object_del(pr_json_at(node, "spec"), "taints");
}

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

/* The key of a taint of the node that keeps pods off and that `template` lacks, or NULL. */
static const char *unknown_taint(const struct pr_cluster *cluster, pr_node_id node,
                                 const json_t *template)
{
    const json_t *known = pr_json_at(template, "spec.taints");
    const struct pr_taint *taint;

    for (size_t i = 0; (taint = pr_node_taint(cluster, node, i)); i++)
        if (taint->effect != PR_EFFECT_PREFER_NO_SCHEDULE && !as_passing(taint->key) &&
            !pr_json_find(known, "key", taint->key))
            return taint->key;
    return NULL;
}

/* No booked pods tell whether an unused node has settled. A taint that is new to the group is taken
 * for a start-up taint, until the node is overdue and the group has failed a second time. */
void pr_upcoming_try_unused_node(struct pr_supply *supply, const struct pr_node_group *node_group,
                                 struct pr_upcoming_node *upcoming)
{
    const json_t *template =
        node_group->template ? node_group->template : node_group->reported.template;
    pr_node_id node = upcoming->member ? upcoming->member->node : PR_NO_NODE;

    if (node == PR_NO_NODE || !template || upcoming->unready ||
        upcoming->state == PR_UPCOMING_RESOLVED || pr_upcoming_use(supply, upcoming) ||
        pr_node_facts(supply->cluster, node).workload_pods > 0)
        return;
    const char *taint = unknown_taint(supply->cluster, node, template);

    if (!taint || (node_group->back_off.duration > PR_FIRST_BACK_OFF &&
                   pr_supply_wall_passed(supply, upcoming->deadline)))
        return;
    upcoming->unready = pr_format("has the taint %s", taint);
    upcoming->member->arrived = false;
}
