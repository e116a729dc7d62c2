#include "queue/timeline.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/sort.h"
#include "model/internal.h"

/* A pod takes a while to stop. One that is later than this has no known end any more. */
static const pr_millis OVERDUE_GRACE = 2 * PR_MINUTE;

enum {
    MAX_DEPARTURES = 1 << 14,
    WORK_PER_PLACEMENT = 200,
    WORK_PER_NODE_PLACED_ON = 2,
    WORK_PER_DEPARTURE = 4,
    /* A search is cut off by counting its clock readings, so that no answer depends on a clock. */
    MAX_CLOCK_READINGS = 250,
    MAX_READINGS_IN_ALL = 1000,
};

static int compare_jobs(const void *left, const void *right)
{
    const struct pr_job_end *a = left, *b = right;

    return (a->job > b->job) - (a->job < b->job);
}

static int compare_departures(const void *left, const void *right)
{
    const struct pr_departure *a = left, *b = right;

    return (a->at > b->at) - (a->at < b->at);
}

void pr_timeline_add_hold(struct pr_timeline *timeline, const struct pr_hold *hold, pr_millis end)
{
    PR_APPEND(timeline->departures, timeline->count) =
        (struct pr_departure){ .at = end, .node = hold->node, .hold = hold };
}

void pr_timeline_add_job_end(struct pr_timeline *timeline, uint32_t job, pr_millis end)
{
    PR_APPEND(timeline->job_ends, timeline->job_end_count) = (struct pr_job_end){ job, end };
}

static pr_millis end_of(const struct pr_timeline *timeline, struct pr_lifetime lifetime)
{
    const struct pr_job_end *job =
        lifetime.job && timeline->job_ends
            ? bsearch(&(struct pr_job_end){ .job = lifetime.job }, timeline->job_ends,
                      timeline->job_end_count, sizeof *job, compare_jobs)
            : NULL;
    pr_millis end = job ? job->at : PR_NEVER;

    if (lifetime.end)
        end = PR_MIN(end, lifetime.end * PR_SECOND + (lifetime.unstarted ? timeline->opened : 0));
    if (end > timeline->opened)
        return end < timeline->horizon ? end : PR_NEVER;
    return end + OVERDUE_GRACE > timeline->opened ? end + OVERDUE_GRACE : PR_NEVER;
}

/* How many pods end within each doubling of the time from now. */
struct end_histogram {
    const struct pr_timeline *timeline;
    size_t counts[64];
};

static void count_timed(void *context, PR_UNUSED const struct pr_bound_pod *pod,
                        PR_UNUSED pr_node_id node, struct pr_lifetime lifetime)
{
    struct end_histogram *histogram = context;
    pr_millis end = end_of(histogram->timeline, lifetime);

    if (end != PR_NEVER)
        histogram->counts[63 - __builtin_clzll((uint64_t)(end - histogram->timeline->opened))]++;
}

static void find_horizon(struct pr_timeline *timeline)
{
    struct end_histogram histogram = { .timeline = timeline };
    size_t sum = 0;

    timeline->work += pr_cluster_each_pod(timeline->cluster, count_timed, &histogram);
    for (size_t bit = 0; bit < PR_COUNT(histogram.counts) && sum <= MAX_DEPARTURES; bit++) {
        sum += histogram.counts[bit];
        if (sum > MAX_DEPARTURES)
            timeline->horizon = timeline->opened + PR_MAX(INT64_C(1) << bit, OVERDUE_GRACE + 1);
    }
    for (size_t i = 0; i < timeline->count; i++)
        if (timeline->departures[i].at >= timeline->horizon)
            timeline->departures[i].at = PR_NEVER;
}

static void add_timed(void *context, const struct pr_bound_pod *pod, pr_node_id node,
                      struct pr_lifetime lifetime)
{
    struct pr_timeline *timeline = context;
    pr_millis end = end_of(timeline, lifetime);

    if (end != PR_NEVER)
        PR_APPEND(timeline->departures, timeline->count) =
            (struct pr_departure){ .at = end, .node = node, .pod = pod };
}

static bool knows_an_end(const struct pr_timeline *timeline)
{
    for (size_t i = 0; i < timeline->count; i++)
        if (timeline->departures[i].at != PR_NEVER)
            return true;
    return false;
}

void pr_timeline_open(struct pr_timeline *timeline)
{
    timeline->opened = timeline->now;
    timeline->horizon = PR_NEVER;
    if (timeline->job_ends)
        qsort(timeline->job_ends, timeline->job_end_count, sizeof *timeline->job_ends,
              compare_jobs);
    if (timeline->job_ends || pr_cluster_timed_pods(timeline->cluster) > MAX_DEPARTURES)
        find_horizon(timeline);
    if (timeline->job_ends || pr_cluster_timed_pods(timeline->cluster))
        timeline->work += pr_cluster_each_pod(timeline->cluster, add_timed, timeline);
    if (knows_an_end(timeline))
        qsort(timeline->departures, timeline->count, sizeof *timeline->departures,
              compare_departures);
    timeline->work += WORK_PER_DEPARTURE * timeline->count;
}

static void lift_pod(struct pr_timeline *timeline, const struct pr_bound_pod *pod, bool lifts)
{
    timeline->work += WORK_PER_DEPARTURE;
    (lifts ? pr_cluster_lift_pod : pr_cluster_restore_pod)(timeline->cluster, pod);
}

