#include "engine/decide.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/metrics.h"
#include "base/table.h"
#include "engine/commit.h"
#include "engine/expire.h"
#include "engine/internal.h"
#include "engine/route.h"
#include "engine/searches.h"
#include "engine/unlisted.h"
#include "engine/verify.h"
#include "requests/admission.h"
#include "requests/consumption.h"
#include "requests/forecast.h"
#include "requests/job.h"
#include "requests/kept_room.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"
#include "requests/quotas.h"
#include "requests/remarks.h"
#include "requests/unreadable.h"
#include "supply/autoscaler.h"

static const pr_millis FIRST_RETRY = PR_MINUTE;
static const pr_millis LONGEST_RETRY = 10 * PR_MINUTE;
static const pr_millis TEMPLATE_GRACE = PR_MINUTE;
/* A template is usually just behind its request, and then one write serves for both. */
static const pr_millis ACCEPT_DELAY = PR_SECOND;
/* Room is usually held within this time, and then the client hears of nothing but the grant. */
static const pr_millis PERMIT_QUIET_TIME = 5 * PR_SECOND;
enum {
    MAX_RETRY_DOUBLINGS = 4
};

static const struct pr_metric DECISION_TIME = {
    "provreq_decision_seconds",
    "Time taken to decide a request, plugin calls included.",
    PR_HISTOGRAM,
    { "class" },
};

static void retry_later(struct pr_engine *engine, struct pr_request *request, bool backs_off)
{
    pr_millis pause = FIRST_RETRY << PR_MIN(request->refusals, (unsigned)MAX_RETRY_DOUBLINGS);

    request->refusals += backs_off;
    pr_retry_by(engine->requests, request, engine->now.steady + PR_MIN(pause, LONGEST_RETRY));
}

static uint64_t refusal_digest(uint64_t cause, const char *message)
{
    return pr_hash_mix(cause, pr_stable_hash(message));
}

/* A stored message with the same cause key stays, so that changing node counts cost no writes.
 * `cause` is 0 for a message that has no such counts. */
static void say_refused(struct pr_engine *engine, struct pr_request *request, const char *reason,
                        const char *message, uint64_t cause, pr_millis start)
{
    const struct pr_state *stored = &request->stored.state;
    struct pr_state state = { .details = json_incref(stored->details) };
    bool refused_alike = stored->stage == PR_STAGE_WAITING && !stored->record &&
                         pr_same_text(stored->reason, reason);
    uint64_t known = stored->refusal_digest ? stored->refusal_digest : request->refusal_digest;
    bool same_cause = stored->stage == PR_STAGE_WAITING &&
                      (pr_same_text(stored->message, message) ||
                       (cause && !pr_outlook_is_outdated(request, engine->now.steady) &&
                        known == refusal_digest(cause, stored->message)));

    if (same_cause || (refused_alike && !pr_queue_may_reword(engine->queue, &request->queued))) {
        message = stored->message;
        state.refusal_digest = known;
        state.estimated_start = request->outlook.announced =
            same_cause ? start : pr_outlook_announced(request);
    } else {
        state.estimated_start = request->outlook.announced = start;
        state.refusal_digest = request->refusal_digest = cause ? refusal_digest(cause, message) : 0;
    }
    if (message != stored->message || !request->outlook.worded_at)
        request->outlook.worded_at = engine->now.steady;
    pr_queue_note_wording(engine->queue, &request->queued,
                          refused_alike && message != stored->message);
    pr_state_say(&state, PR_STAGE_WAITING, reason, message);
    pr_commit(engine, request, &state);
}

static void say_not_now(struct pr_engine *engine, struct pr_request *request, const char *reason,
                        const char *message)
{
    say_refused(engine, request, reason, message, 0, 0);
}

/* What is wrong with a request that can be edited is not final. */
static void fail(struct pr_engine *engine, struct pr_request *request, const char *reason,
                 const char *message)
{
    if (!pr_request_kind_of(request)->editable) {
        pr_finish(engine, request, PR_ENDING_REFUSED, reason, message);
        return;
    }
    retry_later(engine, request, true);
    pr_queue_unprotect(engine->queue, &request->queued);
    pr_queue_wait(engine->queue, &request->queued, PR_WAIT_OBJECTS, NULL);
    say_not_now(engine, request, reason, message);
}

