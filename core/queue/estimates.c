#include "queue/estimates.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "model/internal.h"
#include "model/quantity.h"

/* Where nodes are refused for other causes than room, choosing a column again would not pay. */
enum {
    MAX_COLUMN_CHOICES = 64
};

struct waiting {
    struct pr_estimate *estimate;
    int64_t room[PR_MAX_POD_SETS]; /* upper bounds, which spare nearly all failing placements */
    size_t first_hold, end_hold;   /* among the timeline's own, once it has started */
    bool unprotectable;            /* no nodes can be kept for it */
};

struct simulation {
    struct pr_timeline *timeline;
    struct waiting *jobs;
    size_t count, started;
    struct waiting *starving;
    struct pr_kept_nodes kept;
    struct pr_bitmap candidates;
    struct pr_placement placement;
    uint64_t max_work;
};

static bool waits(const struct waiting *job)
{
    return job->estimate->start == PR_NEVER;
}

/* 0 once the work is used up, after which no count is read. */
static int64_t room_on(const struct simulation *simulation, const struct pr_job *job, size_t set,
                       pr_node_id node)
{
    struct pr_timeline *timeline = simulation->timeline;

    if (timeline->work >= simulation->max_work)
        return 0;
    int64_t most = pr_fit_most_on_node(timeline->cluster, job->sets[set].pod_info, node);

    timeline->work += 1 + timeline->cluster->nodes[node].expendable_count;
    if (most)
        timeline->work += pr_node_selector_cost(job->sets[set].pod_info->node_affinity);
    return PR_MIN(most, job->sets[set].count);
}

static void add_room(const struct simulation *simulation, const struct pr_job *job, pr_node_id node,
                     int sign, int64_t *room)
{
    for (size_t set = 0; pr_bitmap_has(job->candidates, node) && set < job->set_count; set++)
        room[set] += sign * room_on(simulation, job, set, node);
}

/* Of the pod's requests, the one of which the fewest fit on the node. */
static const struct pr_amount *scarcest_request(const struct pr_cluster *cluster,
                                                const struct pr_footprint *pod, pr_node_id node)
{
    const struct pr_amount *scarcest = pod->requests; /* never empty: it has `pods` */
    int64_t fewest = INT64_MAX;

    for (size_t i = 0; i < pod->request_count; i++) {
        const struct pr_amount *asked = &pod->requests[i];
        int64_t fit = pr_node_free(cluster, node, asked->resource, PR_PREEMPTS_NONE) / asked->value;

        if (fit < fewest)
            scarcest = asked;
        fewest = PR_MIN(fewest, fit);
    }
    return scarcest;
}

/* The room of a pod set on all ready nodes. The job waits, so most are full, and likely of what the
 * last full one lacked. One look at that resource's column rules those out. */
static int64_t count_room(const struct simulation *simulation, const struct pr_job *job, size_t set)
{
    const struct pr_cluster *cluster = simulation->timeline->cluster;
    const struct pr_column *column = NULL;
    int64_t room = 0, asked = 0;
    int choices_left = MAX_COLUMN_CHOICES;

    PR_BITMAP_EACH (node, &cluster->ready) {
        if (!pr_bitmap_has(job->candidates, node))
            continue;
        if (column && !pr_bitmap_has(&cluster->with_expendables, node) &&
            pr_amount_free(column->allocatable[node], column->used[node], column->held[node]) <
                asked) {
            simulation->timeline->work++;
            continue;
        }
        int64_t here = room_on(simulation, job, set, node);

        room += here;
        if (!here && choices_left-- > 0) {
            const struct pr_amount *scarcest =
                scarcest_request(cluster, job->sets[set].pod_info->footprint, node);

            column = pr_cluster_column(cluster, scarcest->resource);
            asked = scarcest->value;
        }
    }
    return room;
}

/* Called with -1 before the nodes change, and with 1 after. */
static void count_nodes(struct simulation *simulation, const struct pr_bitmap *nodes, int sign)
{
    for (size_t i = 0; i < simulation->count; i++) {
        struct waiting *job = &simulation->jobs[i];

        if (waits(job))
            PR_BITMAP_EACH (node, nodes)
                add_room(simulation, job->estimate->job, node, sign, job->room);
    }
}

/* The first pod set that lacks room, or the number of sets. */
static size_t short_set(const struct pr_job *job, const int64_t *room)
{
    size_t set = 0;

    while (set < job->set_count && room[set] >= job->sets[set].count)
        set++;
    return set;
}

