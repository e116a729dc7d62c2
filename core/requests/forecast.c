#include "requests/forecast.h"

#include <stdlib.h>

#include "fit/background.h"
#include "fit/filters/filter.h"
#include "model/quantity.h"
#include "queue/estimates.h"
#include "requests/job.h"
#include "requests/kept_room.h"
#include "requests/ledger_sync.h"
#include "requests/order.h"
#include "requests/outlook.h"
#include "requests/queueing.h"

/* Work is counted as in struct pr_timeline, so that no answer depends on a clock. */
enum {
    MAX_WORK = 500000,
    WORK_PER_TURN = 250000, /* past this, the next look ahead waits for another turn */
    ESTIMATING_PER_MILLISECOND = 5,
    PROTECTING_PER_MILLISECOND = 500,
    WORK_PER_TASK = 100,
    MIN_ESTIMATES = 16,
    MAX_ESTIMATES = 128,
    ESTIMATES_TIMES_NODES = 100000,
};

static const pr_millis BURST = 2 * PR_MINUTE;
static const pr_millis PROTECTING_BURST = 2 * PR_SECOND;
/* Time alone changes estimates, as when a pod is overdue. */
static const pr_millis RENEWAL = PR_MINUTE;

static bool is_turn_spent(const struct pr_requests *requests)
{
    return requests->forecast.turn_work > WORK_PER_TURN;
}

/* Whether the decision has needed a long search, or has taken long in this turn. */
static bool is_costly(const struct pr_background *background)
{
    return background && (background->result_count || pr_is_turn_long(background));
}

static void charge(struct pr_requests *requests, pr_millis *bucket, uint64_t work, unsigned rate)
{
    *bucket = PR_MAX(*bucket, requests->now->steady) + (pr_millis)(work / rate) + 1;
    requests->forecast.turn_work += work;
}

/* As if its pods started now. A Reservation's pods are not known, only when it ends. */
static pr_millis hold_end(const struct pr_requests *requests, const struct pr_request *request,
                          const struct pr_hold *hold)
{
    const struct pr_workload *workload = pr_request_workload(requests, request);
    const struct pr_record *record = request->effective;
    pr_millis longest = 0, now = requests->now->wall;

    if (pr_request_kind_of(request)->shares_room)
        return PR_MAX(request->spec.deadline, now + PR_SECOND);
    for (size_t i = 0; i < request->spec.set_count; i++) {
        pr_millis run_time = pr_request_run_time(requests, request, i);

        if (!record || i >= record->set_count || record->sets[i].footprint == hold->footprint)
            longest = PR_MAX(longest, run_time);
    }
    if (workload && workload->ends > now && workload->ends != PR_NEVER)
        longest = PR_MIN(longest, workload->ends - now);
    return longest ? pr_add_capped(now, longest) : PR_NEVER;
}

static void add_job_ends(const struct pr_requests *requests, struct pr_timeline *timeline)
{
    const struct pr_workload *workload = NULL;

    for (size_t i = 0; (workload = pr_cluster_workload_at(requests->cluster, i));
         i++, timeline->work++)
        if (workload->ends != PR_NEVER)
            pr_timeline_add_job_end(
                timeline,
                pr_job_key(PR_KIND_WORKLOAD, workload->meta.namespace_name, workload->meta.name),
                workload->ends);
    for (const struct pr_request *request = timeline->job_ends ? requests->by_uid : NULL; request;
         request = request->hh.next, timeline->work++) {
        workload = !pr_awaits_grant(request->stored.state.stage)
                       ? pr_request_workload(requests, request)
                       : NULL;
        if (workload && workload->ends != PR_NEVER)
            pr_timeline_add_job_end(
                timeline,
                pr_job_key(PR_KIND_REQUEST, request->booking.namespace_name, request->booking.name),
                workload->ends);
    }
}

static void open_timeline(const struct pr_requests *requests, struct pr_timeline *timeline)
{
    *timeline = (struct pr_timeline){ .cluster = requests->cluster, .now = requests->now->wall };
    for (struct pr_booking *b = pr_ledger_first(requests->ledger); b; b = b->next) {
        pr_millis end = PR_NEVER;

        for (size_t i = 0; i < b->hold_count; i++) {
            if (!i || b->holds[i].footprint != b->holds[i - 1].footprint)
                end = hold_end(requests, pr_request_of(b), &b->holds[i]);
            pr_timeline_add_hold(timeline, &b->holds[i], end);
        }
    }
    add_job_ends(requests, timeline);
    pr_timeline_open(timeline);
}