static void await_template(struct pr_engine *engine, struct pr_request *request, const char *why)
{
    if (!request->missing_since)
        request->missing_since = engine->now.steady + 1;
    pr_millis waited = engine->now.steady + 1 - request->missing_since;

    if (waited >= TEMPLATE_GRACE || pr_request_kind_of(request)->inline_template) {
        fail(engine, request, PR_REASON_NO_PODS, why);
        return;
    }
    pr_queue_wait(engine->queue, &request->queued, PR_WAIT_OBJECTS, NULL);
    pr_retry_by(engine->requests, request, engine->now.steady - waited + TEMPLATE_GRACE);
    if (waited < ACCEPT_DELAY)
        pr_retry_by(engine->requests, request, engine->now.steady - waited + ACCEPT_DELAY);
    else if (!request->stored.state.record)
        say_not_now(engine, request, PR_REASON_NO_PODS, why);
}

/* A rule can be changed, and quota comes free, so only noRetry makes a rejection final. Room and
 * nodes that the request holds stay its own, unless a rule rejects its pod. */
static void await_admission(struct pr_engine *engine, struct pr_request *request,
                            enum pr_pod_info_result result, const char *why)
{
    const struct pr_record *record = request->stored.state.record;
    bool refused = result == PR_POD_INFO_REJECTED || result == PR_POD_INFO_OVER_QUOTA;
    bool holds =
        record && !record->tentative && request->effective && result != PR_POD_INFO_REJECTED;

    if (refused && !holds && request->spec.no_retry) {
        pr_finish(engine, request, PR_ENDING_REFUSED, PR_REASON_NO_PODS, why);
        return;
    }
    pr_retry_by(engine->requests, request, pr_admission_retry_at(engine->requests, request));
    pr_queue_wait(engine->queue, &request->queued, PR_WAIT_OBJECTS, NULL);
    if (result == PR_POD_INFO_PENDING || holds)
        return;
    if (record)
        (void)pr_expire(engine, request, PR_ENDING_REFUSED);
    say_not_now(engine, request, refused ? PR_REASON_NO_PODS : PR_REASON_UNCHECKED, why);
}

/* Not a refusal, and so not final with noRetry. Room and nodes that it holds stay its own. */
static void await_kind(struct pr_engine *engine, struct pr_request *request, enum pr_kind kind,
                       enum pr_wait wait)
{
    const struct pr_record *record = request->stored.state.record;
    char *message = pr_unreadable_message(engine->requests, kind);

    pr_queue_unprotect(engine->queue, &request->queued);
    pr_queue_wait(engine->queue, &request->queued, wait, NULL);
    if (!record || record->tentative)
        say_not_now(engine, request, PR_REASON_UNCHECKED, message);
    free(message);
}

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

/* Avoids a deadlock between two refused requests whose tentative bookings block each other. */
static void withdraw_tentative(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_state state = pr_state_copy(&request->stored.state);

    pr_record_destroy(state.record);
    state.record = NULL;
    pr_commit(engine, request, &state);
}

static void await_change(struct pr_engine *engine, struct pr_request *request,
                         const struct pr_call *call)
{
    struct pr_refusal refusal = call->refusal;

    /* With nodes to buy, or with a part being enough, one more place may be all that it lacks. */
    if (call->may_grow || call->takes_part)
        refusal.wanted = refusal.fit + 1;
    if (call->no_room)
        pr_queue_wait(engine->queue, &request->queued, PR_WAIT_ROOM, &refusal);
    else
        pr_queue_wait(engine->queue, &request->queued,
                      call->over_quota ? PR_WAIT_OBJECTS : PR_WAIT_ANYTHING, NULL);
}

/* Other nodes than the candidates count too, since one that is cordoned or down may be back. */
static bool never_fits(const struct pr_engine *engine, const struct pr_decision *decision)
{
    const struct pr_call *call = &decision->call;
    struct pr_job job = decision->task.job;

    job.candidates = pr_cluster_nodes(engine->cluster);
    if (!call->no_room || !pr_bitmap_is_empty(pr_supply_withheld(engine->supply)))
        return false;
    if (call->may_grow &&
        (pr_supply_is_connected(engine->supply) || pr_supply_has_autoscaler(engine->supply)))
        return call->refusal.never && pr_supply_is_ready(engine->supply);
    return !call->refusal.no_nodes &&
           (call->refusal.never ||
            (!call->takes_part && !pr_fit_could_hold(engine->cluster, &job)));
}

static void wait_for_room(struct pr_engine *engine, struct pr_request *request,
                          const struct pr_call *call, struct pr_buffer *message, uint64_t cause)
{
    if (request->pending || request->stored.state.record)
        (void)pr_expire(engine, request, PR_ENDING_REFUSED);
    if (request->expiry != PR_EXPIRY_OWED) {
        pr_retry_by(engine->requests, request,
                    pr_searches_retry_at(call->background, request->refusals));
        retry_later(engine, request, true);
        await_change(engine, request, call);
    }
    request->lacks_room = call->no_room && !call->refusal.never;
    request->narrowed = call->narrowed;
    if (request->lacks_room) {
        pr_forecast_note_refusal(engine->requests->forecast, request, call->background);
    } else {
        pr_queue_unprotect(engine->queue, &request->queued);
        pr_outlook_set(&request->outlook, PR_NEVER, NULL);
    }
    pr_millis start = pr_outlook_start(request, engine->now.wall);

    pr_outlook_describe(request, start, message);
    say_refused(engine, request, call->reason, message->data,
                call->no_room || call->over_quota ? pr_hash_mix(cause, (uint64_t)start) : 0, start);
}