static void lift(struct pr_timeline *timeline, const struct pr_departure *departure, bool lifts)
{
    const struct pr_hold *hold = departure->hold;

    if (hold)
        pr_cluster_hold(timeline->cluster, hold->node, hold->footprint,
                        lifts ? -hold->count : hold->count);
    else
        lift_pod(timeline, departure->pod, lifts);
}

void pr_timeline_seek(struct pr_timeline *timeline, size_t passed)
{
    while (timeline->passed < passed)
        lift(timeline, &timeline->departures[timeline->passed++], true);
    while (timeline->passed > passed)
        lift(timeline, &timeline->departures[--timeline->passed], false);
}

void pr_timeline_close(struct pr_timeline *timeline)
{
    pr_timeline_seek(timeline, 0);
    for (size_t i = 0; i < timeline->own_hold_count; i++) {
        lift(timeline, &(struct pr_departure){ .hold = timeline->own_holds[i] }, true);
        free(timeline->own_holds[i]);
    }
    free(timeline->own_holds);
    free(timeline->departures);
    free(timeline->job_ends);
    free((void *)timeline->open_ended);
    free(timeline->first);
}

pr_millis pr_timeline_next(const struct pr_timeline *timeline)
{
    return timeline->passed < timeline->count ? timeline->departures[timeline->passed].at
                                              : PR_NEVER;
}

static int64_t count_reading(void *readings)
{
    return ++*(int64_t *)readings;
}

bool pr_timeline_place(struct pr_timeline *timeline, const struct pr_job *job,
                       struct pr_placement *placement)
{
    int64_t readings = 0;
    struct pr_budget budget = { .context = &readings,
                                .micros = count_reading,
                                .limit = MAX_CLOCK_READINGS };
    struct pr_job bounded = *job;

    if (timeline->gave_up)
        return false;
    bounded.budget = &budget;
    bounded.background = NULL;
    bool whole = pr_fit_place(timeline->cluster, &bounded, placement);

    timeline->work += WORK_PER_PLACEMENT + WORK_PER_NODE_PLACED_ON * timeline->cluster->node_limit +
                      (uint64_t)readings * PR_EFFORT_PER_CLOCK_READING;
    timeline->readings += readings;
    timeline->gave_up = budget.spent || timeline->readings > MAX_READINGS_IN_ALL;
    return whole && !budget.spent;
}

size_t pr_timeline_after(const struct pr_timeline *timeline, pr_millis time)
{
    size_t at = 0;

    PR_LOWER_BOUND(at, timeline->count, timeline->departures[at].at <= time);
    return at;
}

void pr_timeline_start_job(struct pr_timeline *timeline, const struct pr_job *job,
                           const struct pr_placement *placement, const pr_millis *run_times)
{
    for (size_t i = 0; i < placement->assignment_count; i++) {
        const struct pr_assignment *assignment = &placement->assignments[i];
        pr_millis run_time = run_times[assignment->set];
        pr_millis end = run_time == PR_NEVER ? PR_NEVER : timeline->now + run_time;
        struct pr_hold *hold = pr_alloc(sizeof *hold);
        size_t at = pr_timeline_after(timeline, end), later = timeline->count - at;

        *hold = (struct pr_hold){ assignment->node, job->sets[assignment->set].pod_info->footprint,
                                  assignment->count };
        PR_APPEND(timeline->own_holds, timeline->own_hold_count) = hold;
        pr_timeline_add_hold(timeline, hold, end);
        struct pr_departure added = timeline->departures[timeline->count - 1];

        memmove(timeline->departures + at + 1, timeline->departures + at, later * sizeof added);
        timeline->departures[at] = added;
        timeline->work += later / 16;
        lift(timeline, &added, false);
    }
}

static void count_open_ended(void *context, PR_UNUSED const struct pr_bound_pod *pod,
                             pr_node_id node, struct pr_lifetime lifetime)
{
    struct pr_timeline *timeline = context;

    timeline->first[node] += !lifetime.endless && end_of(timeline, lifetime) == PR_NEVER;
}

static void add_open_ended(void *context, const struct pr_bound_pod *pod, pr_node_id node,
                           struct pr_lifetime lifetime)
{
    struct pr_timeline *timeline = context;

    if (!lifetime.endless && end_of(timeline, lifetime) == PR_NEVER)
        timeline->open_ended[--timeline->first[node]] = pod;
}

/* A counting sort. */
static void group_open_ended(struct pr_timeline *timeline)
{
    size_t limit = timeline->cluster->node_limit;

    timeline->first = pr_alloc_array(limit + 1, sizeof *timeline->first);
    timeline->work += 2 * pr_cluster_each_pod(timeline->cluster, count_open_ended, timeline);
    for (size_t node = 1; node <= limit; node++)
        timeline->first[node] += timeline->first[node - 1];
    timeline->open_ended = pr_alloc_array(timeline->first[limit], sizeof(struct pr_bound_pod *));
    (void)pr_cluster_each_pod(timeline->cluster, add_open_ended, timeline);
}

void pr_timeline_drain(struct pr_timeline *timeline, const struct pr_bitmap *nodes, bool lifts)
{
    if (!timeline->first)
        group_open_ended(timeline);
    PR_BITMAP_EACH (node, nodes)
        for (size_t i = timeline->first[node]; i < timeline->first[node + 1]; i++)
            lift_pod(timeline, timeline->open_ended[i], lifts);
    for (size_t i = pr_timeline_after(timeline, PR_NEVER - 1); i < timeline->count; i++)
        if (pr_bitmap_has(nodes, timeline->departures[i].node))
            lift(timeline, &timeline->departures[i], lifts);
}
