/* The core loop: take a request, route it to its class, filter, book, commit, expire.
 *
 * It is a level-triggered reconciler. Each pass over a request starts from its stored status and
 * sends at most one new one. The watch event of that write queues the request again. */
#include "engine/cache_sync.h"
#include "engine/commit.h"
#include "engine/decide.h"
#include "engine/expire.h"
#include "engine/internal.h"
#include "engine/refresh.h"
#include "engine/searches.h"
#include "engine/sync_granted.h"
#include "engine/writes.h"
#include "requests/forecast.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

/* Few enough that writes leave, and watch events arrive, while a long queue is worked off. */
enum {
    REQUESTS_PER_RUN = 32,
    MICROS_PER_RUN = 10000,
};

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
        !pr_settle_expiry(engine, request))
        return;
    if (request->undecided || (request->needs_recheck && request->effective) ||
        pr_has_come(engine->requests, request, request->retry_at))
        decide(engine, request);
}

static void reconcile_own(struct pr_engine *engine, struct pr_request *request)
{
    if (request->in_flight) {
        pr_send_again(engine, request);
        return;
    }
    switch (request->stored.state.stage) {
    case PR_STAGE_NEW:
    case PR_STAGE_WAITING:
        seek_verdict(engine, request);
        break;
    case PR_STAGE_GRANTED:
        /* Expire: once its pods are bound, its time is up or its room is lost. */
        pr_sync_granted(engine, request);
        break;
    case PR_STAGE_ENDED:
    case PR_STAGE_FAILED:
        if (pr_has_come(engine->requests, request, request->hold_off_until))
            pr_gc(engine, request);
        break;
    }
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
    if (!request->in_flight)
        pr_place_locally(engine, request);
    /* Route: pr_request_route() matched its class on arrival. With none, it is somebody else's. */
    if (request->class && engine->leading)
        reconcile_own(engine, request);
    else
        pr_withdraw_unsent(engine, request);
    pr_request_drop_object(request);
}

static int64_t micros(const struct pr_engine *engine)
{
    return engine->io.searches_in_background ? engine->io.micros(engine->io.context) : 0;
}

/* Returns when to call it again. */
static pr_millis work_off_queue(struct pr_engine *engine)
{
    int64_t until = micros(engine) + MICROS_PER_RUN;

    for (size_t done = 0; done < REQUESTS_PER_RUN && (!done || micros(engine) < until); done++) {
        pr_queue_fire_timers(engine->queue);
        pr_millis due = pr_refresh(engine, false);
        /* Resizes wait for the queue to empty, so that a burst makes one. */
        if (!pr_queue_length(engine->queue) && engine->leading)
            due = pr_refresh(engine, true);

        /* Take the request at the head of the queue. */
        struct pr_request *request = pr_queue_peek(engine->queue, 0);
        if (!request || engine->write_count == PR_MAX_WRITES)
            return due;
        pr_millis blocked_until = pr_head_blocks_until(engine, request);
        if (blocked_until)
            return PR_MIN(due, blocked_until);
        pr_queue_pop(engine->queue, &request->queued);
        reconcile(engine, request);
    }
    (void)pr_refresh(engine, engine->leading && engine->now.steady >= engine->supply_sync_by);
    return engine->now.steady;
}

pr_millis pr_engine_run(struct pr_engine *engine)
{
    pr_millis again = PR_NEVER;

    pr_begin_run(engine);
    pr_forecast_begin_turn(engine->requests->forecast);
    if (!pr_caches_allow_writes(engine, &again))
        return pr_await_caches(engine, again);
    again = pr_holding_run(engine->requests);
    pr_millis queue_due = work_off_queue(engine);
    pr_millis searches_due = pr_searches_run(engine);
    size_t queued = pr_queue_length(engine->queue);
    pr_millis holds_due = engine->leading ? pr_observers_run(engine) : PR_NEVER;
    /* A method of holding requeues the requests whose room it has come to hold. */
    pr_millis timer_due = pr_queue_length(engine->queue) > queued
                              ? engine->now.steady
                              : PR_MIN(again, pr_queue_next_timer(engine->queue));

    return PR_MIN(PR_MIN(queue_due, searches_due), PR_MIN(holds_due, timer_due));
}