static bool is_held_back(const struct simulation *simulation, const struct waiting *job)
{
    return simulation->starving && simulation->starving < job;
}

static bool place(struct simulation *simulation, const struct waiting *waiting)
{
    struct pr_job job = *waiting->estimate->job;
    int64_t room[PR_MAX_POD_SETS];

    if (short_set(&job, waiting->room) < job.set_count)
        return false;
    memcpy(room, waiting->room, sizeof room);
    if (is_held_back(simulation, waiting) &&
        !pr_may_backfill(&simulation->kept, simulation->timeline->now, waiting->estimate->span)) {
        PR_BITMAP_EACH (node, &simulation->kept.nodes)
            add_room(simulation, &job, node, -1, room);
        pr_bitmap_copy(&simulation->candidates, job.candidates);
        pr_bitmap_and_not(&simulation->candidates, &simulation->kept.nodes);
        job.candidates = &simulation->candidates;
    }
    return short_set(&job, room) == job.set_count &&
           pr_timeline_place(simulation->timeline, &job, &simulation->placement);
}

static void start(struct simulation *simulation, struct waiting *job)
{
    struct pr_timeline *timeline = simulation->timeline;
    struct pr_bitmap nodes = { 0 };

    job->estimate->start = timeline->now;
    simulation->started++;
    if (simulation->starving == job)
        simulation->starving = NULL;
    for (size_t i = 0; i < simulation->placement.assignment_count; i++)
        pr_bitmap_set(&nodes, simulation->placement.assignments[i].node);
    count_nodes(simulation, &nodes, -1);
    job->first_hold = timeline->own_hold_count;
    pr_timeline_start_job(timeline, job->estimate->job, &simulation->placement,
                          job->estimate->run_times);
    job->end_hold = timeline->own_hold_count;
    count_nodes(simulation, &nodes, 1);
    pr_bitmap_free(&nodes);
}

static void protect(struct simulation *simulation, struct waiting *job)
{
    struct pr_kept_nodes kept = { 0 };

    if (job->estimate->kept)
        pr_bitmap_copy(&kept.nodes, job->estimate->kept);
    job->unprotectable = !pr_find_kept_nodes(simulation->timeline, job->estimate->job, &kept);
    if (!job->unprotectable) {
        simulation->starving = job;
        simulation->kept.start = kept.start;
        pr_bitmap_copy(&simulation->kept.nodes, &kept.nodes);
    }
    pr_bitmap_free(&kept.nodes);
}

/* Decides each job at the present time. Returns when the next one begins to starve. */
static pr_millis decide_all(struct simulation *simulation)
{
    struct pr_timeline *timeline = simulation->timeline;
    pr_millis next = PR_NEVER;

    for (size_t i = 0; i < simulation->count && timeline->work++ < simulation->max_work; i++) {
        struct waiting *job = &simulation->jobs[i];

        if (!waits(job))
            continue;
        if (place(simulation, job))
            start(simulation, job);
        else if (job->estimate->starves_at > timeline->now)
            next = PR_MIN(next, job->estimate->starves_at);
        else if (!job->unprotectable && simulation->starving != job &&
                 !is_held_back(simulation, job))
            protect(simulation, job);
    }
    return next;
}

static void advance(struct simulation *simulation, pr_millis time)
{
    struct pr_timeline *timeline = simulation->timeline;
    size_t passed = pr_timeline_after(timeline, time);
    struct pr_bitmap nodes = { 0 };

    for (size_t i = timeline->passed; i < passed; i++)
        pr_bitmap_set(&nodes, timeline->departures[i].node);
    count_nodes(simulation, &nodes, -1);
    pr_timeline_seek(timeline, passed);
    count_nodes(simulation, &nodes, 1);
    timeline->now = time;
    pr_bitmap_free(&nodes);
}

/* Of the resource that the pod is shortest of there, the occupant that has the most. */
static const struct pr_occupant *largest_occupant(const struct pr_cluster *cluster,
                                                  const struct pr_footprint *pod, pr_node_id id)
{
    const struct pr_node *node = &cluster->nodes[id];
    const struct pr_occupant *largest = NULL;
    const char *scarce = scarcest_request(cluster, pod, id)->resource;
    int64_t most = 0;

    for (size_t i = 0; i < node->occupant_count; i++) {
        const struct pr_occupant *occupant = &node->occupants[i];
        int64_t has =
            pr_amount_of(occupant->footprint->requests, occupant->footprint->request_count, scarce);

        if (occupant->role != PR_ROLE_DAEMON && has > most) {
            largest = occupant;
            most = has;
        }
    }
    return largest;
}

