#include "engine/event_handlers.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "engine/cache_sync.h"
#include "engine/internal.h"
#include "engine/writes.h"
#include "requests/consumers.h"
#include "requests/grace.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

/* How long another instance's tentative booking for an own request is left to be confirmed. */
static const pr_millis RIVAL_TIMEOUT = 2 * PR_SECOND;

static const struct pr_metric VERDICTS = {
    "provreq_verdicts_total",
    "Steps in the lives of this instance's requests, by class, outcome and reason.",
    PR_COUNTER,
    { "class", "outcome", "reason" },
};
static const struct pr_metric UNREADABLE = {
    "provreq_unreadable_records_total",
    "Stored booking records that were corrupt, or of a newer format.",
    PR_COUNTER,
    { "cause" },
};

struct pr_request *pr_request_add(struct pr_engine *engine, enum pr_kind kind, const json_t *object)
{
    struct pr_request *request = pr_alloc(sizeof *request);
    struct pr_booking *booking = &request->booking;
    const json_t *metadata = json_object_get(object, "metadata");

    booking->kind = kind;
    booking->uid = pr_intern(pr_json_text(metadata, "uid"));
    booking->name = pr_intern(pr_json_text(metadata, "name"));
    booking->namespace_name = pr_intern(
        pr_kind_info(kind)->namespaced ? pr_json_text_or(metadata, "namespace", "default") : "");
    request->first_version = pr_version_number(pr_json_text(metadata, "resourceVersion"));
    request->created =
        pr_time_parse_or(pr_json_text(metadata, "creationTimestamp"), engine->now.wall);
    request->fit = -1;
    pr_mark_undecided(request);
    pr_queue_admit(engine->queue, &request->queued, request, request->created);
    HASH_ADD_KEYPTR(hh, engine->requests->by_uid, booking->uid, strlen(booking->uid), request);
    pr_consumer_set_join(engine->requests, request);
    return request;
}

bool pr_request_take_spec(struct pr_engine *engine, struct pr_request *request,
                          const json_t *object)
{
    if (!pr_request_keep_object(request, object))
        return false;
    pr_requeue(engine->requests, request);
    pr_request_drop_pod_infos(request);
    pr_spec_clear(&request->spec);
    pr_request_kind_of(request)->read_spec(object, request->created, &request->spec);
    return true;
}

static uint64_t tentative_of(const struct pr_state *state)
{
    return state->record ? state->record->tentative : 0;
}

static void announce(struct pr_engine *engine, const struct pr_request *request)
{
    const struct pr_state *state = &request->stored.state;
    struct pr_transition transition = {
        .kind = request->booking.kind,
        .namespace_name = request->booking.namespace_name,
        .name = request->booking.name,
        .uid = request->booking.uid,
        .stage = state->stage,
        .warning = state->stage == PR_STAGE_FAILED || pr_same_text(state->reason, PR_REASON_LOST),
    };

    pr_request_kind_of(request)->describe(state, &transition);
    pr_log(PR_INFO, "%s: %s, %s: %s", pr_request_title(request).text, pr_stage_name(state->stage),
           transition.reason, transition.message);
    pr_metric_add(&VERDICTS,
                  PR_LABELS(pr_class_settings(request->class)->prefix, pr_stage_name(state->stage),
                            transition.reason),
                  1);
    engine->io.transition(engine->io.context, &transition);
}

/* A new version ends the write under way: it has landed, or never will. */
static void end_in_flight(struct pr_engine *engine, struct pr_request *request,
                          const struct pr_state *before)
{
    const struct pr_state *sent = &request->in_flight->state, *stored = &request->stored.state;
    bool landed =
        sent->stage == stored->stage && tentative_of(sent) == tentative_of(stored) &&
        (sent->stage != PR_STAGE_WAITING || (pr_same_text(sent->message, stored->message) &&
                                             pr_record_same_booking(sent->record, stored->record)));

    /* A verdict that was sent again as tentative may have landed after all. */
    bool first_landed =
        request->unconfirmed && pr_state_says_the_same(&request->unconfirmed->state, stored);

    if (!landed)
        pr_recheck(engine->requests, request);
    if ((landed || first_landed) && request->class && !pr_state_says_the_same(before, stored))
        announce(engine, request);
    pr_in_flight_drop(engine, request);
}

static void note_tentative(struct pr_engine *engine, struct pr_request *request, uint64_t before)
{
    uint64_t tentative = tentative_of(&request->stored.state);

    if (request->unconfirmed && request->unconfirmed->token != tentative)
        pr_unconfirmed_drop(request);
    if (tentative == before)
        return;
    request->tentative_order = tentative ? ++engine->sequence : 0;
    request->tentative_seen = engine->now.steady;
    if (tentative && !request->unconfirmed && engine->leading &&
        !engine->caches[request->booking.kind].listing)
        request->hold_off_until = engine->now.steady + RIVAL_TIMEOUT;
}

