#include "fit/misfit.h"

#include <stdlib.h>

#include "fit/room.h"

static char *short_resource(const struct pr_cluster *cluster, const struct pr_footprint *pod,
                            pr_node_id node)
{
    for (size_t i = 0; i < pod->request_count; i++) {
        const struct pr_amount *request = &pod->requests[i];
        struct pr_room room = pr_node_room(cluster, node, request->resource);

        if (pr_less(room.allocatable, room.daemons) < request->value)
            return pr_format("has %s %s", room.allocatable ? "too little" : "no",
                             request->resource);
    }
    return NULL;
}

static const char *unmet_key(const struct pr_selector *selector, const struct pr_node *node)
{
    for (size_t i = 0; i < selector->count; i++) {
        const struct pr_requirement *requirement = &selector->requirements[i];

        if (!pr_requirement_holds(requirement, pr_labels_get(node->labels, requirement->key)))
            return requirement->key;
    }
    return NULL;
}

/* Of terms that all fail, the first stands for the rest. */
static const char *unmet_term_key(const struct pr_node_selector *selector,
                                  const struct pr_node *node)
{
    if (pr_node_selector_matches(selector, node->name, node->labels) || !selector->count)
        return NULL;
    return unmet_key(&selector->terms[0].labels, node);
}

/* `key` may be NULL, where no one label is at fault. */
static char *wrong_label(const struct pr_node *node, const char *key, const char *needed_by,
                         const char *name)
{
    if (!key)
        return pr_format("does not match %s%s", needed_by, name);
    return pr_format("has %s label %s for %s%s",
                     pr_labels_get(node->labels, key) ? "the wrong" : "no", key, needed_by, name);
}

static char *unselected(const struct pr_pod_info *pod_info, const struct pr_node *node)
{
    const char *key = unmet_key(&pod_info->node_selector, node);

    return key ? wrong_label(node, key, "the node selector", "")
               : wrong_label(node, unmet_term_key(pod_info->node_affinity, node),
                             "the node affinity", "");
}

static char *by_filter(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                       const struct pr_node *node, struct pr_status status)
{
    const struct pr_filter_reason *reason = status.of_filter;

    if (reason->selector)
        return wrong_label(
            node, unmet_term_key(reason->selector(cluster, pod_info, status.subject), node),
            reason->of_new_node.before, status.subject);
    return pr_format("%s%s%s", reason->of_new_node.before, status.subject ? status.subject : "",
                     reason->of_new_node.after);
}

static char *describe(const struct pr_cluster *cluster, const struct pr_pod_info *pod_info,
                      const struct pr_node *node, struct pr_status status)
{
    switch (status.reason) {
    case PR_CAUSE_NODE_NAME:
        return pr_strdup("does not match the nodeName");
    case PR_CAUSE_SELECTOR:
        return unselected(pod_info, node);
    case PR_CAUSE_TAINT:
        return pr_format("has the untolerated taint %s", status.subject);
    case PR_CAUSE_NO_LABEL:
        return pr_format("has no label %s", status.subject);
    case PR_CAUSE_PORT:
        return pr_strdup("has a host port in use");
    case PR_CAUSE_FILTER:
        return by_filter(cluster, pod_info, node, status);
    default:
        return NULL;
    }
}

static struct pr_misfit misfit_of(struct pr_cycle *cycle, uint32_t set, pr_node_id id)
{
    const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;
    const struct pr_node *node = &cycle->cluster->nodes[id];
    const char *key = cycle->job->topology_key;
    struct pr_status status = pr_room_status(cycle, set, id);
    char *cause = short_resource(cycle->cluster, pod_info->footprint, id);

    if (!cause && key && !pr_node_label(cycle->cluster, id, key))
        cause = pr_format("has no label %s", key);
    if (cause)
        return (struct pr_misfit){ cause, true };
    cause = describe(cycle->cluster, pod_info, node, status);
    return (struct pr_misfit){ cause, cause && !(status.of_filter &&
                                                 status.of_filter->cure == PR_CURE_OBJECT) };
}

struct pr_misfit *pr_fit_misfits(const struct pr_cluster *cluster, const struct pr_job *job,
                                 const pr_node_id *nodes, size_t count)
{
    struct pr_misfit *misfits = pr_alloc_array(count * job->set_count, sizeof *misfits);
    struct pr_bitmap candidates = { 0 };
    struct pr_job on_these = *job;
    struct pr_cycle cycle;

    for (size_t i = 0; i < count; i++)
        pr_bitmap_set(&candidates, nodes[i]);
    on_these.candidates = &candidates;
    on_these.ranks = NULL;
    pr_cycle_start(&cycle, cluster, &on_these, true);
    for (size_t i = 0; i < count; i++)
        for (uint32_t set = 0; set < cycle.set_count; set++)
            if (cycle.sets[set].pod_info)
                misfits[i * job->set_count + set] = misfit_of(&cycle, set, nodes[i]);
    pr_cycle_free(&cycle);
    pr_bitmap_free(&candidates);
    return misfits;
}

void pr_misfits_free(struct pr_misfit *misfits, size_t count)
{
    for (size_t i = 0; i < count; i++)
        free(misfits[i].cause);
    free(misfits);
}