/* On the ready nodes that its class allows. */
static void start_task(struct pr_requests *requests, struct pr_request *request,
                       struct pr_task *task)
{
    struct pr_record *record = pr_request_blank_record(requests, request);

    pr_task_for_request(requests, request, record, task);
    pr_record_destroy(record);
    pr_bitmap_and(&task->candidates, pr_cluster_ready_nodes(requests->cluster));
    pr_leave_preempted_nodes(requests, request, &task->candidates);
    if (request->narrowed)
        requests->narrow(requests->engine, request, task);
}

/* A pod's devices count through its claims, which stay when a timeline lifts the pod. */
static bool needs_devices(const struct pr_cluster *cluster, const struct pr_job *job)
{
    for (size_t i = 0; i < job->set_count; i++)
        if (pr_filters_requeue_on(cluster, job->sets[i].pod_info) &
            PR_KIND_BIT(PR_KIND_RESOURCE_CLAIM))
            return true;
    return false;
}

/* The search for a starving request's nodes. */
struct keeping {
    const struct pr_requests *requests;
    const struct pr_bitmap *before; /* the nodes that are kept for it already */
    bool is_deciding;
    bool is_costly;
    struct pr_kept_nodes kept;
    bool found, is_blind;
    uint64_t work;
};

static void run_keeping(void *data, const struct pr_job *job)
{
    struct keeping *keeping = data;
    struct pr_cluster *cluster = keeping->requests->cluster;
    struct pr_timeline timeline = { .work = pr_bitmap_count(pr_cluster_nodes(cluster)) };

    /* A timeline cannot be interrupted, so it is not begun late in a turn. */
    if (job->budget && keeping->is_costly) {
        job->budget->spent = true;
        return;
    }
    pr_bitmap_copy(&keeping->kept.nodes, keeping->before);
    keeping->found = false;
    if (pr_fit_could_hold(cluster, job)) {
        open_timeline(keeping->requests, &timeline);
        keeping->found = pr_find_kept_nodes(&timeline, job, &keeping->kept);
        pr_timeline_close(&timeline);
    }
    keeping->work = timeline.work;
    keeping->is_blind = !keeping->found && (timeline.gave_up || needs_devices(cluster, job));
    if (keeping->is_blind && keeping->is_deciding) {
        pr_bitmap_copy(&keeping->kept.nodes, keeping->before);
        keeping->found = pr_keep_nodes_blindly(cluster, job, &keeping->kept);
    }
}

static void save_keeping(void *data, struct pr_buffer *output)
{
    const struct keeping *keeping = data;

    pr_save_number(output, keeping->found);
    pr_save_number(output, keeping->kept.start);
    pr_save_number(output, (int64_t)keeping->work);
    PR_BITMAP_EACH (node, &keeping->kept.nodes)
        pr_save_text(output, pr_node_name(keeping->requests->cluster, node));
    pr_save_text(output, "");
}

/* Kept nodes promise nothing and are renewed, so they need no new check. */
static bool resume_keeping(void *data, const struct pr_job *job, const char *saved)
{
    struct keeping *keeping = data;

    keeping->found = pr_load_number(&saved);
    keeping->kept.start = pr_load_number(&saved);
    keeping->work = (uint64_t)pr_load_number(&saved);
    while (*saved) {
        pr_node_id node = pr_cluster_find_node(keeping->requests->cluster, pr_load_text(&saved));

        if (pr_bitmap_has(job->candidates, node))
            pr_bitmap_set(&keeping->kept.nodes, node);
    }
    return true;
}

/* Returns the work done. A search that may be long is left to the request's own decisions. */
static uint64_t protect(struct pr_requests *requests, struct pr_request *request,
                        struct pr_background *background, bool is_deciding)
{
    const struct pr_starving *starving = pr_queue_starving(requests->queue);
    const struct pr_bitmap none = { 0 };
    struct keeping keeping = {
        .requests = requests,
        .before = starving && starving->entry == &request->queued ? &starving->kept.nodes : &none,
        .is_deciding = is_deciding,
        .is_costly = is_costly(background),
    };
    struct pr_task task;

    start_task(requests, request, &task);
    task.job.background = background;
    bool answered = pr_background_search(
        &(struct pr_resumable){ PR_SEARCH_KEPT_NODES, &task.job, &keeping, run_keeping,
                                save_keeping, resume_keeping, NULL });

