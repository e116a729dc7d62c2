#include "engine/inspect.h"

#include <stdlib.h>

#include "base/json.h"
#include "engine/internal.h"
#include "requests/job.h"
#include "requests/ledger_sync.h"
#include "requests/order.h"
#include "requests/queueing.h"

static int compare_age(const void *left, const void *right)
{
    const struct pr_request *const *a = left, *const *b = right;

    return pr_queue_is_older(&(*b)->queued, &(*a)->queued) -
           pr_queue_is_older(&(*a)->queued, &(*b)->queued);
}

static struct pr_request_summary summary_of(struct pr_request *request)
{
    const struct pr_booking *booking = &request->booking;
    struct pr_request_summary summary = {
        .kind = booking->kind,
        .uid = booking->uid,
        .namespace_name = booking->namespace_name,
        .name = booking->name,
        .class_name = booking->class_name,
        .own = booking->own,
        .awaits_template = request->missing_since != 0,
        .not_held = request->stored.state.record && request->stored.state.record->not_held,
        .created = request->created,
        .fit = request->fit,
        .priority = request->queued.priority,
        .estimated_start = pr_outlook_announced(request),
        .blocker = request->lacks_room ? request->outlook.blocker : NULL,
        .status = pr_json_at(pr_request_object(request), "status"),
        .record = request->effective,
        .booking = booking,
    };

    for (size_t i = 0; i < request->spec.set_count; i++)
        summary.pods += request->spec.sets[i].count;
    return summary;
}

static struct pr_request_summary *summarize(struct pr_engine *engine,
                                            bool (*is_wanted)(const struct pr_request *),
                                            int (*compare)(const void *, const void *),
                                            size_t *count)
{
    size_t most = HASH_COUNT(engine->requests->by_uid);
    struct pr_request **sorted = pr_alloc_array(most, sizeof(struct pr_request *));
    struct pr_request_summary *summaries = pr_alloc_array(most, sizeof *summaries);

    pr_ledger_sync_flush(engine->requests);
    *count = 0;
    for (struct pr_request *request = engine->requests->by_uid; request; request = request->hh.next)
        if (!request->deleted && (!is_wanted || is_wanted(request)))
            sorted[(*count)++] = request;
    qsort(sorted, *count, sizeof(struct pr_request *), compare);
    for (size_t i = 0; i < *count; i++)
        summaries[i] = summary_of(sorted[i]);
    free(sorted);
    return summaries;
}

struct pr_request_summary *pr_engine_requests(struct pr_engine *engine, size_t *count)
{
    return summarize(engine, NULL, compare_age, count);
}

static bool waits_its_turn(const struct pr_request *request)
{
    return pr_asks_for_room(request) ||
           (request->stored.state.stage == PR_STAGE_WAITING && !request->stored.state.record);
}

struct pr_request_summary *pr_engine_queue(struct pr_engine *engine, size_t *count)
{
    return summarize(engine, waits_its_turn, pr_compare_turns, count);
}

int pr_engine_with_job(struct pr_engine *engine, const char *uid,
                       void (*look)(void *context, const struct pr_job *job), void *context,
                       struct pr_error *err)
{
    struct pr_request *request = pr_request_find(engine->requests, uid);
    struct pr_task task;

    if (!request)
        return pr_fail(err, "no such request");
    if (request->spec.bad_reason)
        return pr_fail(err, "%s", request->spec.bad_message);
    /* Queueing hints rely on its pod infos, which this replaces. */
    pr_requeue(engine->requests, request);
    if (pr_request_load_pod_infos(engine->requests, request, err) != PR_POD_INFO_OK)
        return -1;
    struct pr_record *record = pr_request_blank_record(engine->requests, request);
    pr_task_for_request(engine->requests, request, record, &task);
    pr_bitmap_copy(&task.candidates, pr_cluster_ready_nodes(engine->cluster));
    pr_ledger_sync_flush(engine->requests);
    pr_ledger_lift(engine->ledger, &request->booking);
    look(context, &task.job);
    pr_ledger_restore(engine->ledger, &request->booking);
    pr_task_clear(&task);
    pr_record_destroy(record);
    return 0;
}
