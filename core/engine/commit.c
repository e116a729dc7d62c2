#include "engine/commit.h"

#include "base/log.h"
#include "base/metrics.h"
#include "engine/cache_sync.h"
#include "engine/expire.h"
#include "engine/internal.h"
#include "engine/searches.h"
#include "engine/verify.h"
#include "engine/writes.h"
#include "requests/consumption.h"
#include "requests/grace.h"
#include "requests/job.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"
#include "supply/autoscaler.h"

/* A tentative booking may be confirmed for this long after it was sent. */
static const pr_millis CONFIRM_WINDOW = 20 * PR_SECOND;
/* Room held while a class waits is stored for this long, and renewed at half time. */
static const pr_millis PENDING_HOLD = 30 * PR_MINUTE;
static const pr_millis SETTLE_TIMEOUT = 5 * PR_SECOND;
static const pr_millis SETTLE_SPREAD = 2 * PR_SECOND;
static const pr_millis SETTLE_POLL = 50;
static const pr_millis LOST_TENTATIVE_PAUSE = 25;
enum {
    MAX_PAUSE_DOUBLINGS = 6
};

static const struct pr_metric LOST_TENTATIVE_BOOKINGS = {
    "provreq_claims_lost_total",
    "Claims whose room was taken before they could be confirmed.",
    PR_COUNTER,
    { NULL },
};

/* A booking's time starts at its grant; the room of a class that waits is held from now. */
static void stamp(const struct pr_engine *engine, const struct pr_request *request,
                  struct pr_state *state)
{
    if (!state->record)
        return;
    state->record->tentative = 0;
    if (pr_awaits_grant(state->stage))
        state->record->until = engine->now.wall + PENDING_HOLD;
    else if (pr_awaits_grant(request->stored.state.stage))
        state->record->until = engine->now.wall + state->booking_time;
}

/* Keeps the verdict for the second phase, and returns the tentative state to store now. */
static struct pr_state tentative_state_for(struct pr_engine *engine, struct pr_request *request,
                                           struct pr_state verdict)
{
    const struct pr_state *stored = &request->stored.state;
    struct pr_state tentative = pr_state_copy(&verdict);

    pr_state_say(&tentative, stored->stage, stored->reason, stored->message);
    stamp(engine, request, &tentative);
    tentative.record->tentative = pr_engine_random(engine);
    pr_unconfirmed_drop(request);
    request->unconfirmed = pr_alloc(sizeof *request->unconfirmed);
    *request->unconfirmed = (struct pr_unconfirmed_verdict){ verdict, tentative.record->tentative,
                                                             engine->now.steady + CONFIRM_WINDOW };
    return tentative;
}

static void refuse_oversized(struct pr_engine *engine, struct pr_request *request,
                             enum pr_commit_mode mode, const char *why)
{
    bool only_shrinks =
        request->stored.state.stage == PR_STAGE_GRANTED && mode == PR_COMMIT_SETTLED;

    /* The stored record holds all the room that is needed, so the booking goes on with that. */
    if (only_shrinks) {
        if (!request->record_is_full)
            pr_log(PR_WARNING, "%s: its further pods are not stored: %s",
                   pr_request_title(request).text, why);
        request->record_is_full = true;
        return;
    }
    if (request->stored.state.stage == PR_STAGE_GRANTED)
        pr_finish(engine, request, PR_ENDING_LOST, PR_REASON_LOST, why);
    else
        pr_finish(engine, request, PR_ENDING_REFUSED, PR_REASON_UNCHECKED, why);
}

static void send_state(struct pr_engine *engine, struct pr_request *request,
                       struct pr_in_flight_write in_flight)
{
    struct pr_error err;

    if (pr_send(engine, request, in_flight, &err) < 0)
        refuse_oversized(engine, request, in_flight.commit_mode, err.text);
}

void pr_send_again(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_in_flight_write *in_flight = request->in_flight;

    if (in_flight->ticket || !pr_has_come(engine->requests, request, in_flight->again_at))
        return;
    if (pr_write_is_perishable(in_flight) && (engine->now.steady >= in_flight->valid_until ||
                                              (in_flight->commit_mode == PR_COMMIT_DIRECT &&
                                               in_flight->epoch != engine->sole_leader_since))) {
        if (!in_flight->may_have_landed) {
            pr_write_give_up(engine, request, 0);
            return;
        }
        /* Optimistic concurrency: the old write and this one have one resourceVersion, so the
         * server accepts only one of them. */
        in_flight->state = tentative_state_for(engine, request, in_flight->state);
        in_flight->commit_mode = PR_COMMIT_TENTATIVE;
        in_flight->acknowledged = false;
    }
    enum pr_commit_mode mode = in_flight->commit_mode;
    struct pr_error err;

    if (pr_transmit(engine, request, &err) < 0)
        refuse_oversized(engine, request, mode, err.text);
    if (!request->in_flight)
        pr_enqueue(engine->requests, request);
}

