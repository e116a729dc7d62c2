/* Takes up a placement that was found on an earlier state of the cluster. A busy cluster changes
 * under every long search, so the pods that have lost their room are placed anew. */
#include <stdlib.h>

#include "base/intern.h"
#include "fit/background.h"
#include "fit/fill.h"

void pr_placement_save(const struct pr_cluster *cluster, const struct pr_placement *placement,
                       bool whole, struct pr_buffer *output)
{
    pr_save_number(output, whole);
    pr_save_number(output, (int64_t)placement->spot_count);
    for (size_t i = 0; i < placement->spot_count; i++) {
        pr_save_number(output, placement->spots[i].set);
        pr_save_text(output, pr_node_name(cluster, placement->spots[i].node));
        pr_save_number(output, placement->spots[i].count);
    }
}

/* Leaves out the nodes that are no candidates any more, and returns whether there were none. */
static bool load_spots(const struct pr_cluster *cluster, const struct pr_job *job,
                       const char *saved, struct pr_placement *placement)
{
    size_t count = (size_t)pr_load_number(&saved);

    pr_placement_free(placement);
    placement->spots = pr_alloc_array(count + 1, sizeof *placement->spots);
    for (size_t i = 0; i < count; i++) {
        struct pr_spot spot = { .set = (uint32_t)pr_load_number(&saved) };

        spot.node = pr_cluster_find_node(cluster, pr_load_text(&saved));
        spot.count = pr_load_number(&saved);
        if (!pr_bitmap_has(job->candidates, spot.node))
            continue;
        placement->spots[placement->spot_count++] = spot;
        placement->placed[spot.set] += spot.count;
    }
    if (job->topology_key && placement->spot_count)
        placement->topology_value =
            pr_node_label(cluster, placement->spots[0].node, job->topology_key);
    return placement->spot_count == count;
}

static void fill_rest(struct pr_trial *trial, struct pr_scope scope, enum pr_style style)
{
    for (uint32_t set = 0; set < trial->set_count; set++)
        pr_fill(trial, set, scope, style);
}

/* Returns whether all pods have a place. The rules that depend on their order are not checked. */
static bool refill(const struct pr_cluster *cluster, const struct pr_job *job,
                   struct pr_placement *placement)
{
    struct pr_job kept = *job;
    struct pr_trial trial;

    /* Only the filling keeps the budget, or a job with many rules could never be resumed. */
    kept.budget = NULL;
    if (!kept.topology_value)
        kept.topology_value = placement->topology_value;
    pr_trial_start(&trial, cluster, &kept, false);
    for (size_t i = 0; i < placement->spot_count; i++) {
        struct pr_spot spot = placement->spots[i];

        pr_trial_put_vouched(&trial, spot.set, spot.node,
                             pr_room(&trial, spot.set, spot.node, spot.count, PR_WAIVE_OPENING));
    }
    size_t mark = trial.step_count;
    struct pr_scope scope = pr_trial_scope(&trial);

    trial.budget = job->budget;
    if (!kept.topology_key || kept.topology_value) {
        fill_rest(&trial, scope, PR_STYLE_TIGHT);
        if (pr_trial_unfinished(&trial) && !pr_budget_spend(job->budget, 0)) {
            pr_trial_undo(&trial, mark);
            fill_rest(&trial, scope, PR_STYLE_ROOMY);
        }
    }
    bool whole = !pr_trial_unfinished(&trial);

    pr_trial_save(&trial, placement);
    free(scope.nodes);
    pr_trial_free(&trial);
    return whole;
}

static bool verify(struct pr_cluster *cluster, struct pr_job job,
                   const struct pr_placement *placement)
{
    job.budget = NULL;
    return pr_fit_verify(cluster, &job, placement->spots, placement->spot_count);
}

bool pr_placement_resume(struct pr_cluster *cluster, const struct pr_job *job, const char *saved,
                         struct pr_placement *placement, bool *whole)
{
    bool was_whole = pr_load_number(&saved);
    bool complete = load_spots(cluster, job, saved, placement);

    *whole = was_whole;
    if (complete && (was_whole || job->partial) && verify(cluster, *job, placement))
        return true;
    *whole = refill(cluster, job, placement);
    if (was_whole && !*whole)
        return false;
    return (!*whole && !job->partial) || verify(cluster, *job, placement);
}