    request->unprotectable = answered && !keeping.found && (!keeping.is_blind || is_deciding);
    if (answered && keeping.found)
        pr_queue_protect(requests->queue, &request->queued, &keeping.kept);
    else if (request->unprotectable)
        pr_queue_unprotect(requests->queue, &request->queued);
    pr_bitmap_free(&keeping.kept.nodes);
    pr_task_clear(&task);
    return keeping.work;
}

static void consider_starving(struct pr_requests *requests, struct pr_request *request,
                              struct pr_background *background)
{
    pr_millis now = requests->now->steady, starves_at = pr_starves_at(requests, request);
    pr_millis ready_at = requests->forecast.protecting - PROTECTING_BURST;

    if (is_turn_spent(requests))
        ready_at = PR_MAX(ready_at, now + 1);
    if (starves_at > requests->now->wall) {
        pr_queue_unprotect(requests->queue, &request->queued);
        if (starves_at != PR_NEVER)
            pr_retry_by(requests, request, now + (starves_at - requests->now->wall));
    } else if (request->unprotectable && ready_at + PROTECTING_BURST / 2 > now) {
        return; /* what is left in the bucket is for those with better prospects */
    } else if (pr_queue_held_back_by(requests->queue, &request->queued) || ready_at > now) {
        pr_queue_defer_protection(requests->queue, &request->queued, ready_at);
    } else {
        charge(requests, &requests->forecast.protecting,
               protect(requests, request, background, true), PROTECTING_PER_MILLISECOND);
    }
}

static bool is_estimable(const struct pr_request *request)
{
    return request->lacks_room && request->pod_infos && !request->effective &&
           pr_asks_for_room(request);
}

/* The head of the queue, by insertion. */
struct head {
    struct pr_request *requests[MAX_ESTIMATES + 1];
    size_t count;
};

static struct head find_head(const struct pr_requests *requests)
{
    size_t most =
        ESTIMATES_TIMES_NODES / (pr_bitmap_count(pr_cluster_nodes(requests->cluster)) + 1);
    struct head head = { 0 };

    most = PR_MIN(PR_MAX(most, (size_t)MIN_ESTIMATES), (size_t)MAX_ESTIMATES);
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        size_t at = head.count;

        if (!is_estimable(request))
            continue;
        for (; at && pr_queue_precedes(&request->queued, &head.requests[at - 1]->queued); at--)
            head.requests[at] = head.requests[at - 1];
        head.requests[at] = request;
        head.count += head.count < most;
    }
    return head;
}

static char *name_blocker(const struct pr_requests *requests, const struct head *head,
                          const struct pr_estimate *estimate)
{
    size_t count = 0;

    if (!estimate->blocker)
        return NULL;
    if (estimate->blocker_job)
        return pr_strdup(pr_request_title(head->requests[estimate->blocker_job - 1]).text);
    struct pr_booking *const *bookings =
        pr_ledger_on_node(requests->ledger, estimate->blocker_node, &count);

    for (size_t i = 0; estimate->blocker_hold && i < count; i++)
        if (pr_booking_find_hold(bookings[i], estimate->blocker_node, estimate->blocker) ==
            estimate->blocker_hold)
            return pr_strdup(pr_request_title(pr_request_of(bookings[i])).text);
    return pr_describe_pod(estimate->blocker,
                           pr_node_name(requests->cluster, estimate->blocker_node));
}

/* Sets the outlook of `only`, or with NULL of the whole head. Returns the work done. */
static uint64_t estimate(struct pr_requests *requests, const struct head *head,
                         struct pr_request *only)
{
    const struct pr_starving *starving = pr_queue_starving(requests->queue);
    const struct head alone = { { only }, 1 };
    struct pr_timeline timeline;

    open_timeline(requests, &timeline);
    /* With nothing known to end, none of those ahead can start and change its outlook. */
    if (only && pr_timeline_next(&timeline) == PR_NEVER)
        head = &alone;
    struct pr_estimate *estimates = pr_alloc_array(head->count, sizeof *estimates);
    struct pr_task *tasks = pr_alloc_array(head->count, sizeof *tasks);

