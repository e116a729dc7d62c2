/* Sets up the cycle state for a job, as kube-scheduler's PreFilter does, and frees it. */
#include <stdlib.h>
#include <string.h>

#include "fit/score.h"

/* More pods than any cluster takes, and few enough that sums over sets cannot overflow. */
#define MAX_WANTED (INT64_C(1) << 52)

static void add_resource_view(struct pr_cycle *cycle, const char *resource)
{
    size_t at = 0;

    while (at < cycle->resource_view_count &&
           strcmp(cycle->resource_views[at].resource, resource) < 0)
        at++;
    if (at < cycle->resource_view_count && cycle->resource_views[at].resource == resource)
        return;
    struct pr_resource_view added = pr_cycle_resource_view(cycle, resource);

    cycle->resource_views = pr_grow_array(cycle->resource_views, cycle->resource_view_count,
                                          sizeof *cycle->resource_views);
    memmove(&cycle->resource_views[at + 1], &cycle->resource_views[at],
            (cycle->resource_view_count++ - at) * sizeof *cycle->resource_views);
    cycle->resource_views[at] = added;
}

static int32_t preempts_below(const struct pr_cycle *cycle, uint32_t set)
{
    if (cycle->emptied || cycle->job->spares_expendables ||
        pr_bitmap_is_empty(&cycle->cluster->with_expendables))
        return PR_PREEMPTS_NONE;
    return pr_pod_info_preempts_below(cycle->cluster, cycle->sets[set].pod_info);
}

void pr_cycle_start(struct pr_cycle *cycle, const struct pr_cluster *cluster,
                    const struct pr_job *job, bool emptied)
{
    *cycle = (struct pr_cycle){ .cluster = cluster, .job = job, .emptied = emptied };
    cycle->budget = job->budget;
    pr_cluster_choose_columns(cluster);
    cycle->set_count = (uint32_t)PR_MIN(job->set_count, PR_MAX_POD_SETS);
    cycle->first_assumed = pr_alloc_array(cluster->node_limit + 1, sizeof *cycle->first_assumed);
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        /* A set with no pods gets no pod info, so that it sets up no rule. */
        if (job->sets[set].count <= 0)
            continue;
        cycle->sets[set].pod_info = job->sets[set].pod_info;
        cycle->sets[set].wanted = PR_MIN(job->sets[set].count, MAX_WANTED);
        cycle->sets[set].node_classes = pr_node_classes_start(cluster, job->sets[set].pod_info);
        cycle->sets[set].preempts_below = preempts_below(cycle, set);
    }
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        const struct pr_pod_info *pod_info = cycle->sets[set].pod_info;

        for (size_t i = 0; pod_info && i < pod_info->footprint->request_count; i++)
            add_resource_view(cycle, pod_info->footprint->requests[i].resource);
    }
    for (size_t i = 0; i < cycle->resource_view_count; i++)
        cycle->resource_views[i].position = i + 1;
    pr_relations_add_rules(cycle);
    for (uint32_t set = 0; set < cycle->set_count; set++)
        cycle->preempts |=
            cycle->sets[set].pod_info && cycle->sets[set].preempts_below != PR_PREEMPTS_NONE;
    if (cycle->preempts)
        cycle->eviction_cache = pr_alloc(sizeof *cycle->eviction_cache);
    pr_filters_prefilter(cycle);
}

void pr_cycle_free(struct pr_cycle *cycle)
{
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        for (size_t i = 0; i < cycle->sets[set].rule_count; i++)
            pr_rule_free(&cycle->sets[set].rules[i]);
        free(cycle->sets[set].rules);
        pr_weights_destroy(cycle->sets[set].weights);
        free(cycle->sets[set].unresolvable);
        pr_node_classes_free(&cycle->sets[set].node_classes);
    }
    for (size_t i = 0; i < cycle->topology_count; i++)
        pr_topology_destroy(cycle->topologies[i]);
    pr_filters_destroy(cycle);
    for (struct pr_eviction_cache *cache = cycle->eviction_cache, *next; cache; cache = next) {
        next = cache->next;
        free(cache);
    }
    free((void *)cycle->topologies);
    free(cycle->resource_views);
    free(cycle->assumed_pods);
    free(cycle->first_assumed);
    free(cycle->taken);
    free(cycle->steps);
}
