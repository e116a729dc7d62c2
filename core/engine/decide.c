#include "engine/decide.h"

#include <stdlib.h>

#include "base/metrics.h"
#include "engine/commit.h"
#include "engine/expire.h"
#include "engine/internal.h"
#include "engine/route.h"
#include "engine/searches.h"
#include "engine/verify.h"
#include "engine/waiting.h"
#include "requests/consumption.h"
#include "requests/kept_room.h"
#include "requests/queueing.h"
#include "requests/quotas.h"
#include "requests/unreadable.h"

/* Room is usually held within this time, and then the client hears of nothing but the grant. */
static const pr_millis PERMIT_QUIET_TIME = 5 * PR_SECOND;

static const struct pr_metric DECISION_TIME = {
    "provreq_decision_seconds",
    "Time taken to decide a request, plugin calls included.",
    PR_HISTOGRAM,
    { "class" },
};

static bool is_unconfirmed(const struct pr_request *other, const struct pr_request *request)
{
    return other->booking.standing == PR_STANDING_TENTATIVE &&
           request->booking.standing != PR_STANDING_TENTATIVE;
}

static bool books_the_same_pods(const struct pr_record *a, const struct pr_record *b)
{
    for (size_t i = 0; i < a->set_count && a->set_count == b->set_count; i++)
        if (a->sets[i].footprint != b->sets[i].footprint)
            return false;
    return a->set_count == b->set_count;
}

/* What an earlier pending answer holds, as far as it still stands. */
static struct pr_record *starting_record(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_record *stored = request->stored.state.record;
    struct pr_record *record = pr_request_blank_record(engine->requests, request);

    if (request->effective && !request->local && books_the_same_pods(request->effective, record) &&
        (!stored->tentative || stored->order_count) &&
        !pr_has_avoided_place(engine->requests, request) &&
        pr_room_holds(engine, request, request->effective, is_unconfirmed)) {
        pr_record_destroy(record);
        record = pr_record_copy(request->effective);
        (void)pr_consume_places(engine->requests, request, record, true);
    } else {
        for (size_t i = 0; stored && i < stored->order_count; i++)
            pr_record_add_order(record, &stored->orders[i]);
    }
    (void)pr_record_follow_supply(engine->requests, record);
    record->open = pr_why_open(engine->requests, request) != NULL;
    return record;
}

/* Puts off a grant, or adds to its message, as the method of holding says. */
static void apply_permit(struct pr_engine *engine, struct pr_request *request,
                         const struct pr_permit *permit, struct pr_state *state)
{
    const struct pr_state *stored = &request->stored.state;
    pr_millis quiet_for =
        PERMIT_QUIET_TIME - (stored->record ? engine->now.wall - stored->record->since : 0);

    request->permit_booking_time = state->booking_time;
    if (permit->result == PR_PERMIT_ALLOW) {
        char *message = pr_format("%.32000s %s", state->message, permit->message);

        pr_state_say(state, state->stage, state->reason, message);
        state->record->not_held = true;
        free(message);
    } else if (quiet_for > 0) {
        pr_state_say(state, stored->stage, stored->reason, stored->message);
    } else {
        pr_state_say(state, PR_STAGE_WAITING, permit->reason, permit->message);
    }
    if (permit->result == PR_PERMIT_WAIT)
        pr_retry_by(engine->requests, request, engine->now.steady + PERMIT_QUIET_TIME);
}

static void keep_answer(struct pr_engine *engine, struct pr_request *request, struct pr_call *call,
                        bool granted)
{
    struct pr_permit permit = { .request = request, .record = call->record };
    struct pr_state state = {
        .details = json_object_size(call->details) ? json_incref(call->details) : NULL,
        .booking_time = call->booking_time,
    };

    /* A request that names its node must wait until there is one. */
    if (granted && pr_request_kind_of(request)->names_node &&
        (pr_record_follow_supply(engine->requests, call->record) ||
         !pr_record_places(call->record)))
        granted = false;
    if (granted)
        PR_NOTIFY(engine, permit, &permit);
    request->pending = true;
    if (permit.result == PR_PERMIT_REJECT || permit.result == PR_PERMIT_TIMED_OUT) {
        pr_state_clear(&state);
        pr_deny_permit(engine, request, &permit);
        free(permit.message);
        return;
    }
    granted &= permit.result == PR_PERMIT_ALLOW;
    if (granted || pr_record_places(call->record) || call->record->order_count) {
        state.record = call->record;
        call->record = NULL;
    }
    pr_queue_unprotect(engine->queue, &request->queued);
    pr_state_say(&state, granted ? PR_STAGE_GRANTED : PR_STAGE_WAITING, call->reason,
                 call->message);
    if (permit.message)
        apply_permit(engine, request, &permit, &state);
    free(permit.message);
    request->refusals = 0;
    request->fit = state.record ? pr_record_places(state.record) : -1;
    if (granted) {
        pr_commit(engine, request, &state);
        return;
    }
    pr_retry_by(engine->requests, request, engine->now.steady + PR_LONGEST_RETRY);
    pr_queue_wait(engine->queue, &request->queued, PR_WAIT_ANYTHING, NULL);
    pr_commit_pending(engine, request, &state);
}

