#include "queue/kept_nodes.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "model/internal.h"

enum {
    /* Draining more would hold up the loop, so such a job gets its nodes blindly. */
    MAX_DRAINED_PODS = 15000,
    MAX_SURPLUS_NODES = 64,
};

/* A search for the fewest steps after which a job fits. The first steps are the known departures.
 * Each of the rest empties one more node of what has no known end, the least loaded node first. */
struct look_ahead {
    struct pr_timeline *timeline;
    struct pr_job job;
    struct pr_placement placement;
    size_t origin, known; /* indexes of departures */
    struct drained_node {
        pr_node_id id;
        uint32_t rank;
        double load;
    } * nodes;
    size_t node_count, drained;
};

/* The shares of the node that others use, summed over what the job asks for; below 0 if the node
 * is of no use to the job. */
static double load_of(const struct pr_cluster *cluster, const struct pr_job *job, pr_node_id node)
{
    double load = -1;

    for (size_t set = 0; set < job->set_count; set++) {
        const struct pr_footprint *pod = job->sets[set].pod_info->footprint;
        double sum = 0;

        if (!pr_fit_most_when_empty(cluster, job->sets[set].pod_info, node))
            continue;
        for (size_t i = 0; i < pod->request_count; i++) {
            struct pr_room room = pr_node_room(cluster, node, pod->requests[i].resource);

            sum +=
                ((double)(room.used - room.daemons) + (double)room.held) / (double)room.allocatable;
        }
        load = PR_MAX(load, sum);
    }
    return load;
}

static int compare_loads(const void *left, const void *right)
{
    const struct drained_node *a = left, *b = right;

    if (a->load != b->load)
        return a->load < b->load ? -1 : 1;
    return (a->rank > b->rank) - (a->rank < b->rank);
}

static void rank_nodes(struct look_ahead *search)
{
    struct pr_timeline *timeline = search->timeline;
    const uint32_t *by_name = pr_cluster_name_ranks(timeline->cluster);

    PR_BITMAP_EACH (node, search->job.candidates) {
        double load = load_of(timeline->cluster, &search->job, node);

        if (load >= 0)
            PR_APPEND(search->nodes, search->node_count) = (struct drained_node){
                node, by_name[node] | (uint32_t)search->job.ranks[node] << 31, load
            };
    }
    if (search->nodes)
        qsort(search->nodes, search->node_count, sizeof *search->nodes, compare_loads);
    timeline->work += 4 * timeline->cluster->node_limit;
}

static size_t count_drainable(const struct look_ahead *search)
{
    size_t count = 0;

    for (size_t pods = 0; count < search->node_count && pods < MAX_DRAINED_PODS; count++)
        pods +=
            (size_t)pr_node_facts(search->timeline->cluster, search->nodes[count].id).workload_pods;
    return count;
}

static void drain(struct look_ahead *search, size_t count)
{
    struct pr_bitmap changed = { 0 };

    for (size_t i = PR_MIN(count, search->drained); i < PR_MAX(count, search->drained); i++)
        pr_bitmap_set(&changed, search->nodes[i].id);
    if (count != search->drained)
        pr_timeline_drain(search->timeline, &changed, count > search->drained);
    search->drained = count;
    pr_bitmap_free(&changed);
}

static bool fits_after(struct look_ahead *search, size_t steps, bool drains)
{
    struct pr_timeline *timeline = search->timeline;

    if (drains) {
        drain(search, steps);
    } else {
        /* Departures at one time count together, whatever their order. */
        pr_timeline_seek(
            timeline,
            steps ? pr_timeline_after(timeline, timeline->departures[search->origin + steps - 1].at)
                  : search->origin);
    }
    return pr_timeline_place(timeline, &search->job, &search->placement);
}

/* Galloping, then bisection. On success the placement is that of the fewest steps. */
static bool find_fewest(struct look_ahead *search, size_t most, bool drains)
{
    size_t low = 0, high = 0;

    while (!fits_after(search, high, drains)) {
        if (high == most || search->timeline->gave_up)
            return false;
        low = high + 1;
        high = PR_MIN(4 * high + 1, most);
    }
    bool is_current = true;

    while (low < high) {
        size_t middle = low + (high - low) / 2;

        is_current = fits_after(search, middle, drains);
        if (is_current)
            high = middle;
        else
            low = middle + 1;
    }
    return is_current || fits_after(search, high, drains);
}