static bool takes_room(struct pr_engine *engine, struct pr_request *request,
                       const struct pr_state *state)
{
    const struct pr_record *stored = request->stored.state.record;

    if (!state->record || pr_stage_is_final(state->stage))
        return false;
    /* An order for pods has no places yet, but it takes quota. */
    if (state->record->order_count && pr_is_pod_order(state->record->orders) &&
        !pr_record_has_orders_of(stored, state->record))
        return true;
    /* Close to its end, a hold may have lapsed for others before this write lands. */
    bool held =
        stored && !stored->tentative &&
        (request->stored.state.stage == PR_STAGE_GRANTED ||
         engine->now.steady + PR_TENTATIVE_LAPSE < pr_booking_ends(engine->requests, request));
    /* A consumed place no longer counts as held, even before its consumption is stored. */
    const struct pr_record *had =
        pr_request_kind_of(request)->shares_room ? stored : request->effective;

    return pr_record_takes_more(state->record, held ? had : NULL);
}

void pr_commit(struct pr_engine *engine, struct pr_request *request, struct pr_state *state)
{
    struct pr_in_flight_write in_flight = {
        .state = *state,
        .epoch = engine->sole_leader_since,
        .valid_until = engine->now.steady + CONFIRM_WINDOW,
    };
    bool is_grant = state->stage == PR_STAGE_GRANTED && request->stored.state.stage < state->stage;

    *state = (struct pr_state){ 0 };
    pr_unconfirmed_drop(request);
    stamp(engine, request, &in_flight.state);
    if (takes_room(engine, request, &in_flight.state)) {
        in_flight.state.record->since = engine->now.wall;
        in_flight.commit_mode = engine->sole_leader_since ? PR_COMMIT_DIRECT : PR_COMMIT_TENTATIVE;
    } else if (in_flight.state.record && (is_grant || pr_awaits_grant(in_flight.state.stage))) {
        in_flight.commit_mode = PR_COMMIT_CONFIRMED;
    }
    if (in_flight.commit_mode == PR_COMMIT_TENTATIVE)
        in_flight.state = tentative_state_for(engine, request, in_flight.state);
    send_state(engine, request, in_flight);
}

void pr_commit_record(struct pr_engine *engine, struct pr_request *request,
                      const struct pr_record *record)
{
    struct pr_state state = pr_state_copy(&request->stored.state);

    pr_record_destroy(state.record);
    state.record = pr_record_copy(record);
    pr_commit(engine, request, &state);
}

/* Whether the stored record has the same orders, and the same places once its upcoming nodes are
 * resolved. Another shard may have no provider to resolve them with. */
static bool differs_only_in_names(const struct pr_engine *engine, const struct pr_record *stored,
                                  const struct pr_record *record)
{
    if (!engine->sole_leader_since || !stored || !record || !pr_record_same_orders(stored, record))
        return false;
    struct pr_record *resolved = pr_record_copy(stored);

    (void)pr_record_follow_supply(engine->requests, resolved);
    bool same = pr_record_same_booking(resolved, record);

    pr_record_destroy(resolved);
    return same;
}

/* Whether all but the message and the names of arrived nodes is stored, and needs no renewal. */
static bool is_stored_in_substance(const struct pr_engine *engine, struct pr_request *request,
                                   const struct pr_state *state)
{
    const struct pr_state *stored = &request->stored.state;

    return stored->stage == state->stage && pr_same_text(stored->reason, state->reason) &&
           (stored->details == state->details || json_equal(stored->details, state->details)) &&
           (pr_record_same_booking(stored->record, state->record) ||
            differs_only_in_names(engine, stored->record, state->record)) &&
           (!stored->record ||
            (!stored->record->tentative &&
             engine->now.steady + PENDING_HOLD / 2 < pr_booking_ends(engine->requests, request)));
}