static void refuse(struct pr_engine *engine, struct pr_request *request,
                   const struct pr_decision *decision)
{
    const struct pr_call *call = &decision->call;
    const struct pr_record *stored = request->stored.state.record;
    const char *kept_for = call->no_room && decision->kept_for ? decision->kept_for : "";
    struct pr_buffer message = { 0 };

    /* What is added to it must not be cut off with a class's longest message. */
    pr_buffer_printf(&message, "%.*s%s%s", call->no_room ? 31000 : INT_MAX, call->message,
                     *kept_for ? " " : "", kept_for);
    if (call->no_room)
        pr_describe_avoided(engine->requests, &message);
    if (request->spec.fail_if_never_fits && never_fits(engine, decision)) {
        if (!call->refusal.never)
            pr_buffer_puts(&message, " It would not fit even if every node were empty.");
        pr_finish(engine, request, PR_ENDING_REFUSED, call->reason, message.data);
    } else if (!request->spec.no_retry) {
        wait_for_room(engine, request, call, &message,
                      pr_hash_mix(call->cause, pr_stable_hash(kept_for)));
    } else if (!(call->no_room || call->over_quota) || call->refusal.never ||
               (stored && !stored->tentative) || !pr_waits_to_settle(engine, request)) {
        pr_finish(engine, request, PR_ENDING_REFUSED, call->reason, message.data);
    } else {
        await_change(engine, request, call);
        if (stored)
            withdraw_tentative(engine, request);
    }
    pr_buffer_free(&message);
}