bool pr_find_kept_nodes(struct pr_timeline *timeline, const struct pr_job *job,
                        struct pr_kept_nodes *kept)
{
    struct look_ahead search = { .timeline = timeline,
                                 .job = *job,
                                 .origin = timeline->passed,
                                 .known = pr_timeline_after(timeline, PR_NEVER - 1) };
    int32_t *ranks = pr_alloc_array(timeline->cluster->node_limit + 1, sizeof *ranks);

    for (pr_node_id node = 0; node < timeline->cluster->node_limit; node++)
        ranks[node] = !pr_bitmap_has(&kept->nodes, node);
    search.job.ranks = ranks;
    bool found = find_fewest(&search, search.known - search.origin, false);

    kept->start = timeline->passed > search.origin ? timeline->departures[timeline->passed - 1].at
                                                   : timeline->now;
    if (!found && !timeline->gave_up) {
        kept->start = PR_NEVER;
        rank_nodes(&search);
        size_t drainable = count_drainable(&search);

        found = find_fewest(&search, drainable, true);
        timeline->gave_up |= !found && drainable < search.node_count;
        drain(&search, 0);
    }
    pr_timeline_seek(timeline, search.origin);
    pr_bitmap_clear_all(&kept->nodes);
    for (size_t i = 0; found && i < search.placement.assignment_count; i++)
        pr_bitmap_set(&kept->nodes, search.placement.assignments[i].node);
    pr_placement_free(&search.placement);
    free(search.nodes);
    free(ranks);
    return found;
}

/* Narrows `nodes` to those with the fewest pods, by doubling and then coarse bisection. */
static void keep_fewest(struct pr_cluster *cluster, struct pr_job job, struct pr_bitmap *nodes)
{
    const uint32_t *by_name = pr_cluster_name_ranks(cluster);
    struct drained_node *ranked = NULL;
    struct pr_bitmap chosen = { 0 }, usable = { 0 };
    size_t count = 0;

    PR_BITMAP_EACH (node, nodes)
        PR_APPEND(ranked, count) =
            (struct drained_node){ node, by_name[node],
                                   (double)pr_node_facts(cluster, node).workload_pods };
    if (ranked)
        qsort(ranked, count, sizeof *ranked, compare_loads);
    job.candidates = &chosen;
    /* `low` nodes are too few, and `high` will do. */
    for (size_t low = 0, high = count; !pr_budget_spend(job.budget, 0);) {
        size_t tried = PR_MAX(2 * low, 1);

        if (tried >= high && high - low <= MAX_SURPLUS_NODES)
            break;
        if (tried >= high)
            tried = low + (high - low) / 2;
        pr_bitmap_clear_all(&chosen);
        for (size_t i = 0; i < tried; i++)
            pr_bitmap_set(&chosen, ranked[i].id);
        if (pr_fit_when_empty(cluster, &job, &usable)) {
            pr_bitmap_copy(nodes, &usable);
            high = tried;
        } else {
            low = tried;
        }
    }
    pr_bitmap_free(&chosen);
    pr_bitmap_free(&usable);
    free(ranked);
}

bool pr_keep_nodes_blindly(struct pr_cluster *cluster, const struct pr_job *job,
                           struct pr_kept_nodes *kept)
{
    struct pr_job sticky = *job;
    struct pr_bitmap before = { 0 };

    pr_bitmap_copy(&before, &kept->nodes);
    pr_bitmap_and(&before, job->candidates);
    sticky.candidates = &before;
    kept->start = PR_NEVER;
    bool found = !pr_bitmap_is_empty(&before) && pr_fit_when_empty(cluster, &sticky, &kept->nodes);

    if (!found && pr_fit_when_empty(cluster, job, &kept->nodes)) {
        keep_fewest(cluster, *job, &kept->nodes);
        found = true;
    }
    pr_bitmap_free(&before);
    return found;
}
