/* Takes the pods that a cycle has assumed as a placement. */
#include <stdlib.h>

#include "base/sort.h"
#include "fit/filters/topology/filter.h"
#include "fit/search.h"

void pr_placement_free(struct pr_placement *placement)
{
    free(placement->assignments);
    *placement = (struct pr_placement){ 0 };
}

void pr_cycle_save(const struct pr_cycle *cycle, struct pr_placement *placement)
{
    const uint32_t *name_ranks = pr_cluster_name_ranks(cycle->cluster);
    struct pr_keyed *order = pr_resize_array(NULL, cycle->assumed_count, sizeof *order);

    for (uint32_t i = 0; i < cycle->assumed_count; i++) {
        const struct pr_assignment *assignment = &cycle->assumed_pods[i].assignment;

        order[i] =
            (struct pr_keyed){ (uint64_t)assignment->set << 32 | name_ranks[assignment->node], i };
    }
    pr_sort_keyed(order, cycle->assumed_count);
    free(placement->assignments);
    placement->assignments = pr_alloc_array(cycle->assumed_count, sizeof *placement->assignments);
    placement->assignment_count = cycle->assumed_count;
    for (size_t i = 0; i < cycle->assumed_count; i++)
        placement->assignments[i] = cycle->assumed_pods[order[i].item].assignment;
    for (uint32_t set = 0; set < cycle->set_count; set++)
        placement->placed[set] = cycle->sets[set].placed;
    free(order);
}

bool pr_search_note(struct pr_search *search)
{
    int64_t placed = pr_cycle_placed(search->cycle);

    if (placed > search->best_count && pr_topology_has_whole_slices(search->cycle)) {
        search->best_count = placed;
        pr_cycle_save(search->cycle, search->best);
    }
    return !pr_cycle_unfinished(search->cycle);
}
