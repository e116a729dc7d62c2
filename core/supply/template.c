/* A group's template node, and whether a real node has come to match it. */
#include "supply/state.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "model/internal.h"
#include "model/template_node.h"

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

static bool lacks_device(const struct pr_cluster *cluster, pr_node_id node, const json_t *like)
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

    if (lacks_device(cluster, node, node_group->reported.template))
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

/* Takes the Node over. */
static json_t *without_passing_taints(json_t *node)
{
    pr_drop_passing_taints(node);
    return node;
}

bool pr_member_can_be_copied(const struct pr_supply *supply, const struct pr_node_group *node_group,
                             const struct pr_member *member)
{
    if (!member || !member->arrived || member->machine->state == PR_MACHINE_DELETING)
        return false;
    /* Where only an earlier member tells of devices, one without them may still be starting. */
    if (member->mark != node_group->model && !node_group->reported.template &&
        lacks_device(supply->cluster, member->node, node_group->copied))
        return false;
    if (member->mark != node_group->model && member->ordered &&
        pr_node_lacks_driver(supply->cluster, member->node, node_group->copied))
        return false;
    return pr_node_has_arrived(supply, node_group, member->node, PR_NO_NODE);
}

/* The member copied before, so that planned nodes stay as they are; else the newest that was not
 * just bought; else the one that has had the longest to settle. */
static const struct pr_member *model_of(const struct pr_supply *supply,
                                        const struct pr_node_group *node_group)
{
    const struct pr_member *model = pr_node_group_member(node_group, node_group->model);

    if (pr_member_can_be_copied(supply, node_group, model))
        return model;
    model = NULL;
    for (size_t i = node_group->reported.machine_count; i-- > 0 && (!model || model->ordered);)
        if (pr_member_can_be_copied(supply, node_group, &node_group->members[i]))
            model = &node_group->members[i];
    return model;
}

static json_t *best_template(struct pr_supply *supply, struct pr_node_group *node_group)
{
    const struct pr_member *model = model_of(supply, node_group);
    pr_node_id node = PR_NO_NODE;

    if (model) {
        pr_node_group_copy_members(supply, node_group, model);
        return json_incref(node_group->copied);
    }
    for (size_t i = 0; i < node_group->reported.machine_count && node == PR_NO_NODE; i++)
        node = node_group->members[i].node;
    if (node_group->copied)
        return node == PR_NO_NODE ? pr_node_group_remembered_template(node_group)
                                  : json_incref(node_group->copied);
    if (node_group->reported.template)
        return without_passing_taints(json_deep_copy(node_group->reported.template));
    return node == PR_NO_NODE ? NULL
                              : without_passing_taints(pr_node_template(supply->cluster, node));
}

void pr_node_group_choose_template(struct pr_supply *supply, struct pr_node_group *node_group)
{
    json_t *template = best_template(supply, node_group);

    if (template != node_group->template && !json_equal(template, node_group->template))
        node_group->edition = ++supply->serial;
    json_decref(node_group->template);
    node_group->template = template;
}

pr_node_id pr_node_group_plan_node(struct pr_supply *supply, const struct pr_node_group *node_group,
                                   const char *name, struct pr_error *err)
{
    pr_node_id node;

    if (!node_group->template) {
        pr_fail(err, "it has no node to copy and declares no capacity");
        return PR_NO_NODE;
    }
    node = pr_cluster_plan_node(supply->cluster, name, node_group->template, err);
    for (size_t i = 0; node != PR_NO_NODE && i < supply->daemon_count; i++)
        if (pr_fit_node_admits(supply->cluster, supply->daemons[i], node))
            pr_cluster_plan_pod(supply->cluster, node, supply->daemons[i]->footprint);
    return node;
}

void pr_daemons_free(struct pr_supply *supply)
{
    for (size_t i = 0; i < supply->daemon_count; i++)
        pr_pod_info_destroy(supply->daemons[i]);
    free(supply->daemons);
    supply->daemons = NULL;
    supply->daemon_count = 0;
}

/* A DaemonSet whose rules cannot be judged is taken to run everywhere. */
static struct pr_pod_info *daemon_pod_info(const struct pr_cluster *cluster,
                                           const json_t *daemon_set)
{
    const char *namespace_name = pr_json_text_or(daemon_set, "namespace", "");
    const json_t *template = pr_json_at(daemon_set, "template");
    const struct pr_footprint *footprint;
    struct pr_pod_info *pod_info = NULL;
    struct pr_error err;

    if (pr_pod_info_of_spec(cluster, namespace_name, template, &pod_info, &err) == PR_POD_INFO_OK)
        return pod_info;
    pr_log(PR_DEBUG, "DaemonSet %s/%s: %s", namespace_name, pr_json_text_or(daemon_set, "name", ""),
           err.text);
    footprint = pr_footprint_of_pod(template, NULL);
    pod_info = footprint ? pr_pod_info_of_footprint(footprint) : NULL;
    pr_footprint_unref(footprint);
    return pod_info;
}

void pr_daemons_load(struct pr_supply *supply)
{
    json_t *daemon_sets = pr_cluster_daemon_sets(supply->cluster), *daemon_set;
    size_t i;

    pr_daemons_free(supply);
    supply->daemons = pr_alloc_array(json_array_size(daemon_sets), sizeof(struct pr_pod_info *));
    json_array_foreach (daemon_sets, i, daemon_set) {
        struct pr_pod_info *pod_info = daemon_pod_info(supply->cluster, daemon_set);

        if (pod_info)
            supply->daemons[supply->daemon_count++] = pod_info;
    }
    json_decref(daemon_sets);
    supply->daemons_stale = false;
    for (struct pr_node_group *node_group = supply->node_groups; node_group;
         node_group = node_group->hh.next)
        node_group->edition = ++supply->serial;
}