void pr_commit_pending(struct pr_engine *engine, struct pr_request *request, struct pr_state *state)
{
    const struct pr_state *stored = &request->stored.state;
    bool alike = is_stored_in_substance(engine, request, state);
    bool same = alike && pr_same_text(stored->message, state->message) &&
                pr_record_same_booking(stored->record, state->record);
    bool writes = !alike || (!same && pr_queue_may_reword(engine->queue, &request->queued));

    pr_queue_note_wording(engine->queue, &request->queued, alike && writes);
    if (writes)
        pr_commit(engine, request, state);
    else
        pr_state_clear(state);
}

/* Tentative bookings win in watch order: the later one's writer sees the earlier before it
 * confirms. */
static bool is_later_tentative(const struct pr_request *other, const struct pr_request *request)
{
    if (other->booking.standing != PR_STANDING_TENTATIVE ||
        other->stored.state.stage == PR_STAGE_GRANTED)
        return false;
    if (!other->effective)
        return !other->in_flight || !other->in_flight->direct;
    return other->booking.kind == request->booking.kind && other->effective->tentative &&
           other->tentative_order > request->tentative_order;
}

static void lose_tentative_booking(struct pr_engine *engine, struct pr_request *request)
{
    unsigned doublings = PR_MIN(request->lost_tentatives, (unsigned)MAX_PAUSE_DOUBLINGS);

    pr_metric_add(&LOST_TENTATIVE_BOOKINGS, NULL, 1);
    /* Tentative bookings of unknown order both back off, for a random time. */
    if (request->lost_tentatives++)
        request->hold_off_until =
            engine->now.steady +
            (pr_millis)(pr_engine_random(engine) % (uint64_t)(LOST_TENTATIVE_PAUSE << doublings));
}

/* A booking that has moved in part may still have places that are in their grace period. */
static bool tentative_holds(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_record *record = pr_record_copy(request->effective);
    struct pr_record *aside = pr_grace_set_aside(engine->requests, request->grace, record);
    bool holds = pr_room_holds(engine, request, record, is_later_tentative);

    pr_grace_put_back(engine->requests, aside, record);
    pr_record_destroy(record);
    return holds;
}

bool pr_confirm(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_unconfirmed_verdict *unconfirmed = request->unconfirmed;
    bool in_time = !pr_has_come(engine->requests, request, unconfirmed->valid_until) &&
                   request->effective && request->effective->tentative == unconfirmed->token;

    /* The watch that brought the tentative booking back orders it among its own kind only. */
    if (in_time && !engine->sole_leader_since &&
        !pr_request_caches_are_fresh(engine, request->booking.kind, request->tentative_order))
        return true;
    struct pr_background *background = pr_searches_begin(engine, request);
    bool holds = in_time && tentative_holds(engine, request);

    if (pr_searches_end(background))
        return true;
    if (holds) {
        struct pr_in_flight_write in_flight = { .state = unconfirmed->state,
                                                .commit_mode = PR_COMMIT_CONFIRMED,
                                                .valid_until = unconfirmed->valid_until };

        unconfirmed->state = (struct pr_state){ 0 };
        pr_unconfirmed_drop(request);
        request->lost_tentatives = 0;
        stamp(engine, request, &in_flight.state);
        send_state(engine, request, in_flight);
        return true;
    }
    if (in_time)
        lose_tentative_booking(engine, request);
    pr_unconfirmed_drop(request);
    pr_mark_undecided(request);
    pr_mark_for_recheck(request);
    return false;
}

static bool may_free_room_soon(struct pr_booking *booking)
{
    const struct pr_request *request = pr_request_of(booking);

    return booking->standing == PR_STANDING_TENTATIVE || request->has_strays ||
           (request->in_flight && request->effective && !request->effective->tentative);
}

bool pr_waits_to_settle(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_booking *other = pr_ledger_first(engine->ledger);

    while (other && (other == &request->booking || !may_free_room_soon(other)))
        other = other->next;
    /* Jitter: of two requests that wait for each other, one times out first and frees room. */
    if (!request->unsettled_since)
        request->unsettled_since =
            engine->now.steady - (pr_millis)(pr_engine_random(engine) % (uint64_t)SETTLE_SPREAD);
    if (!other || engine->now.steady >= request->unsettled_since + SETTLE_TIMEOUT)
        return false;
    for (; other; other = other->next)
        pr_consumption_hurry(engine->requests, pr_request_of(other));
    request->hold_off_until = engine->now.steady + SETTLE_POLL;
    pr_mark_undecided(request);
    pr_mark_for_recheck(request);
    pr_reconcile_by(engine->requests, request, request->hold_off_until);
    return true;
}
