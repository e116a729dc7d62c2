#include "engine/waiting.h"

#include <limits.h>
#include <stdlib.h>

#include "base/table.h"
#include "engine/commit.h"
#include "engine/expire.h"
#include "engine/internal.h"
#include "engine/searches.h"
#include "requests/admission.h"
#include "requests/forecast.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"
#include "requests/unlisted_groups.h"
#include "requests/unreadable.h"
#include "supply/autoscaler.h"

static const pr_millis FIRST_RETRY = PR_MINUTE;
static const pr_millis TEMPLATE_GRACE = PR_MINUTE;
/* A template is usually just behind its request, and then one write serves for both. */
static const pr_millis ACCEPT_DELAY = PR_SECOND;
/* After a permit has timed out, so that others can have the room. */
static const pr_millis PERMIT_BACK_OFF = 5 * PR_MINUTE;
enum {
    MAX_RETRY_DOUBLINGS = 4
};

static void retry_later(struct pr_engine *engine, struct pr_request *request)
{
    pr_millis pause = FIRST_RETRY << PR_MIN(request->refusals, (unsigned)MAX_RETRY_DOUBLINGS);

    request->refusals++;
    pr_retry_by(engine->requests, request, engine->now.steady + PR_MIN(pause, PR_LONGEST_RETRY));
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
    uint64_t known =
        stored->refusal_digest ? stored->refusal_digest : request->outlook.refusal_digest;
    bool same_cause = stored->stage == PR_STAGE_WAITING &&
                      (pr_same_text(stored->message, message) ||
                       (cause && pr_outlook_still_holds(
                                     &request->outlook, known,
                                     pr_outlook_digest(&request->outlook, cause, stored->message),
                                     engine->now.steady)));

    if (same_cause || (refused_alike && !pr_queue_may_reword(engine->queue, &request->queued))) {
        message = stored->message;
        state.refusal_digest = known;
        state.estimated_start = request->outlook.announced =
            same_cause ? start : pr_outlook_announced(request);
    } else {
        state.estimated_start = request->outlook.announced = start;
        state.refusal_digest = request->outlook.refusal_digest =
            cause ? pr_outlook_digest(&request->outlook, cause, message) : 0;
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

/* A request that lacks something other than room gets no starvation protection. */
static void wait_unprotected(struct pr_engine *engine, struct pr_request *request,
                             enum pr_wait wait)
{
    pr_queue_unprotect(engine->queue, &request->queued);
    pr_queue_wait(engine->queue, &request->queued, wait, NULL);
}

void pr_fail_request(struct pr_engine *engine, struct pr_request *request, const char *reason,
                     const char *message)
{
    if (!pr_request_kind_of(request)->editable) {
        pr_finish(engine, request, PR_ENDING_REFUSED, reason, message);
        return;
    }
    retry_later(engine, request);
    wait_unprotected(engine, request, PR_WAIT_OBJECTS);
    say_not_now(engine, request, reason, message);
}

void pr_deny_permit(struct pr_engine *engine, struct pr_request *request,
                    const struct pr_permit *permit)
{
    if (permit->result == PR_PERMIT_REJECT) {
        pr_fail_request(engine, request, permit->reason, permit->message);
    } else if (request->spec.no_retry) {
        pr_finish(engine, request, PR_ENDING_REFUSED, PR_REASON_UNCHECKED, permit->message);
    } else {
        bool undone = pr_expire(engine, request, PR_ENDING_REFUSED);

        request->back_off_until = engine->now.steady + PERMIT_BACK_OFF;
        pr_retry_by(engine->requests, request, request->back_off_until);
        wait_unprotected(engine, request, undone ? PR_WAIT_OBJECTS : PR_WAIT_ANYTHING);
        say_not_now(engine, request, permit->reason, permit->message);
    }
}

static void await_template(struct pr_engine *engine, struct pr_request *request, const char *why)
{
    if (!request->missing_since)
        request->missing_since = engine->now.steady + 1;
    pr_millis waited = engine->now.steady + 1 - request->missing_since;

    if (waited >= TEMPLATE_GRACE || pr_request_kind_of(request)->inline_template) {
        pr_fail_request(engine, request, PR_REASON_NO_PODS, why);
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

/* An unreadable kind is no refusal, so noRetry does not apply, and the request keeps its record. */
static void await_kind(struct pr_engine *engine, struct pr_request *request, enum pr_kind kind,
                       enum pr_wait wait)
{
    const struct pr_record *record = request->stored.state.record;
    char *message = pr_unreadable_message(engine->requests, kind);

    wait_unprotected(engine, request, wait);
    if (!record || record->tentative)
        say_not_now(engine, request, PR_REASON_UNCHECKED, message);
    free(message);
}

/* The provider cannot list. Like await_kind(), but this may take hours, so a hold is renewed. One
 * that has lapsed keeps only its orders. */
static void await_groups(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_record *stored = request->stored.state.record;
    char *message = pr_format("It needs new nodes, and none can be bought now: %s",
                              pr_supply_outage(engine->supply));

    wait_unprotected(engine, request, PR_WAIT_ANYTHING);
    pr_retry_by(engine->requests, request,
                engine->now.steady + (stored ? PR_GROUPS_POLL : PR_LONGEST_RETRY));
    if (!stored || (stored->tentative && !stored->order_count)) {
        say_not_now(engine, request, PR_REASON_UNCHECKED, message);
    } else if (!stored->tentative) {
        struct pr_state state = pr_state_copy(&request->stored.state);

        if (engine->now.steady + PR_TENTATIVE_LAPSE >= pr_booking_ends(engine->requests, request))
            pr_record_clear_places(state.record);
        pr_state_say(&state, PR_STAGE_WAITING, request->stored.state.reason, message);
        pr_commit_pending(engine, request, &state);
    }
    free(message);
}

static bool load_pod_infos(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_error why;
    enum pr_pod_info_result result = pr_request_load_pod_infos(engine->requests, request, &why);

    if (result != PR_POD_INFO_PENDING && result != PR_POD_INFO_OK)
        pr_queue_unprotect(engine->queue, &request->queued);
    if (result != PR_POD_INFO_PENDING && result != PR_POD_INFO_MISSING)
        request->missing_since = 0;
    switch (result) {
    case PR_POD_INFO_OK:
        return true;
    case PR_POD_INFO_MISSING:
        await_template(engine, request, why.text);
        break;
    case PR_POD_INFO_INVALID:
        pr_fail_request(engine, request, PR_REASON_NO_PODS, why.text);
        break;
    case PR_POD_INFO_UNJUDGED:
        pr_fail_request(engine, request, PR_REASON_UNCHECKED, why.text);
        break;
    case PR_POD_INFO_PENDING:
    case PR_POD_INFO_REJECTED:
    case PR_POD_INFO_OVER_QUOTA:
    case PR_POD_INFO_UNAVAILABLE:
        await_admission(engine, request, result, why.text);
        break;
    }
    return false;
}

bool pr_can_be_judged(struct pr_engine *engine, struct pr_request *request)
{
    enum pr_kind unreadable = pr_unreadable_for_pods(engine->requests, request);

    if (request->spec.bad_reason)
        pr_fail_request(engine, request, request->spec.bad_reason, request->spec.bad_message);
    else if (pr_awaits_groups(engine->requests, request))
        await_groups(engine, request);
    else if (unreadable != PR_KIND_COUNT)
        await_kind(engine, request, unreadable, PR_WAIT_OBJECTS);
    else
        return load_pod_infos(engine, request);
    return false;
}

static bool lacks_places(const struct pr_record *record, const struct pr_task *task)
{
    for (size_t i = 0; i < task->job.set_count; i++)
        if (pr_record_places_of(record, i) < task->sets[i].count)
            return true;
    return false;
}

bool pr_awaits_scale_up(struct pr_engine *engine, struct pr_request *request,
                        const struct pr_decision *decision)
{
    if (!decision->call.may_grow || !lacks_places(decision->call.record, &decision->task))
        return false;
    enum pr_kind unreadable = pr_unreadable_for_scale_up(engine->requests);

    if (unreadable != PR_KIND_COUNT)
        await_kind(engine, request, unreadable, PR_WAIT_ANYTHING);
    else if (pr_supply_outage(engine->supply))
        await_groups(engine, request);
    else
        return false;
    return true;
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
        retry_later(engine, request);
        await_change(engine, request, call);
    }
    request->lacks_room = call->no_room && !call->refusal.never;
    request->narrowed = call->narrowed;
    if (request->lacks_room) {
        pr_forecast_note_refusal(engine->requests, request, call->background);
    } else {
        pr_queue_unprotect(engine->queue, &request->queued);
        pr_outlook_set(&request->outlook, PR_NEVER, NULL);
    }
    pr_millis start = pr_outlook_start(request, engine->now.wall);

    pr_outlook_describe(request, start, message);
    say_refused(engine, request, call->reason, message->data,
                call->no_room || call->over_quota ? pr_hash_mix(cause, (uint64_t)start) : 0, start);
}

void pr_refuse(struct pr_engine *engine, struct pr_request *request,
               const struct pr_decision *decision)
{
    const struct pr_call *call = &decision->call;
    const struct pr_record *stored = request->stored.state.record;
    const char *kept_for = call->no_room && decision->kept_for ? decision->kept_for : "";
    struct pr_buffer message = { 0 };

    /* The class's message is truncated, to leave room for the sentences that are appended. */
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
        /* Two refused requests whose tentative bookings block each other would deadlock. */
        if (stored)
            pr_commit_record(engine, request, NULL);
    }
    pr_buffer_free(&message);
}