static bool is_blocker(const struct pr_estimate *estimate, const struct pr_hold *hold)
{
    return hold && hold->node == estimate->blocker_node && hold->footprint == estimate->blocker;
}

static void name_booked_blocker(const struct simulation *simulation, struct pr_estimate *estimate)
{
    const struct pr_timeline *timeline = simulation->timeline;

    for (size_t i = timeline->passed; i < timeline->count && !estimate->blocker_hold; i++)
        if (is_blocker(estimate, timeline->departures[i].hold))
            estimate->blocker_hold = timeline->departures[i].hold;
    for (size_t i = 0; i < simulation->count; i++)
        for (size_t k = simulation->jobs[i].first_hold; k < simulation->jobs[i].end_hold; k++)
            if (timeline->own_holds[k] == estimate->blocker_hold)
                estimate->blocker_job = i + 1;
    if (estimate->blocker_job)
        estimate->blocker_hold = NULL;
}

/* All that has a known end is gone by now, so whatever takes the job's room has none. */
static void find_blocker(const struct simulation *simulation, const struct waiting *waiting)
{
    const struct pr_cluster *cluster = simulation->timeline->cluster;
    struct pr_estimate *estimate = waiting->estimate;
    const struct pr_job *job = estimate->job;
    size_t set = short_set(job, waiting->room);
    const struct pr_occupant *occupant = NULL;
    int64_t capacity = 0;

    for (size_t i = 0; set < job->set_count && i < cluster->named_count && !estimate->blocker;
         i++) {
        const struct pr_pod_info *pod_info = job->sets[set].pod_info;
        pr_node_id node = cluster->by_name[i];
        int64_t most = pr_bitmap_has(job->candidates, node)
                           ? pr_fit_most_when_empty(cluster, pod_info, node)
                           : 0;

        simulation->timeline->work += 1 + cluster->nodes[node].expendable_count;
        if (!occupant && most && most > pr_fit_most_on_node(cluster, pod_info, node)) {
            occupant = largest_occupant(cluster, pod_info->footprint, node);
            estimate->blocker_node = node;
        }
        /* Nothing is in the way of a job that is larger than the cluster. */
        capacity = pr_add_capped(capacity, most);
        if (occupant && capacity >= job->sets[set].count)
            estimate->blocker = occupant->footprint;
    }
    if (occupant && estimate->blocker && occupant->role == PR_ROLE_BOOKED)
        name_booked_blocker(simulation, estimate);
}

void pr_estimate_starts(struct pr_timeline *timeline, struct pr_estimate *estimates, size_t count,
                        uint64_t max_work)
{
    struct simulation simulation = { .timeline = timeline,
                                     .jobs = pr_alloc_array(count, sizeof(struct waiting)),
                                     .max_work = max_work };
    uint64_t halfway = (timeline->work + max_work) / 2;

    for (size_t i = 0; i < count; i++)
        estimates[i].start = PR_NEVER;
    /* Where counting is dear, the first jobs keep their estimates, and the rest are left out. */
    for (size_t i = 0; i < count && timeline->work < halfway; i++, simulation.count++) {
        simulation.jobs[i].estimate = &estimates[i];
        for (size_t set = 0; set < estimates[i].job->set_count; set++)
            simulation.jobs[i].room[set] = count_room(&simulation, estimates[i].job, set);
    }
    count = simulation.count;
    /* With nothing known to end, no job that waits now can start. */
    while (simulation.started < count && !timeline->gave_up && timeline->work < max_work &&
           (timeline->passed || pr_timeline_next(timeline) != PR_NEVER)) {
        pr_millis next = decide_all(&simulation);

        if (pr_timeline_next(timeline) == PR_NEVER && !simulation.starving)
            break;
        next = PR_MIN(next, pr_timeline_next(timeline));
        if (next >= timeline->horizon)
            break;
        advance(&simulation, next);
    }
    for (size_t i = 0; i < count && !timeline->gave_up && timeline->horizon == PR_NEVER &&
                       timeline->work < max_work;
         i++)
        if (waits(&simulation.jobs[i]))
            find_blocker(&simulation, &simulation.jobs[i]);
    pr_bitmap_free(&simulation.kept.nodes);
    pr_bitmap_free(&simulation.candidates);
    pr_placement_free(&simulation.placement);
    free(simulation.jobs);
}
