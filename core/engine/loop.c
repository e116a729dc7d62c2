/* The core loop: take a request, route it to its class, filter, book, commit, expire.
 *
 * It is a level-triggered reconciler. Each pass over a request starts from its stored status and
 * sends at most one new one. The watch event of that write queues the request again. */
#include "engine/cache_sync.h"
#include "engine/commit.h"
#include "engine/decide.h"
#include "engine/event_handlers.h"
#include "engine/expire.h"
#include "engine/internal.h"
#include "engine/refresh.h"
#include "engine/route.h"
#include "engine/sync_granted.h"
#include "engine/writes.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

enum {
    /* Few enough that writes leave, and watch events arrive, while a long queue is worked off. */
    REQUESTS_PER_RUN = 32,
    MICROS_PER_RUN = 10000,
    /* A JSON tree spares the reconcile a parse, but a long queue of them would be too large. */
    MAX_QUEUED_TREES = 32,
};

void pr_take_request(struct pr_engine *engine, struct pr_request *request, const json_t *object)
{
    /* Route: to the class whose prefix matches; with none, it is somebody else's. This cannot wait
     * for its turn, since the ledger and the queue must know whose booking it is. */
    if (pr_request_take_spec(engine, request, object))
        pr_request_route(engine, request);
    pr_request_take_status(engine, request, object);
    pr_enqueue(engine->requests, request);
    if (pr_queue_length(engine->queue) > MAX_QUEUED_TREES)
        pr_request_drop_object(request);
}

static void decide(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_decision decision;

    if (!pr_decision_begin(engine, request, &decision))
        return;
    /* Filter: the class narrows and ranks the nodes, or refuses outright. */
    if (pr_call_filter(&decision.call)) {
        /* Book: it places the pods, perhaps buys nodes, and grants, waits or refuses. */
        pr_call_book(&decision.call);
    }
    /* Commit: the answer and its booking go into the request's status. */
    pr_decision_commit(engine, request, &decision);
}

static void seek_verdict(struct pr_engine *engine, struct pr_request *request)
{
    if (pr_expire_at_deadline(engine, request))
        return;
    /* Beside other instances, a commit has a second phase: confirming the tentative booking. */
    if (request->unconfirmed && pr_confirm(engine, request))
        return;
    /* The class must have undone the last attempt before it makes another. */
    if (!pr_has_come(engine->requests, request, request->hold_off_until) ||
        !pr_undo_attempt(engine, request))
        return;
    /* While the record is stored, the write that gives up its room has yet to land. */
    if (!request->stored.state.record &&
        !pr_has_come(engine->requests, request, request->back_off_until))
        return;
    if (request->undecided || (request->needs_recheck && request->effective) ||
        pr_has_come(engine->requests, request, request->retry_at))
        decide(engine, request);
}

static void keep_booking(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_end *end = pr_sync_granted(engine, request);

    /* Expire: its pods are bound, its time is up or its room is lost, and its class is told. */
    if (end)
        pr_finish(engine, request, end->ending, end->reason, end->message);
}

static void reconcile_own(struct pr_engine *engine, struct pr_request *request)
{
    if (request->in_flight)
        pr_send_again(engine, request);
    else if (pr_awaits_grant(request->stored.state.stage))
        seek_verdict(engine, request);
    else if (request->stored.state.stage == PR_STAGE_GRANTED)
        keep_booking(engine, request);
    else if (pr_has_come(engine->requests, request, request->hold_off_until))
        pr_gc(engine, request);
}

static void reconcile(struct pr_engine *engine, struct pr_request *request)
{
    if (request->deleted) {
        pr_finalize(engine, request);
        return;
    }
    /* Every booking counts in the ledger until it lapses, whoever granted it. */
    if (request->effective &&
        pr_has_come(engine->requests, request, pr_booking_lapses(engine->requests, request)))
        pr_ledger_sync_update(engine->requests, request, PR_UNVERIFIED);
    if (pr_place_locally(engine, request) && request->class && engine->leading)
        reconcile_own(engine, request);
    else
        pr_withdraw_unsent(engine, request);
    pr_request_drop_object(request);
}

/* Returns when to call it again. */
static pr_millis work_off_queue(struct pr_engine *engine)
{
    int64_t until = pr_work_micros(engine) + MICROS_PER_RUN;

    for (size_t done = 0; done < REQUESTS_PER_RUN && (!done || pr_work_micros(engine) < until);
         done++) {
        pr_queue_fire_timers(engine->queue);
        pr_millis due = pr_refresh(engine, false);
        /* Resizes wait for the queue to empty, so that a burst makes one. */
        if (!pr_queue_length(engine->queue) && engine->leading) {
            due = pr_refresh(engine, true);
            if (pr_queue_length(engine->queue) && pr_work_micros(engine) >= until)
                break;
        }
        struct pr_request *request = pr_queue_peek(engine->queue, 0);
        if (!request || engine->write_count == PR_MAX_WRITES)
            return due;
        pr_millis blocked_until = pr_head_blocks_until(engine, request);
        if (blocked_until)
            return PR_MIN(due, blocked_until);
        pr_queue_pop(engine->queue, &request->queued);
        reconcile(engine, request);
    }
    (void)pr_refresh(engine, engine->leading && pr_queue_length(engine->queue) &&
                                 engine->now.steady >= engine->supply_sync_by);
    return engine->now.steady;
}

pr_millis pr_engine_run(struct pr_engine *engine)
{
    pr_millis again = PR_NEVER;

    pr_begin_run(engine);
    if (!pr_caches_allow_writes(engine, &again))
        return pr_await_caches(engine, again);
    again = pr_holding_run(engine->requests);
    pr_millis queue_due = work_off_queue(engine);

    return pr_end_run(engine, PR_MIN(again, queue_due));
}
