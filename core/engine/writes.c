#include "engine/writes.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "engine/internal.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

static const pr_millis FIRST_PAUSE = 100;
static const pr_millis LONGEST_PAUSE = 5 * PR_SECOND;
static const pr_millis ECHO_TIMEOUT = 30 * PR_SECOND;
static const pr_millis REJECTED_PAUSE = PR_MINUTE;
enum {
    MAX_DOUBLINGS = 6
};

static void release_ticket(struct pr_engine *engine, struct pr_request *request)
{
    for (size_t i = 0; request->in_flight->ticket && i < engine->write_count; i++) {
        if (engine->writing[i] == request) {
            engine->writing[i] = engine->writing[--engine->write_count];
            request->in_flight->ticket = 0;
        }
    }
}

void pr_in_flight_drop(struct pr_engine *engine, struct pr_request *request)
{
    if (!request->in_flight)
        return;
    release_ticket(engine, request);
    engine->direct_writes -= request->in_flight->direct;
    pr_state_clear(&request->in_flight->state);
    free(request->in_flight);
    request->in_flight = NULL;
    pr_ledger_sync_touch(engine->requests, request);
}

void pr_write_give_up(struct pr_engine *engine, struct pr_request *request, pr_millis pause)
{
    pr_in_flight_drop(engine, request);
    pr_unconfirmed_drop(request);
    request->hold_off_until = engine->now.steady + pause;
    pr_recheck(engine->requests, request);
}

static void take_answer(struct pr_engine *engine, struct pr_request *request,
                        enum pr_write_result result, const char *message)
{
    struct pr_in_flight_write *in_flight = request->in_flight;
    pr_millis pause = ECHO_TIMEOUT;

    /* A write that is accepted twice at one version has changed nothing. */
    if (result == PR_WRITE_DONE && in_flight->acknowledged) {
        pr_log(PR_WARNING, "%s: the API server drops what is written to it; check its CRD",
               pr_request_title(request).text);
        pr_write_give_up(engine, request, REJECTED_PAUSE);
        return;
    }
    if (result == PR_WRITE_REJECTED) {
        pr_log(PR_ERROR, "%s: the API server rejects its status: %s",
               pr_request_title(request).text, message);
        pause = REJECTED_PAUSE;
        if (!in_flight->may_have_landed) {
            pr_write_give_up(engine, request, pause);
            return;
        }
    } else if (result == PR_WRITE_UNSENT || result == PR_WRITE_UNSURE) {
        pause = FIRST_PAUSE << PR_MIN(in_flight->failures, (unsigned)MAX_DOUBLINGS);
        pause = PR_MIN(pause, LONGEST_PAUSE);
        in_flight->failures++;
    }
    in_flight->acknowledged |= result == PR_WRITE_DONE;
    in_flight->may_have_landed |= result == PR_WRITE_DONE || result == PR_WRITE_UNSURE;
    in_flight->again_at = engine->now.steady + pause;
    pr_reconcile_by(engine->requests, request, in_flight->again_at);
}

static void on_written(struct pr_engine *engine, uint64_t ticket,
                       const struct pr_write_reply *reply)
{
    /* The watch may have been quicker than the answer, and then nobody waits for it. */
    for (size_t i = 0; i < engine->write_count; i++) {
        struct pr_request *request = engine->writing[i];

        if (request->in_flight->ticket == ticket) {
            release_ticket(engine, request);
            take_answer(engine, request, reply->result, reply->message);
            return;
        }
    }
}

/* Takes over `status`, which is NULL for a deletion. */
static json_t *body_of(const struct pr_request *request, json_t *status)
{
    const struct pr_booking *booking = &request->booking;
    json_t *identity = json_pack("{s:o, s:o}", "uid", pr_json_string(booking->uid),
                                 "resourceVersion", pr_json_string(request->version));

    if (!status)
        return json_pack("{s:o}", "preconditions", identity);
    pr_json_set_text(identity, "name", booking->name);
    if (*booking->namespace_name)
        pr_json_set_text(identity, "namespace", booking->namespace_name);
    return json_pack("{s:o, s:o}", "metadata", identity, "status", status);
}

bool pr_write_is_perishable(const struct pr_in_flight_write *in_flight)
{
    return in_flight->commit_mode == PR_COMMIT_CONFIRMED ||
           in_flight->commit_mode == PR_COMMIT_DIRECT;
}

static void dispatch(struct pr_engine *engine, struct pr_request *request, json_t *status)
{
    struct pr_in_flight_write *in_flight = request->in_flight;
    struct pr_write write = {
        .done = on_written,
        .ticket = ++engine->sequence,
        .verb = status ? PR_WRITE_STATUS : PR_WRITE_DELETE,
        .kind = request->booking.kind,
        .namespace_name = request->booking.namespace_name,
        .name = request->booking.name,
        .body = body_of(request, status),
        .not_after = PR_MIN(engine->lead_until,
                            pr_write_is_perishable(in_flight) ? in_flight->valid_until : PR_NEVER),
        .background = !status,
    };

    in_flight->ticket = write.ticket;
    engine->writing[engine->write_count++] = request;
    engine->io.write(engine->io.context, &write);
    json_decref(write.body);
}

int pr_transmit(struct pr_engine *engine, struct pr_request *request, struct pr_error *err)
{
    if (request->in_flight->deletes) {
        dispatch(engine, request, NULL);
        return 0;
    }
    struct pr_state *state = &request->in_flight->state;
    json_t *status = pr_request_kind_of(request)->status(request, state, engine->now.wall, err);

    /* An end holds no room, and must be stored whatever becomes of its record. */
    if (!status && pr_stage_is_final(state->stage)) {
        pr_record_destroy(state->record);
        state->record = NULL;
        status = pr_request_kind_of(request)->status(request, state, engine->now.wall, err);
    }
    if (!status) {
        pr_in_flight_drop(engine, request);
        pr_unconfirmed_drop(request);
        return -1;
    }
    /* The server would keep the version, and no watch event would ever come. */
    if (json_is_null(status))
        pr_in_flight_drop(engine, request);
    else
        dispatch(engine, request, status);
    return 0;
}

int pr_send(struct pr_engine *engine, struct pr_request *request,
            struct pr_in_flight_write in_flight, struct pr_error *err)
{
    in_flight.began = engine->now.steady;
    in_flight.direct = in_flight.commit_mode == PR_COMMIT_DIRECT;
    engine->direct_writes += in_flight.direct;
    request->in_flight = pr_copy_array(&in_flight, 1, sizeof in_flight);
    int rc = pr_transmit(engine, request, err);

    pr_ledger_sync_update(engine->requests, request, PR_VERIFIED);
    return rc;
}

void pr_withdraw_unsent(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_in_flight_write *in_flight = request->in_flight;

    if (in_flight && !in_flight->ticket &&
        (!in_flight->may_have_landed ||
         pr_has_come(engine->requests, request, in_flight->again_at + PR_TENTATIVE_LAPSE)))
        pr_write_give_up(engine, request, 0);
}

void pr_engine_written(struct pr_engine *engine, pr_write_done *done, uint64_t ticket,
                       const struct pr_write_reply *reply)
{
    pr_engine_read_clock(engine);
    if (done)
        done(engine, ticket, reply);
}
