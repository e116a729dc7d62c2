#include "engine/expire.h"

#include <stdlib.h>

#include "engine/event_handlers.h"
#include "engine/internal.h"
#include "engine/route.h"
#include "engine/writes.h"
#include "requests/consumption.h"
#include "requests/grace.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

/* Marks an ended request whose class has more to undo, so that a restart goes on with that. */
#define EXPIRING_DETAIL "provreq.expiring"

static const pr_millis EXPIRE_RETRY = PR_MINUTE;

static enum pr_ending ending_of(const struct pr_state *state)
{
    if (state->stage == PR_STAGE_FAILED)
        return pr_same_text(state->reason, PR_REASON_EXPIRED) ? PR_ENDING_DEADLINE
                                                              : PR_ENDING_REFUSED;
    if (pr_same_text(state->reason, PR_REASON_CONSUMED))
        return PR_ENDING_CONSUMED;
    return pr_same_text(state->reason, PR_REASON_LOST) ? PR_ENDING_LOST : PR_ENDING_TIME;
}

bool pr_expire(struct pr_engine *engine, struct pr_request *request, enum pr_ending ending)
{
    struct pr_task task;

    pr_task_for_request(engine->requests, request, NULL, &task);
    struct pr_call call = pr_call_for(engine, request, &task);
    call.record = pr_record_copy(request->stored.state.record);
    /* The stored record lags, since bound pods are written in batches. */
    if (call.request.granted && call.record)
        (void)pr_consume_places(engine->requests, request, call.record, true);
    bool done = pr_call_expire(&call, ending);

    if (call.request.granted && request->expiry == PR_EXPIRY_NONE) {
        free(request->end_message);
        request->end_message = call.message;
        call.message = NULL;
        request->keeps_nodes = call.keeps_nodes;
        if (request->keeps_nodes)
            pr_ledger_sync_update(engine->requests, request, PR_UNVERIFIED);
    }
    request->ending = ending;
    request->expiry = done ? PR_EXPIRY_DONE : PR_EXPIRY_OWED;
    request->pending = false;
    if (!done) {
        pr_millis pause = call.again_at ? call.again_at - engine->now.wall : EXPIRE_RETRY;

        pr_mark_decided(request);
        request->retry_at = engine->now.steady + PR_MAX(pause, 1);
        pr_reconcile_by(engine->requests, request, request->retry_at);
        pr_queue_wait(engine->queue, &request->queued, PR_WAIT_ANYTHING, NULL);
    }
    pr_call_end(&call);
    pr_task_clear(&task);
    return done;
}

bool pr_settle_expiry(struct pr_engine *engine, struct pr_request *request)
{
    if (request->expiry != PR_EXPIRY_OWED)
        return true;
    if (!request->undecided && !pr_has_come(engine->requests, request, request->retry_at))
        return false;
    if (!pr_expire(engine, request, request->ending))
        return false;
    pr_mark_undecided(request);
    return true;
}

/* A restart forgets `pending`, so what is stored counts as well. */
static bool class_has_begun(const struct pr_request *request)
{
    const struct pr_state *stored = &request->stored.state;

    if (pr_stage_is_final(stored->stage))
        return false;
    return request->pending || stored->stage == PR_STAGE_GRANTED || stored->record ||
           stored->details;
}

void pr_finish(struct pr_engine *engine, struct pr_request *request, enum pr_ending ending,
               const char *reason, const char *message)
{
    struct pr_state state = pr_state_copy(&request->stored.state);
    bool granted = state.stage == PR_STAGE_GRANTED;

    pr_queue_stop_waiting(engine->queue, &request->queued);
    pr_grace_end(request);
    /* At least once: `expire` runs before the end is stored, so a crash repeats it. */
    if (request->expiry == PR_EXPIRY_NONE && class_has_begun(request))
        (void)pr_expire(engine, request, ending);
    char *both = request->end_message ? pr_format("%s %s", message, request->end_message) : NULL;
    pr_state_say(&state, granted ? PR_STAGE_ENDED : PR_STAGE_FAILED, reason, both ? both : message);
    free(both);
    if (granted && state.record && !pr_request_kind_of(request)->names_node) {
        (void)pr_consume_places(engine->requests, request, state.record, true);
        pr_record_clear_places(state.record);
        pr_record_clear_consumers(state.record);
    } else {
        pr_record_destroy(state.record);
        state.record = NULL;
    }
    if (request->expiry == PR_EXPIRY_OWED)
        pr_state_set_flag(&state, EXPIRING_DETAIL);
    if (request->keeps_nodes && state.record && state.record->order_count)
        pr_state_set_flag(&state, PR_KEEP_NODES_DETAIL);
    if (state.record)
        state.record->tentative = 0;
    pr_unconfirmed_drop(request);
    (void)pr_send(engine, request, (struct pr_in_flight_write){ .state = state }, NULL);
}

void pr_finalize(struct pr_engine *engine, struct pr_request *request)
{
    if (request->class && engine->leading) {
        if (request->expiry == PR_EXPIRY_NONE && class_has_begun(request) &&
            !pr_expire(engine, request, PR_ENDING_DELETED))
            return;
        if (!pr_settle_expiry(engine, request))
            return;
    }
    pr_request_destroy(engine, request);
}

void pr_gc(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_reading *stored = &request->stored;
    const struct pr_request_kind *kind = pr_request_kind_of(request);
    pr_millis keep = kind->keep_time(&engine->settings);

    if (request->expiry == PR_EXPIRY_NONE &&
        json_object_get(stored->state.details, EXPIRING_DETAIL))
        (void)pr_expire(engine, request, ending_of(&stored->state));
    if (kind->annotate)
        kind->annotate(engine->requests, request);
    if (!pr_settle_expiry(engine, request))
        return;
    pr_queue_stop_waiting(engine->queue, &request->queued);
    pr_request_drop_pod_infos(request);
    if (!stored->kept &&
        pr_has_come(engine->requests, request,
                    pr_due_at(engine->requests, &request->due, stored->settled + keep)))
        (void)pr_send(engine, request, (struct pr_in_flight_write){ .deletes = true }, NULL);
}

bool pr_expire_at_deadline(struct pr_engine *engine, struct pr_request *request)
{
    if (!pr_has_come(engine->requests, request,
                     pr_due_at(engine->requests, &request->due, request->spec.deadline)))
        return false;
    char *message =
        pr_format("No room was found by %s.", pr_time_text(request->spec.deadline).text);

    pr_finish(engine, request, PR_ENDING_DEADLINE, PR_REASON_EXPIRED, message);
    free(message);
    return true;
}
