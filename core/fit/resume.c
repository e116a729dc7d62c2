/* Takes up a placement that was found on an earlier state of the cluster. A busy cluster changes
 * under every long search, so the pods that have lost their room are placed anew. */
#include <stdlib.h>

#include "fit/background.h"
#include "fit/filters/topology/filter.h"
#include "fit/search.h"

void pr_placement_save(const struct pr_cluster *cluster, const struct pr_placement *placement,
                       bool whole, struct pr_buffer *output)
{
    pr_save_number(output, whole);
    pr_save_number(output, (int64_t)placement->assignment_count);
    for (size_t i = 0; i < placement->assignment_count; i++) {
        pr_save_number(output, placement->assignments[i].set);
        pr_save_text(output, pr_node_name(cluster, placement->assignments[i].node));
        pr_save_number(output, placement->assignments[i].count);
    }
}

/* Leaves out the nodes that are no candidates any more, and returns whether there were none. */
static bool load_assignments(const struct pr_cluster *cluster, const struct pr_job *job,
                             const char *saved, struct pr_placement *placement)
{
    size_t count = (size_t)pr_load_number(&saved);

    pr_placement_free(placement);
    placement->assignments = pr_alloc_array(count, sizeof *placement->assignments);
    for (size_t i = 0; i < count; i++) {
        struct pr_assignment assignment = { .set = (uint32_t)pr_load_number(&saved) };

        assignment.node = pr_cluster_find_node(cluster, pr_load_text(&saved));
        assignment.count = pr_load_number(&saved);
        if (!pr_bitmap_has(job->candidates, assignment.node))
            continue;
        placement->assignments[placement->assignment_count++] = assignment;
        placement->placed[assignment.set] += assignment.count;
    }
    if (job->topology_key && placement->assignment_count)
        placement->topology_value =
            pr_node_label(cluster, placement->assignments[0].node, job->topology_key);
    return placement->assignment_count == count;
}

/* One set that stays short settles a refusal, since no set is filled twice. */
static void fill_rest(struct pr_cycle *cycle, struct pr_scope scope, enum pr_style style)
{
    for (uint32_t set = 0; set < cycle->set_count; set++) {
        pr_fill(cycle, set, scope, style);
        if (pr_cycle_missing(cycle, set) > 0 && !cycle->job->partial)
            return;
    }
}

/* Returns false if a slice is left unfinished. Rules that depend on order are not checked. */
static bool refill(const struct pr_cluster *cluster, const struct pr_job *job,
                   struct pr_placement *placement, bool *whole)
{
    struct pr_job kept = *job;
    struct pr_cycle cycle;

    kept.budget = NULL;
    if (!kept.topology_value)
        kept.topology_value = placement->topology_value;
    pr_cycle_start(&cycle, cluster, &kept, false);
    for (size_t i = 0; i < placement->assignment_count; i++) {
        struct pr_assignment assignment = placement->assignments[i];

        pr_cycle_put_vouched(
            &cycle, assignment.set, assignment.node,
            pr_room(&cycle, assignment.set, assignment.node, assignment.count, PR_WAIVE_OPENING));
    }
    size_t mark = cycle.step_count;
    struct pr_scope scope = pr_cycle_scope(&cycle);

    /* A whole placement that is not repaired in time is searched for again, and a part is an answer
     * as it is. A refusal may be final, so its look for freed room is never cut short. */
    cycle.budget = *whole || (job->partial && mark) ? job->budget : NULL;
    if (!kept.topology_key || kept.topology_value) {
        fill_rest(&cycle, scope, PR_STYLE_TIGHT);
        if (pr_cycle_unfinished(&cycle) && !pr_budget_spend(cycle.budget, 0)) {
            pr_cycle_undo(&cycle, mark);
            fill_rest(&cycle, scope, PR_STYLE_ROOMY);
        }
    }
    bool sound = pr_topology_has_whole_slices(&cycle);

    *whole = !pr_cycle_unfinished(&cycle);
    pr_cycle_save(&cycle, placement);
    free(scope.nodes);
    pr_cycle_free(&cycle);
    return sound;
}

static bool verify(struct pr_cluster *cluster, struct pr_job job,
                   const struct pr_placement *placement)
{
    job.budget = NULL;
    return pr_fit_verify(cluster, &job, placement->assignments, placement->assignment_count);
}

bool pr_placement_resume(struct pr_cluster *cluster, const struct pr_job *job, const char *saved,
                         struct pr_placement *placement, bool *whole)
{
    bool was_whole = pr_load_number(&saved);
    bool complete = load_assignments(cluster, job, saved, placement);

    *whole = was_whole;
    if (job->checked || (complete && was_whole && verify(cluster, *job, placement)))
        return true;
    bool refilled = refill(cluster, job, placement, whole) && (*whole || !was_whole);

    if (refilled && ((!*whole && !job->partial) || verify(cluster, *job, placement)))
        return true;
    /* The refill may break a rule that the saved part keeps, and so would that of a new search. */
    *whole = false;
    return !was_whole && job->partial && load_assignments(cluster, job, saved, placement) &&
           verify(cluster, *job, placement);
}
