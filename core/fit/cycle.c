#include "fit/cycle.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

int64_t pr_resource_view_free_without_column(const struct pr_cycle *cycle,
                                             const struct pr_resource_view *resource_view,
                                             pr_node_id node)
{
    if (!pr_resource_view_allocatable(cycle, resource_view, node))
        return 0;
    struct pr_room room = pr_node_room(cycle->cluster, node, resource_view->resource);

    return cycle->emptied ? pr_less(room.allocatable, room.daemons)
                          : pr_amount_free(room.allocatable, room.used, room.held);
}

int64_t pr_cycle_free_after_evictions(const struct pr_cycle *cycle, pr_node_id node,
                                      const char *resource, int32_t preempts_below)
{
    struct pr_eviction_cache **link = &cycle->eviction_cache->next;

    while (*link && ((*link)->resource != resource || (*link)->preempts_below != preempts_below))
        link = &(*link)->next;
    if (!*link) {
        *link = pr_alloc(sizeof **link + cycle->cluster->node_limit * sizeof *(*link)->by_node);
        **link = (struct pr_eviction_cache){ NULL, resource, preempts_below };
    }
    if (!(*link)->by_node[node])
        (*link)->by_node[node] =
            (uint64_t)pr_node_free(cycle->cluster, node, resource, preempts_below) + 1;
    return (int64_t)((*link)->by_node[node] - 1);
}

struct pr_resource_view pr_cycle_resource_view(struct pr_cycle *cycle, const char *resource)
{
    struct pr_resource_view resource_view = { .resource = resource,
                                              .column =
                                                  pr_cluster_column(cycle->cluster, resource) };

    for (size_t i = 0; i < cycle->resource_view_count; i++)
        if (cycle->resource_views[i].resource == resource)
            return cycle->resource_views[i];
    for (uint32_t set = 0; resource && set < cycle->set_count; set++)
        if (cycle->sets[set].pod_info)
            resource_view.asks[set] =
                pr_footprint_request(cycle->sets[set].pod_info->footprint, resource);
    return resource_view;
}

struct pr_scope pr_cycle_scope(const struct pr_cycle *cycle)
{
    const struct pr_cluster *cluster = cycle->cluster;
    const struct pr_job *job = cycle->job;
    const char *key = job->topology_key ? pr_interned(job->topology_key) : NULL;
    struct pr_scope scope = { pr_resize_array(NULL, cluster->named_count, sizeof(pr_node_id)), 0 };

    for (size_t i = 0; i < cluster->named_count; i++) {
        pr_node_id node = cluster->by_name[i];

        if (pr_bitmap_has(job->candidates, node) &&
            !(job->topology_key &&
              pr_label_reason(&cluster->nodes[node], key, job->topology_value)))
            scope.nodes[scope.count++] = node;
    }
    return scope;
}

const struct pr_topology *pr_cycle_keep_topology(struct pr_cycle *cycle,
                                                 struct pr_topology *topology)
{
    topology->key = NULL;
    PR_APPEND(cycle->topologies, cycle->topology_count) = topology;
    return topology;
}

const struct pr_topology *pr_cycle_topology(struct pr_cycle *cycle, const char *key)
{
    struct pr_topology *topology;

    for (size_t i = 0; key && i < cycle->topology_count; i++)
        if (cycle->topologies[i]->key == key)
            return cycle->topologies[i];
    (void)pr_cycle_spend(cycle, cycle->cluster->node_limit);
    topology = pr_topology_by_label(cycle->cluster, key, NULL);
    PR_APPEND(cycle->topologies, cycle->topology_count) = topology;
    return topology;
}

static void count_pods(struct pr_cycle *cycle, struct pr_cycle_assignment *assumed, int64_t count)
{
    struct pr_assignment *assignment = &assumed->assignment;
    uint64_t *taken = pr_cycle_taken(cycle, assumed->row);

    for (size_t i = 0; i < cycle->resource_view_count; i++)
        taken[i + 1] += (uint64_t)cycle->resource_views[i].asks[assignment->set] * (uint64_t)count;
    assignment->count += count;
    cycle->sets[assignment->set].placed += count;
    for (pr_set_mask sets = cycle->sets[assignment->set].counted_by; sets; sets &= sets - 1) {
        const struct pr_cycle_set *other = &cycle->sets[__builtin_ctz(sets)];

        for (size_t i = 0; i < other->rule_count; i++)
            if (other->rules[i].matching_sets & PR_SET_BIT(assignment->set))
                pr_rule_add(&other->rules[i], assignment->node, count);
    }
}

