/* Where a request's pods are already, for sets whose topology annotations tie the rest to them. */
#include "ledger/consume.h"
#include "requests/consumers.h"
#include "requests/grace.h"
#include "requests/job.h"

/* The widest level that the set must keep, or NULL. */
static const char *level_of(const struct pr_pod_info *pod_info)
{
    const struct pr_topology_request *topology = pod_info ? pod_info->topology : NULL;

    if (!topology)
        return NULL;
    return topology->required ? topology->required : topology->slices[0].level;
}

bool pr_request_requires_topology(const struct pr_request *request)
{
    for (size_t i = 0; request->pod_infos && i < request->spec.set_count; i++)
        if (level_of(request->pod_infos[i]))
            return true;
    return false;
}

enum likelihood {
    PLACES_ELSEWHERE,
    UNKNOWN,
    PLACES_IN_ITS_DOMAIN,
};

/* How likely the pod on the node is the set's. */
static enum likelihood likelihood(const struct pr_cluster *cluster, const struct pr_booked_set *set,
                                  const char *level, pr_node_id node)
{
    const char *value = level ? pr_node_label(cluster, node, level) : NULL;
    enum likelihood found = UNKNOWN;

    for (size_t i = 0; value && i < set->place_count; i++) {
        pr_node_id place = pr_cluster_find_node(cluster, set->places[i].node);
        const char *there = place == PR_NO_NODE ? NULL : pr_node_label(cluster, place, level);

        if (there == value)
            return PLACES_IN_ITS_DOMAIN;
        if (there)
            found = PLACES_ELSEWHERE;
    }
    return found;
}

/* A record counts each set's consumers but does not name them, so alike sets are told apart by the
 * domains of their places. */
static size_t set_of(const struct pr_cluster *cluster, const struct pr_record *record,
                     const struct pr_task *task, const struct pr_consumer *consumer,
                     pr_node_id node)
{
    size_t nearest = pr_record_set_of(record, consumer->footprint, consumer->node);
    size_t best = PR_NO_SET;

    for (size_t i = 0; nearest != PR_NO_SET && i < record->set_count; i++) {
        if (record->sets[i].footprint != record->sets[nearest].footprint ||
            (int64_t)task->bound[i].node_count >= record->sets[i].consumed)
            continue;
        if (best == PR_NO_SET ||
            likelihood(cluster, &record->sets[i], level_of(task->sets[i].pod_info), node) >
                likelihood(cluster, &record->sets[best], level_of(task->sets[best].pod_info), node))
            best = i;
    }
    return best;
}

static void add_consumers(const struct pr_cluster *cluster, const struct pr_consumer *consumer,
                          const struct pr_record *record, struct pr_task *task)
{
    for (; consumer; consumer = consumer->next) {
        pr_node_id node = pr_cluster_find_node(cluster, consumer->node);
        size_t set = node != PR_NO_NODE && pr_record_has_consumer(record, consumer->mark)
                         ? set_of(cluster, record, task, consumer, node)
                         : PR_NO_SET;

        if (set != PR_NO_SET)
            PR_APPEND(task->bound[set].nodes, task->bound[set].node_count) = node;
    }
}

/* pr_grace_set_aside() has taken them out of the record, and they stay where they are. */
static void add_places_set_aside(const struct pr_cluster *cluster, const struct pr_request *request,
                                 const struct pr_record *record, struct pr_task *task)
{
    for (size_t i = 0; i < PR_MIN(record->set_count, request->effective->set_count); i++) {
        const struct pr_booked_set *set = &request->effective->sets[i];
        struct pr_bound_pods *bound = &task->bound[i];

        for (size_t k = 0; k < set->place_count; k++) {
            pr_node_id node = pr_cluster_find_node(cluster, set->places[k].node);

            if (!pr_bitmap_has(&request->grace->nodes, node) ||
                pr_record_places_on(record, i, set->places[k].node))
                continue;
            bound->count += set->places[k].count;
            for (int64_t pod = 0; pod < set->places[k].count; pod++)
                PR_APPEND(bound->nodes, bound->node_count) = node;
        }
    }
}

void pr_task_add_bound_pods(const struct pr_requests *requests, const struct pr_request *request,
                            const struct pr_record *record, struct pr_task *task)
{
    if (!record || !pr_request_requires_topology(request))
        return;
    task->bound = pr_alloc_array(PR_MAX_POD_SETS, sizeof *task->bound);
    add_consumers(requests->cluster, pr_first_consumer(request), record, task);
    if (request->grace && request->effective)
        add_places_set_aside(requests->cluster, request, record, task);
    for (size_t i = 0; i < record->set_count; i++) {
        task->bound[i].count += record->sets[i].consumed;
        if (task->bound[i].count)
            task->sets[i].bound = &task->bound[i];
    }
}