/* A backfill that would delay the starving request is dropped, and its request is decided again
 * without the kept nodes. */
static void forbid_backfill(struct pr_engine *engine, struct pr_request *request)
{
    request->overstays = request->pending = true;
    pr_requeue(engine->requests, request);
}

static void take_answer(struct pr_engine *engine, struct pr_request *request,
                        struct pr_decision *decision, enum pr_answer answer)
{
    struct pr_call *call = &decision->call;

    request->fit = call->no_room ? call->refusal.fit : -1;
    if (call->again_at && call->again_at != PR_NEVER)
        pr_retry_by(engine->requests, request,
                    engine->now.steady + (call->again_at - engine->now.wall));
    if (answer == PR_ANSWER_FAILED)
        pr_fail_request(engine, request, call->reason, call->message);
    else if (pr_awaits_scale_up(engine, request, decision))
        return;
    else if (answer == PR_ANSWER_REFUSED)
        pr_refuse(engine, request, decision);
    else if (pr_overstays(engine->requests, request, call->record,
                          answer == PR_ANSWER_GRANTED ? call->booking_time : PR_NEVER))
        forbid_backfill(engine, request);
    else if (pr_queue_gives_way(engine->queue, &request->queued, call->record))
        request->pending = true; /* so that the class hears of it if the room goes to another */
    else
        keep_answer(engine, request, call, answer == PR_ANSWER_GRANTED);
}

bool pr_undo_attempt(struct pr_engine *engine, struct pr_request *request)
{
    if (pr_settle_expiry(engine, request))
        return true;
    /* The write that dropped the record was lost. The room must not wait for `expire`. */
    if (request->stored.state.record)
        pr_commit_record(engine, request, NULL);
    return false;
}

bool pr_decision_begin(struct pr_engine *engine, struct pr_request *request,
                       struct pr_decision *decision)
{
    decision->began = engine->io.micros(engine->io.context);
    pr_queue_stop_waiting(engine->queue, &request->queued);
    pr_mark_decided(request);
    pr_mark_rechecked(request);
    request->expiry = PR_EXPIRY_NONE;
    request->lacks_room = false;
    request->retry_at = PR_NEVER;
    request->back_off_until = 0;
    if (!pr_can_be_judged(engine, request))
        return false;
    struct pr_background *background = pr_searches_begin(engine, request);
    struct pr_record *record = starting_record(engine, request);

    if (pr_is_deferred(background)) {
        pr_record_destroy(record);
        return false;
    }
    if (background)
        background->began = decision->began;
    enum pr_kind unreadable = pr_unreadable_for_scale_up(engine->requests);
    struct pr_task *task = &decision->task;
    struct pr_call *call = &decision->call;

    pr_task_for_request(engine->requests, request, record, task);
    *call = pr_call_for(engine, request, task);
    call->record = record;
    pr_quotas_limit(engine->requests, request, call);
    call->background = task->job.background = background;
    decision->kept_for = pr_leave_kept_room(engine->requests, request, task);
    call->held_back = decision->kept_for != NULL;
    request->queued.held_back = call->held_back;
    if (unreadable != PR_KIND_COUNT) {
        pr_bitmap_and_not(&task->candidates, pr_supply_coming(engine->supply));
        call->may_buy = false;
    }
    call->may_buy &= !pr_supply_outage(engine->supply);
    pr_ledger_lift(engine->ledger, &request->booking);
    return true;
}

void pr_decision_commit(struct pr_engine *engine, struct pr_request *request,
                        struct pr_decision *decision)
{
    struct pr_call *call = &decision->call;
    enum pr_answer answer = pr_call_answer(call);

    pr_add_remarks(request, call, answer);
    pr_ledger_restore(engine->ledger, &request->booking);
    if (!pr_is_deferred(call->background))
        take_answer(engine, request, decision, answer);
    (void)pr_searches_end(call->background);
    pr_call_end(call);
    pr_task_clear(&decision->task);
    free(decision->kept_for);
    pr_metric_add(&DECISION_TIME, PR_LABELS(pr_class_settings(request->class)->prefix),
                  (double)(engine->io.micros(engine->io.context) - decision->began) / 1e6);
}
