/* The host calls that read pods: the request's own, and those that run. */
#include "base/intern.h"
#include "base/json.h"
#include "fit/status.h"
#include "plugin/turn.h"

static struct pr_turn *enter_with_set(const provreq_call *handle, const char *function, size_t set,
                                      const char *key)
{
    struct pr_turn *turn = pr_turn_enter(handle, function, PR_IN_ANY);

    return turn && pr_turn_check_set(turn, set) && pr_turn_check(turn, key, "with NULL") ? turn
                                                                                         : NULL;
}

static const struct pr_pod_info *pod_info_of(const struct pr_turn *turn, size_t set)
{
    return turn ? turn->call->request.sets[set].pod_info : NULL;
}

static const char *host_pod_label(provreq_call *handle, size_t set, const char *key)
{
    const struct pr_pod_info *pod_info =
        pod_info_of(enter_with_set(handle, "pod_label", set, key), set);

    return pod_info ? pr_labels_get(pod_info->footprint->labels, pr_interned(key)) : NULL;
}

static const char *host_pod_annotation(provreq_call *handle, size_t set, const char *key)
{
    struct pr_turn *turn = enter_with_set(handle, "pod_annotation", set, key);

    if (!turn)
        return NULL;
    const struct pr_call_request *request = &turn->call->request;

    if (request->inline_template)
        return pr_json_annotation(request->inline_template, key);
    if (!turn->templates[set])
        turn->templates[set] = pr_cluster_template(turn->call->cluster, request->namespace_name,
                                                   request->sets[set].name);
    return pr_json_annotation(turn->templates[set], key);
}

static const char *host_pod_node_selector(provreq_call *handle, size_t set, const char *key)
{
    const struct pr_pod_info *pod_info =
        pod_info_of(enter_with_set(handle, "pod_node_selector", set, key), set);

    for (size_t i = 0; pod_info && i < pod_info->node_selector.count; i++) {
        const struct pr_requirement *wanted = &pod_info->node_selector.requirements[i];

        if (strcmp(wanted->key, key) == 0 && wanted->value_count)
            return wanted->values[0];
    }
    return NULL;
}

static int host_pod_selects(provreq_call *handle, size_t set, provreq_node node)
{
    struct pr_turn *turn = enter_with_set(handle, "pod_selects", set, "");
    const struct pr_pod_info *pod_info = pod_info_of(turn, set);

    return turn && pr_turn_check_node(turn, node) && pod_info &&
           pr_pod_info_selects(pod_info, &turn->call->cluster->nodes[node]);
}

static int64_t pods_like(const struct pr_cluster *cluster, const struct pr_presence *presence)
{
    const pr_node_id *ids = pr_presence_nodes(cluster, presence);
    int64_t count = 0;

    for (size_t i = 0; i < presence->node_count; i++) {
        const struct pr_node *node = &cluster->nodes[ids[i]];

        for (size_t k = 0; k < node->occupant_count; k++)
            if (node->occupants[k].footprint == presence->footprint &&
                node->occupants[k].role != PR_ROLE_BOOKED &&
                node->occupants[k].role != PR_ROLE_PLANNED)
                count += node->occupants[k].count;
    }
    return count;
}

static int64_t host_namespace_amount(provreq_call *handle, const char *namespace_name,
                                     const char *resource)
{
    struct pr_turn *turn = pr_turn_enter(handle, "namespace_amount", PR_IN_ANY);
    int64_t total = 0;

    if (!turn || !pr_turn_check(turn, namespace_name && resource, "with NULL"))
        return 0;
    const struct pr_cluster *cluster = turn->call->cluster;
    const char *wanted = pr_interned(namespace_name);

    for (size_t id = 0; id < cluster->presence_limit; id++) {
        const struct pr_footprint *footprint = cluster->presences[id].footprint;
        int64_t each = footprint && footprint->namespace_name == wanted
                           ? pr_footprint_request(footprint, resource)
                           : 0;

        if (each)
            total = pr_add_capped(
                total, pr_multiply_capped(each, pods_like(cluster, &cluster->presences[id])));
    }
    return total;
}

void pr_host_add_pods(struct provreq_host *host)
{
    host->pod_label = host_pod_label;
    host->pod_annotation = host_pod_annotation;
    host->pod_node_selector = host_pod_node_selector;
    host->pod_selects = host_pod_selects;
    host->namespace_amount = host_namespace_amount;
}