static void report_unreadable(const struct pr_request *request, const struct pr_error *why)
{
    bool newer = request->stored.record_result == PR_RECORD_NEWER;

    pr_metric_add(&UNREADABLE, PR_LABELS(newer ? "newer" : "corrupt"), 1);
    pr_log(PR_WARNING, "%s: cannot read its booking record (%s); %s",
           pr_request_title(request).text, why->text,
           request->local ? "counting the places it names" : "counting its pods afresh");
}

static void choose_stand_in(const struct pr_engine *engine, struct pr_request *request,
                            enum pr_stage before)
{
    struct pr_state *stored = &request->stored.state;
    bool is_newer = request->stored.record_result == PR_RECORD_NEWER;
    bool succeeded = pr_request_kind_of(request)->shares_room && stored->stage == PR_STAGE_ENDED;
    struct pr_record *record = stored->record;

    /* Such a record is counted, but never written back. For the second, see ledger_sync.c. */
    if (is_newer || succeeded)
        stored->record = NULL;
    if (succeeded &&
        (before == PR_STAGE_ENDED || pr_pods_are_newer(engine, request->stored.settled))) {
        pr_record_destroy(record);
        record = NULL;
    }
    if (!record && stored->stage == before)
        return;
    pr_record_destroy(request->local);
    request->local = stored->record ? NULL : record;
}

void pr_request_take_status(struct pr_engine *engine, struct pr_request *request,
                            const json_t *object)
{
    struct pr_reading before = request->stored;
    struct pr_error why = { "" };

    request->stored = (struct pr_reading){ .settled = request->created };
    pr_request_kind_of(request)->read_status(object, &request->stored, &why);
    const struct pr_state *stored = &request->stored.state;

    pr_await_pods(engine, request);
    if (request->in_flight) {
        end_in_flight(engine, request, &before.state);
    } else if (!pr_state_says_the_same(&before.state, stored) ||
               !pr_record_same_booking(before.state.record, stored->record)) {
        pr_recheck(engine->requests, request);
    }
    note_tentative(engine, request, tentative_of(&before.state));
    choose_stand_in(engine, request, before.state.stage);
    if (pr_record_is_unreadable(&request->stored) && !pr_stage_is_final(stored->stage) &&
        request->stored.record_result != before.record_result)
        report_unreadable(request, &why);
    /* What the class was told of an earlier attempt says nothing of another instance's grant. */
    if (stored->stage == PR_STAGE_GRANTED && pr_awaits_grant(before.state.stage))
        request->expiry = PR_EXPIRY_NONE;
    if (!pr_awaits_grant(stored->stage))
        pr_queue_unprotect(engine->queue, &request->queued);
    pr_state_clear(&before.state);
    pr_consumer_set_follow_workload(engine->requests, request, object);
    pr_ledger_sync_update(engine->requests, request, PR_UNVERIFIED);
}

void pr_request_remove(struct pr_engine *engine, struct pr_request *request)
{
    if (!request || request->deleted)
        return;
    /* As with a finalizer, the request stays, holding nothing, until its class has undone what it
     * did. */
    request->deleted = true;
    pr_in_flight_drop(engine, request);
    pr_unconfirmed_drop(request);
    pr_queue_stop_waiting(engine->queue, &request->queued);
    pr_queue_unprotect(engine->queue, &request->queued);
    pr_ledger_sync_update(engine->requests, request, PR_UNVERIFIED);
    pr_enqueue(engine->requests, request);
}

void pr_request_destroy(struct pr_engine *engine, struct pr_request *request)
{
    pr_request_remove(engine, request);
    pr_ledger_sync_update(engine->requests, request, PR_UNVERIFIED);
    pr_consumer_set_leave(engine->requests, request);
    pr_grace_end(request);
    pr_queue_forget(engine->queue, &request->queued);
    HASH_DELETE(hh, engine->requests->by_uid, request);
    pr_request_drop_object(request);
    pr_request_drop_pod_infos(request);
    pr_spec_clear(&request->spec);
    pr_state_clear(&request->stored.state);
    pr_record_destroy(request->local);
    pr_unintern(request->booking.uid);
    pr_unintern(request->booking.name);
    pr_unintern(request->booking.namespace_name);
    free(request->version);
    free(request->text);
    free(request->end_message);
    free(request->outlook.blocker);
    free(request);
}
