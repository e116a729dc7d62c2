/* The table of filters, and the loops over it. */
#include <stdlib.h>

#include "fit/cycle.h"

const struct pr_filter *const pr_filters[] = { &pr_topology_filter, &pr_volume_filter,
                                               &pr_device_filter, NULL };

pr_kind_mask pr_filters_requeue_on(const struct pr_cluster *cluster,
                                   const struct pr_pod_info *pod_info)
{
    pr_kind_mask kinds = 0;

    for (const struct pr_filter *const *row = pr_filters; *row; row++)
        if ((*row)->concerns(cluster, pod_info))
            kinds |= (*row)->requeue_on;
    return kinds;
}

static bool concerns_job(const struct pr_filter *filter, const struct pr_cycle *cycle)
{
    for (uint32_t set = 0; set < cycle->set_count; set++)
        if (cycle->sets[set].pod_info &&
            filter->concerns(cycle->cluster, cycle->sets[set].pod_info))
            return true;
    return false;
}

void pr_filters_prefilter(struct pr_cycle *cycle)
{
    for (const struct pr_filter *const *row = pr_filters; *row; row++) {
        if (!concerns_job(*row, cycle))
            continue;
        struct pr_active_filter active = { *row, (*row)->prefilter(cycle) };

        PR_APPEND(cycle->filters, cycle->filter_count) = active;
    }
}

void pr_filters_destroy(struct pr_cycle *cycle)
{
    for (size_t i = 0; i < cycle->filter_count; i++)
        cycle->filters[i].filter->destroy(cycle->filters[i].state);
    free(cycle->filters);
}

struct pr_status pr_filters_unresolvable(const struct pr_cycle *cycle, uint32_t set,
                                         pr_node_id node)
{
    struct pr_status status = PR_STATUS_OK;

    for (size_t i = 0; i < cycle->filter_count && !status.reason; i++)
        status = cycle->filters[i].filter->unresolvable(cycle->filters[i].state, set, node);
    return status;
}

int64_t pr_filters_filter(const struct pr_cycle *cycle, struct pr_assignment assignment,
                          struct pr_status *status)
{
    for (size_t i = 0; i < cycle->filter_count && assignment.count; i++)
        assignment.count =
            cycle->filters[i].filter->filter(cycle->filters[i].state, assignment, status);
    return assignment.count;
}

bool pr_filters_have_trait(const struct pr_cycle *cycle, uint32_t set, enum pr_filter_trait trait)
{
    for (size_t i = 0; i < cycle->filter_count; i++)
        if (cycle->filters[i].filter->traits(cycle->filters[i].state, set) & trait)
            return true;
    return false;
}
