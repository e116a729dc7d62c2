/* Labels that a template copies from members and that the next node may not share. A group can span
 * zones, and the cloud then picks one for each machine. */
#include "supply/state.h"

#include "base/json.h"
#include "fit/filters/topology/levels.h"

bool pr_is_zone_label(const char *key)
{
    const char *slash = strrchr(key, '/');

    return slash && pr_starts_with(slash + 1, "zone");
}

/* A value is sure only if the group declares it, or its zone, and no member has another. */
static bool is_guessed(const struct pr_supply *supply, const struct pr_node_group *node_group,
                       const char *key)
{
    const json_t *declared = node_group->reported.template;
    const char *value = pr_json_label(node_group->template, key);

    if (!pr_json_label(declared, key) &&
        !(pr_is_zone_label(key) && pr_json_label(declared, "topology.kubernetes.io/zone")))
        return true;
    for (size_t i = 0; i < node_group->reported.machine_count; i++) {
        pr_node_id node = node_group->members[i].node;
        const char *other = node == PR_NO_NODE ? NULL : pr_node_label(supply->cluster, node, key);

        if (other && !pr_same_text(other, value))
            return true;
    }
    return false;
}

static bool selects_by(const struct pr_selector *selector, const char *key)
{
    for (size_t i = 0; i < selector->count; i++)
        if (strcmp(selector->requirements[i].key, key) == 0)
            return true;
    return false;
}

/* A volume may be tied to a zone. */
static bool needs_zone(const struct pr_pod_info *pod_info, const char *key)
{
    bool needs =
        pod_info->footprint->traits->mount_count > 0 || selects_by(&pod_info->node_selector, key);

    for (size_t i = 0; pod_info->node_affinity && i < pod_info->node_affinity->count; i++)
        needs |= selects_by(&pod_info->node_affinity->terms[i].labels, key);
    return needs;
}

static bool has_topology_key(const struct pr_pod_info *pod_info, const char *key)
{
    const struct pr_traits *traits = pod_info->footprint->traits;
    const struct pr_topology_request *topology = pod_info->topology;
    bool has = topology && pr_same_text(topology->required, key);

    for (size_t i = 0; topology && i < topology->slice_count; i++)
        has |= pr_same_text(topology->slices[i].level, key);
    for (size_t i = 0; i < pod_info->spread_count; i++)
        has |= pr_same_text(pod_info->spreads[i].topology_key, key);
    for (size_t i = 0; i < pod_info->affinity_count; i++)
        has |= pr_same_text(pod_info->affinity[i].topology_key, key);
    for (size_t i = 0; i < traits->anti_affinity_count; i++)
        has |= pr_same_text(traits->anti_affinity[i].topology_key, key);
    return has;
}

static const char *guessed_key(const struct pr_supply *supply,
                               const struct pr_node_group *node_group, const struct pr_job *job,
                               const struct pr_pod_info *pod_info)
{
    const char *key;
    json_t *value;

    json_object_foreach (pr_json_at(node_group->template, "metadata.labels"), key, value)
        if ((pr_same_text(job->topology_key, key) || has_topology_key(pod_info, key) ||
             (pr_is_zone_label(key) && needs_zone(pod_info, key))) &&
            is_guessed(supply, node_group, key))
            return key;
    return NULL;
}

/* A level of Kueue's Topology that the planned node is only hoped to get. */
static const char *guessed_level(const struct pr_cluster *cluster,
                                 const struct pr_pod_info *pod_info, const char *place)
{
    pr_node_id node = pod_info->topology ? pr_cluster_find_node(cluster, place) : PR_NO_NODE;

    return node == PR_NO_NODE
               ? NULL
               : pr_missing_level(cluster, pod_info->topology, &cluster->nodes[node], false);
}

const char *pr_supply_guessed_label(const struct pr_supply *supply, const struct pr_job *job,
                                    const struct pr_record *record)
{
    const char *key = NULL;

    for (size_t set = 0; supply->node_groups && set < job->set_count; set++) {
        const struct pr_node_group *last = NULL, *node_group;

        for (size_t i = 0; !key && i < record->sets[set].place_count; i++) {
            const char *place = pr_supply_resolve(supply, record->sets[set].places[i].node);

            if (!pr_is_upcoming_node(place))
                continue;
            HASH_FIND(hh, supply->node_groups, place, strcspn(place, "#"), node_group);
            if (node_group && node_group != last)
                key = guessed_key(supply, node_group, job, job->sets[set].pod_info);
            if (!key && node_group != last)
                key = guessed_level(supply->cluster, job->sets[set].pod_info, place);
            last = node_group;
        }
    }
    return key;
}