/* The log shrinks and grows all the time, which PR_APPEND would answer with a realloc. */
static void *with_room(void *array, size_t count, size_t *capacity, size_t size)
{
    if (count < *capacity)
        return array;
    *capacity = PR_MAX(2 * *capacity, 16);
    return pr_resize_array(array, *capacity, size);
}

static uint32_t add_row(struct pr_cycle *cycle)
{
    size_t size = (cycle->resource_view_count + 1) * sizeof *cycle->taken;

    cycle->taken = with_room(cycle->taken, cycle->row_count, &cycle->row_capacity, size);
    memset(pr_cycle_taken(cycle, (uint32_t)cycle->row_count), 0, size);
    return (uint32_t)cycle->row_count++;
}

static uint32_t assumed_for(struct pr_cycle *cycle, uint32_t set, pr_node_id node)
{
    uint32_t first = cycle->first_assumed[node];
    pr_set_mask sets = first ? cycle->assumed_pods[first - 1].sets : 0;

    for (uint32_t assumed = first; sets & PR_SET_BIT(set);
         assumed = cycle->assumed_pods[assumed - 1].next)
        if (cycle->assumed_pods[assumed - 1].assignment.set == set)
            return assumed - 1;
    uint32_t row = first ? cycle->assumed_pods[first - 1].row : add_row(cycle);

    cycle->assumed_pods = with_room(cycle->assumed_pods, cycle->assumed_count,
                                    &cycle->assumed_capacity, sizeof *cycle->assumed_pods);
    cycle->assumed_pods[cycle->assumed_count++] =
        (struct pr_cycle_assignment){ { set, node, 0 }, first, sets | PR_SET_BIT(set), row };
    cycle->first_assumed[node] = (uint32_t)cycle->assumed_count;
    return cycle->first_assumed[node] - 1;
}

static void put(struct pr_cycle *cycle, struct pr_assignment assignment, bool vouched)
{
    uint32_t assumed;

    if (assignment.count <= 0)
        return;
    for (size_t i = 0; i < cycle->filter_count; i++)
        cycle->filters[i].filter->reserve(cycle->filters[i].state, assignment, cycle->step_count);
    assumed = assumed_for(cycle, assignment.set, assignment.node);
    cycle->steps =
        with_room(cycle->steps, cycle->step_count, &cycle->step_capacity, sizeof *cycle->steps);
    cycle->steps[cycle->step_count++] =
        (struct pr_cycle_step){ assumed, vouched, assignment.count };
    count_pods(cycle, &cycle->assumed_pods[assumed], assignment.count);
    cycle->work++;
}

void pr_cycle_put(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t count)
{
    put(cycle, (struct pr_assignment){ set, node, count }, false);
}

void pr_cycle_put_vouched(struct pr_cycle *cycle, uint32_t set, pr_node_id node, int64_t count)
{
    put(cycle, (struct pr_assignment){ set, node, count }, true);
}

void pr_cycle_undo(struct pr_cycle *cycle, size_t mark)
{
    for (size_t i = 0; i < cycle->filter_count; i++)
        cycle->filters[i].filter->unreserve(cycle->filters[i].state, mark);
    while (cycle->step_count > mark) {
        const struct pr_cycle_step *step = &cycle->steps[--cycle->step_count];
        struct pr_cycle_assignment *assumed = &cycle->assumed_pods[step->assumed];

        count_pods(cycle, assumed, -step->count);
        /* The step that empties an assignment made it, so it is the newest. */
        if (assumed->assignment.count == 0) {
            cycle->first_assumed[assumed->assignment.node] = assumed->next;
            cycle->assumed_count--;
            cycle->row_count -= !assumed->next;
        }
    }
}

int64_t pr_cycle_placed(const struct pr_cycle *cycle)
{
    int64_t placed = 0;

    for (uint32_t set = 0; set < cycle->set_count; set++)
        placed += cycle->sets[set].placed;
    return placed;
}

pr_set_mask pr_cycle_unfinished(const struct pr_cycle *cycle)
{
    pr_set_mask sets = 0;

    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (pr_cycle_missing(cycle, set) > 0)
            sets |= PR_SET_BIT(set);
    return sets;
}