    for (size_t i = 0; i < head->count; i++) {
        struct pr_request *request = head->requests[i];

        start_task(requests, request, &tasks[i]);
        if (request != only)
            pr_request_drop_object(request);
        estimates[i].job = &tasks[i].job;
        for (size_t set = 0; set < request->spec.set_count; set++)
            estimates[i].run_times[set] = pr_request_run_time(requests, request, set);
        estimates[i].span = request->overstays
                                ? PR_NEVER
                                : pr_request_span(requests, request, pr_booking_time(request));
        estimates[i].starves_at = pr_starves_at(requests, request);
        estimates[i].kept =
            starving && starving->entry == &request->queued ? &starving->kept.nodes : NULL;
    }
    pr_estimate_starts(&timeline, estimates, head->count, timeline.work + MAX_WORK);
    pr_timeline_close(&timeline);
    for (size_t i = 0; i < head->count; i++) {
        if (!only || only == head->requests[i])
            pr_outlook_set(&head->requests[i]->outlook, estimates[i].start,
                           name_blocker(requests, head, &estimates[i]));
        requests->forecast.has_estimates |= estimates[i].start != PR_NEVER;
        pr_task_clear(&tasks[i]);
    }
    free(tasks);
    free(estimates);
    return timeline.work + WORK_PER_TASK * head->count;
}

static bool is_in_head(const struct head *head, const struct pr_request *request)
{
    return head->count && is_estimable(request) &&
           !pr_queue_precedes(&head->requests[head->count - 1]->queued, &request->queued);
}

void pr_forecast_note_refusal(struct pr_requests *requests, struct pr_request *request,
                              struct pr_background *background)
{
    struct pr_forecast *forecast = &requests->forecast;
    bool is_announced = pr_outlook_announced(request) != 0;

    forecast->has_waiters = true;
    forecast->has_new_waiters |= !request->outlook.start;
    forecast->has_estimates |= is_announced;
    consider_starving(requests, request, background);
    /* This spares a second write. A time that is stored already is left to pr_forecast_run(),
     * as is that of a costly decision. */
    if (is_announced || is_turn_spent(requests) || is_costly(background) ||
        forecast->estimating_one - BURST > requests->now->steady)
        return;
    struct head head = find_head(requests);
    uint64_t work = HASH_COUNT(requests->by_uid);

    if (is_in_head(&head, request))
        work += estimate(requests, &head, request);
    charge(requests, &forecast->estimating_one, work, ESTIMATING_PER_MILLISECOND);
}

static bool knows_an_end(const struct pr_requests *requests, uint64_t *work)
{
    struct pr_timeline timeline;

    if (pr_cluster_timed_pods(requests->cluster))
        return true;
    open_timeline(requests, &timeline);
    bool known = pr_timeline_next(&timeline) != PR_NEVER;

    pr_timeline_close(&timeline);
    *work += timeline.work;
    return known;
}

static uint64_t renew_estimates(struct pr_requests *requests)
{
    struct head head = find_head(requests);
    uint64_t work = 2 * HASH_COUNT(requests->by_uid);

    requests->forecast.has_waiters = head.count > 0;
    requests->forecast.has_estimates = false;
    if (head.count)
        work += estimate(requests, &head, NULL);
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        if (!is_estimable(request))
            continue;
        if (!is_in_head(&head, request))
            pr_outlook_set(&request->outlook, PR_NEVER, NULL);
        if (!request->queued.reword_at &&
            pr_outlook_start(request, requests->now->wall) != pr_outlook_announced(request))
            pr_requeue(requests, request);
    }
    return work;
}

pr_millis pr_forecast_run(struct pr_requests *requests, uint64_t changes)
{
    struct pr_forecast *forecast = &requests->forecast;
    const struct pr_starving *starving = pr_queue_starving(requests->queue);
    pr_millis now = requests->now->steady, due = forecast->estimating_all - BURST;
    uint64_t work = WORK_PER_TASK;

    if (!forecast->has_waiters)
        return PR_NEVER;
    if (changes == forecast->changes && !forecast->has_new_waiters)
        due = PR_MAX(due, forecast->renew_at);
    if (due > now && !forecast->has_renewed_nodes)
        return due;
    if (!is_turn_spent(requests) && !forecast->has_renewed_nodes && starving &&
        is_estimable(starving->entry->work.owner)) {
        struct pr_request *request = starving->entry->work.owner;

        charge(requests, &forecast->estimating_all, protect(requests, request, NULL, false),
               ESTIMATING_PER_MILLISECOND);
        pr_request_drop_object(request);
        forecast->has_renewed_nodes = true;
    }
    if (is_turn_spent(requests))
        return now;
    forecast->has_renewed_nodes = false;
    bool looks_ahead = forecast->has_estimates || knows_an_end(requests, &work);

    if (looks_ahead)
        work += renew_estimates(requests);
    forecast->changes = changes;
    forecast->has_new_waiters = false;
    forecast->renew_at = looks_ahead ? now + RENEWAL : PR_NEVER;
    charge(requests, &forecast->estimating_all, work, ESTIMATING_PER_MILLISECOND);
    return now;
}