static bool is_stored_already(const struct pr_engine *engine, struct pr_request *request,
                              const struct pr_state *state)
{
    const struct pr_state *stored = &request->stored.state;

    return stored->stage == state->stage && pr_same_text(stored->reason, state->reason) &&
           pr_same_text(stored->message, state->message) &&
           (stored->details == state->details || json_equal(stored->details, state->details)) &&
           pr_record_same_booking(stored->record, state->record) &&
           (!stored->record ||
            (!stored->record->tentative && engine->now.steady + PR_PENDING_HOLD / 2 <
                                               pr_booking_ends(engine->requests, request)));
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
    if (permit.result == PR_PERMIT_REJECT) {
        pr_state_clear(&state);
        request->pending = true;
        fail(engine, request, permit.reason, permit.message);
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
    request->pending = true;
    request->refusals = 0;
    request->fit = state.record ? pr_record_places(state.record) : -1;
    if (!granted) {
        pr_retry_by(engine->requests, request, engine->now.steady + LONGEST_RETRY);
        pr_queue_wait(engine->queue, &request->queued, PR_WAIT_ANYTHING, NULL);
    }
    if (!granted && is_stored_already(engine, request, &state))
        pr_state_clear(&state);
    else
        pr_commit(engine, request, &state);
}

/* The provider cannot list. Like await_kind(), but this may take hours, so a hold is renewed. One
 * that has lapsed keeps only its orders. */
static void await_groups(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_record *stored = request->stored.state.record;
    char *message = pr_format("It needs new nodes, and none can be bought now: %s",
                              pr_supply_outage(engine->supply));

    pr_queue_unprotect(engine->queue, &request->queued);
    pr_queue_wait(engine->queue, &request->queued, PR_WAIT_ANYTHING, NULL);
    pr_retry_by(engine->requests, request,
                engine->now.steady + (stored ? PR_GROUPS_POLL : LONGEST_RETRY));
    if (!stored || (stored->tentative && !stored->order_count)) {
        say_not_now(engine, request, PR_REASON_UNCHECKED, message);
    } else if (!stored->tentative) {
        struct pr_state state = pr_state_copy(&request->stored.state);

        if (engine->now.steady + PR_TENTATIVE_LAPSE >= pr_booking_ends(engine->requests, request))
            pr_record_clear_places(state.record);
        pr_state_say(&state, PR_STAGE_WAITING, request->stored.state.reason, message);
        if (is_stored_already(engine, request, &state))
            pr_state_clear(&state);
        else
            pr_commit(engine, request, &state);
    }
    free(message);
}

static bool lacks_places(const struct pr_record *record, const struct pr_task *task)
{
    for (size_t i = 0; i < task->job.set_count; i++)
        if (pr_record_places_of(record, i) < task->sets[i].count)
            return true;
    return false;
}

/* Its answer is dropped, and it is decided again without the kept nodes. */
static void forbid_backfill(struct pr_engine *engine, struct pr_request *request)
{
    request->overstays = request->pending = true;
    pr_requeue(engine->requests, request);
}

static void take_answer(struct pr_engine *engine, struct pr_request *request,
                        struct pr_decision *decision, enum pr_answer answer)
{
    struct pr_call *call = &decision->call;
    const struct pr_task *task = &decision->task;
    enum pr_kind unreadable = pr_unreadable_for_scale_up(engine->requests);

    request->fit = call->no_room ? call->refusal.fit : -1;
    if (call->again_at && call->again_at != PR_NEVER)
        pr_retry_by(engine->requests, request,
                    engine->now.steady + (call->again_at - engine->now.wall));
    if (answer == PR_ANSWER_FAILED)
        fail(engine, request, call->reason, call->message);
    else if (unreadable != PR_KIND_COUNT && call->may_grow && lacks_places(call->record, task))
        await_kind(engine, request, unreadable, PR_WAIT_ANYTHING);
    else if (pr_supply_outage(engine->supply) && call->may_grow && lacks_places(call->record, task))
        await_groups(engine, request);
    else if (answer == PR_ANSWER_REFUSED)
        refuse(engine, request, decision);
    else if (pr_overstays(engine->requests, request, call->record,
                          answer == PR_ANSWER_GRANTED ? call->booking_time : PR_NEVER))
        forbid_backfill(engine, request);
    else if (pr_queue_gives_way(engine->queue, &request->queued, call->record))
        request->pending = true; /* so that the class hears of it if the room goes to another */
    else
        keep_answer(engine, request, call, answer == PR_ANSWER_GRANTED);
}

/* Returns false if the request has been failed, or made to wait, instead. */
static bool can_be_judged(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_error why;

    pr_queue_stop_waiting(engine->queue, &request->queued);
    pr_mark_decided(request);
    pr_mark_rechecked(request);
    request->expiry = PR_EXPIRY_NONE;
    request->lacks_room = false;
    request->retry_at = PR_NEVER;
    if (request->spec.bad_reason) {
        fail(engine, request, request->spec.bad_reason, request->spec.bad_message);
        return false;
    }
    if (pr_awaits_groups(engine, request)) {
        await_groups(engine, request);
        return false;
    }
    enum pr_kind unreadable = pr_unreadable_for_pods(engine->requests, request);
    if (unreadable != PR_KIND_COUNT) {
        await_kind(engine, request, unreadable, PR_WAIT_OBJECTS);
        return false;
    }
    enum pr_pod_info_result result = pr_request_load_pod_infos(engine->requests, request, &why);
    if (result != PR_POD_INFO_OK && result != PR_POD_INFO_PENDING)
        pr_queue_unprotect(engine->queue, &request->queued);
    if (result == PR_POD_INFO_MISSING) {
        await_template(engine, request, why.text);
        return false;
    }
    if (result != PR_POD_INFO_PENDING)
        request->missing_since = 0;
    if (result >= PR_POD_INFO_PENDING) {
        await_admission(engine, request, result, why.text);
        return false;
    }
    if (result != PR_POD_INFO_OK) {
        fail(engine, request,
             result == PR_POD_INFO_UNJUDGED ? PR_REASON_UNCHECKED : PR_REASON_NO_PODS, why.text);
        return false;
    }
    return true;
}

bool pr_decision_begin(struct pr_engine *engine, struct pr_request *request,
                       struct pr_decision *decision)
{
    decision->began = engine->io.micros ? engine->io.micros(engine->io.context) : 0;
    if (!can_be_judged(engine, request))
        return false;
    struct pr_record *record = starting_record(engine, request);
    enum pr_kind unreadable = pr_unreadable_for_scale_up(engine->requests);
    struct pr_task *task = &decision->task;
    struct pr_call *call = &decision->call;

    pr_task_for_request(engine->requests, request, record, task);
    *call = pr_call_for(engine, request, task);
    call->record = record;
    pr_quotas_limit(engine->requests->quotas, request, call);
    call->background = task->job.background = pr_searches_begin(engine, request);
    decision->kept_for = pr_leave_kept_room(engine->requests, request, task);
    call->held_back = decision->kept_for != NULL;
    pr_queue_note_held_back(&request->queued, call->held_back);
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
    if (engine->io.micros)
        pr_metric_add(&DECISION_TIME, PR_LABELS(pr_class_settings(request->class)->prefix),
                      (double)(engine->io.micros(engine->io.context) - decision->began) / 1e6);
}
