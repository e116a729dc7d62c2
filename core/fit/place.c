#include <stdlib.h>

#include "base/intern.h"
#include "fit/background.h"
#include "fit/domains.h"
#include "fit/filters/topology/filter.h"
#include "fit/fit.h"
#include "fit/search.h"

static bool search_domains(struct pr_search *search, struct pr_scope scope, const char *key)
{
    struct pr_cycle *cycle = search->cycle;
    const struct pr_topology *topology = pr_cycle_topology(cycle, key);
    struct pr_domains domains =
        pr_domains_make(cycle, pr_cycle_unfinished(cycle), scope, &topology, 1, PR_STYLE_TIGHT);
    bool done = !pr_cycle_unfinished(cycle);

    for (size_t i = 0; !done && i < domains.count && domains.items[i].reach > search->best_count;
         i++)
        done = pr_search_scope(search, domains.items[i].scope);
    pr_domains_free(&domains);
    return done;
}

static bool search_all(struct pr_search *search, struct pr_scope scope, const char *key)
{
    return key && !search->cycle->job->topology_value ? search_domains(search, scope, key)
                                                      : pr_search_scope(search, scope);
}

/* A set's preferred domain may be the room that another set needs. */
static bool preferences_may_hinder(const struct pr_cycle *cycle)
{
    for (uint32_t set = 0; cycle->set_count > 1 && set < cycle->set_count; set++) {
        const struct pr_topology_request *request = pr_topology_request_of(cycle, set);

        if (request && request->preferred)
            return true;
    }
    return false;
}

static bool place(struct pr_cycle *cycle, struct pr_scope scope, struct pr_placement *placement)
{
    const struct pr_job *job = cycle->job;
    const char *key = job->topology_key ? pr_interned(job->topology_key) : NULL;
    struct pr_search search = { .cycle = cycle, .best = placement };
    bool done = search_all(&search, scope, key);

    if (!done && preferences_may_hinder(cycle)) {
        cycle->ignores_preferences = true;
        search.spent = 0;
        done = search_all(&search, scope, key);
    }
    if (key && placement->assignment_count)
        placement->topology_value =
            pr_labels_get(cycle->cluster->nodes[placement->assignments[0].node].labels, key);
    /* The cycle caps sets and counts, so compare with what the job asked for. */
    for (size_t set = 0; done && set < job->set_count; set++)
        done = set < PR_MAX_POD_SETS && placement->placed[set] >= job->sets[set].count;
    return done;
}

/* With `usable`, the cluster counts as empty: see pr_fit_when_empty(). */
static bool place_job(const struct pr_cluster *cluster, const struct pr_job *job,
                      struct pr_placement *placement, struct pr_bitmap *usable)
{
    struct pr_cycle cycle;

    pr_placement_free(placement);
    pr_cycle_start(&cycle, cluster, job, usable != NULL);
    struct pr_scope scope = pr_cycle_scope(&cycle);
    bool done = place(&cycle, scope, placement);

    for (size_t i = 0; usable && i < scope.count; i++)
        for (uint32_t set = 0; set < cycle.set_count; set++)
            if (cycle.sets[set].wanted && pr_room(&cycle, set, scope.nodes[i], 1, PR_WAIVE_OPENING))
                pr_bitmap_set(usable, scope.nodes[i]);
    free(scope.nodes);
    pr_cycle_free(&cycle);
    return done;
}

static bool may_buy(const struct pr_cluster *cluster, const struct pr_job *job)
{
    PR_BITMAP_EACH (node, &cluster->planned)
        if (pr_bitmap_has(job->candidates, node))
            return true;
    return false;
}

struct placing {
    struct pr_cluster *cluster;
    struct pr_placement *placement;
    bool whole;
};

static void run_placing(void *data, const struct pr_job *job)
{
    struct placing *placing = data;
    const struct pr_cluster *cluster = placing->cluster;
    struct pr_job sparing = *job;

    /* Free room comes before evictions, as in the scheduler, and evictions before new nodes. */
    sparing.spares_expendables = true;
    placing->whole = (!pr_bitmap_is_empty(&cluster->with_expendables) && !may_buy(cluster, job) &&
                      place_job(cluster, &sparing, placing->placement, NULL)) ||
                     place_job(cluster, job, placing->placement, NULL);
}

static void save_placing(void *data, struct pr_buffer *output)
{
    const struct placing *placing = data;

    pr_placement_save(placing->cluster, placing->placement, placing->whole, output);
}

static bool resume_placing(void *data, const struct pr_job *job, const char *saved)
{
    struct placing *placing = data;

    return pr_placement_resume(placing->cluster, job, saved, placing->placement, &placing->whole);
}

bool pr_fit_place(struct pr_cluster *cluster, const struct pr_job *job,
                  struct pr_placement *placement)
{
    struct placing placing = { .cluster = cluster, .placement = placement };

    if (pr_background_search(&(struct pr_resumable){ PR_SEARCH_PLACE, job, &placing, run_placing,
                                                     save_placing, resume_placing,
                                                     &placing.whole }))
        return placing.whole;
    pr_placement_free(placement);
    return false;
}

bool pr_fit_when_empty(struct pr_cluster *cluster, const struct pr_job *job,
                       struct pr_bitmap *usable)
{
    struct pr_placement placement = { 0 };
    struct pr_bitmap found = { 0 };
    bool whole = place_job(cluster, job, &placement, &found);

    pr_placement_free(&placement);
    /* `usable` may be the job's own candidates, which have been read by now. */
    pr_bitmap_free(usable);
    *usable = found;
    return whole;
}
