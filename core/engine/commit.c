/* Claim, then confirm: how instances avoid booking the same room. docs/shards.md has the argument.
 */
#include <stdlib.h>

#include "base/metrics.h"
#include "engine/consumers.h"
#include "engine/grace.h"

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

struct lifted {
    struct pr_booking **bookings;
    size_t count;
};

static void lift(struct pr_engine *engine, struct lifted *lifted, struct pr_booking *booking)
{
    for (size_t i = 0; i < lifted->count; i++)
        if (lifted->bookings[i] == booking)
            return;
    pr_ledger_lift(engine->ledger, booking);
    PR_APPEND(lifted->bookings, lifted->count) = booking;
}

/* Fails if a place is on no node that could be used. */
static bool find_assignments(const struct pr_engine *engine, const struct pr_record *record,
                             struct pr_placement *placement, struct pr_bitmap *candidates)
{
    pr_bitmap_copy(candidates, pr_cluster_ready_nodes(engine->cluster));
    for (uint32_t set = 0; set < record->set_count; set++) {
        for (size_t i = 0; i < record->sets[set].place_count; i++) {
            const struct pr_place *place = &record->sets[set].places[i];
            pr_node_id node = pr_cluster_find_node(engine->cluster,
                                                   pr_supply_resolve(engine->supply, place->node));

            if (pr_bitmap_has(pr_cluster_planned_nodes(engine->cluster), node))
                pr_bitmap_set(candidates, node);
            if (!pr_bitmap_has(candidates, node))
                return false;
            PR_APPEND(placement->assignments, placement->assignment_count) =
                (struct pr_assignment){ set, node, place->count };
        }
    }
    return true;
}

bool pr_room_holds(struct pr_engine *engine, struct pr_request *request,
                   const struct pr_record *record, pr_yields *yields)
{
    struct pr_placement placement = { 0 };
    struct lifted lifted = { 0 };
    struct pr_task task;

    pr_task_for_places(engine, request, record, &task);
    bool found = find_assignments(engine, record, &placement, &task.candidates);
    lift(engine, &lifted, &request->booking);
    bool holds = found && pr_fit_verify(engine->cluster, &task.job, placement.assignments,
                                        placement.assignment_count);

    if (found && !holds) {
        for (size_t i = 0; i < placement.assignment_count; i++) {
            size_t count = 0;
            struct pr_booking *const *others =
                pr_ledger_on_node(engine->ledger, placement.assignments[i].node, &count);

            for (size_t k = 0; k < count; k++)
                if (yields(pr_request_of(others[k]), request))
                    lift(engine, &lifted, others[k]);
        }
        holds = lifted.count > 1 && pr_fit_verify(engine->cluster, &task.job, placement.assignments,
                                                  placement.assignment_count);
    }
    for (size_t i = 0; i < lifted.count; i++)
        pr_ledger_restore(engine->ledger, lifted.bookings[i]);
    free(lifted.bookings);
    free(placement.assignments);
    pr_task_clear(&task);
    return holds;
}

bool pr_room_holds_on(struct pr_engine *engine, struct pr_request *request, pr_node_id node)
{
    const struct pr_record *record = request->effective;
    struct pr_assignment assignments[PR_MAX_POD_SETS];
    size_t count = 0;
    struct pr_task task;

    for (uint32_t set = 0; record && !request->in_flight && set < record->set_count; set++) {
        int64_t places = pr_record_places_on(record, set, pr_node_name(engine->cluster, node));

        if (places)
            assignments[count++] = (struct pr_assignment){ set, node, places };
    }
    if (!count || !request->pod_infos)
        return false;
    pr_task_for_places(engine, request, record, &task);
    for (size_t i = 0; i < count; i++)
        pr_cluster_hold(engine->cluster, node, record->sets[assignments[i].set].footprint,
                        -assignments[i].count);
    bool holds = pr_fit_verify(engine->cluster, &task.job, assignments, count);
    for (size_t i = 0; i < count; i++)
        pr_cluster_hold(engine->cluster, node, record->sets[assignments[i].set].footprint,
                        assignments[i].count);
    pr_task_clear(&task);
    return holds;
}

void pr_unconfirmed_drop(struct pr_request *request)
{
    if (request->unconfirmed)
        pr_state_clear(&request->unconfirmed->state);
    free(request->unconfirmed);
    request->unconfirmed = NULL;
}

/* A booking's time starts at its grant; the room of a class that waits is held from now. */
static void stamp(const struct pr_engine *engine, const struct pr_request *request,
                  struct pr_state *state)
{
    if (!state->record)
        return;
    state->record->tentative = 0;
    if (state->stage < PR_STAGE_GRANTED)
        state->record->until = engine->now.wall + PR_PENDING_HOLD;
    else if (request->stored.state.stage < PR_STAGE_GRANTED)
        state->record->until = engine->now.wall + state->booking_time;
}

/* Keeps the verdict back, and gives what is stored in its stead. */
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
    *request->unconfirmed =
        (struct pr_unconfirmed_verdict){ verdict, tentative.record->tentative,
                                         engine->now.steady + PR_CONFIRM_WINDOW };
    return tentative;
}

void pr_send_tentative_instead(struct pr_engine *engine, struct pr_request *request)
{
    request->in_flight->state = tentative_state_for(engine, request, request->in_flight->state);
    request->in_flight->commit_mode = PR_COMMIT_TENTATIVE;
}

static bool takes_room(struct pr_engine *engine, struct pr_request *request,
                       const struct pr_state *state)
{
    const struct pr_record *stored = request->stored.state.record;

    if (!state->record || pr_stage_is_final(state->stage))
        return false;
    /* Close to its end, a hold may have lapsed for others before this write lands. */
    bool held = stored && !stored->tentative &&
                (request->stored.state.stage == PR_STAGE_GRANTED ||
                 engine->now.steady + PR_TENTATIVE_LAPSE < pr_booking_ends(engine, request));
    /* A place that a pod stands on is no longer the booking's to use again, stored or not. */
    const struct pr_record *had =
        pr_request_kind_of(request)->shares_room ? stored : request->effective;

    return pr_record_takes_more(state->record, held ? had : NULL);
}

void pr_commit(struct pr_engine *engine, struct pr_request *request, struct pr_state *state)
{
    struct pr_in_flight_write in_flight = {
        .state = *state,
        .epoch = engine->sole_leader_since,
        .valid_until = engine->now.steady + PR_CONFIRM_WINDOW,
    };
    bool is_grant = state->stage == PR_STAGE_GRANTED && request->stored.state.stage < state->stage;

    *state = (struct pr_state){ 0 };
    pr_unconfirmed_drop(request);
    stamp(engine, request, &in_flight.state);
    if (takes_room(engine, request, &in_flight.state)) {
        in_flight.state.record->since = engine->now.wall;
        in_flight.commit_mode = engine->sole_leader_since ? PR_COMMIT_DIRECT : PR_COMMIT_TENTATIVE;
    } else if (in_flight.state.record && (is_grant || in_flight.state.stage < PR_STAGE_GRANTED)) {
        in_flight.commit_mode = PR_COMMIT_CONFIRMED;
    }
    if (in_flight.commit_mode == PR_COMMIT_TENTATIVE)
        in_flight.state = tentative_state_for(engine, request, in_flight.state);
    pr_send(engine, request, in_flight);
}

/* Its writer will see this request's claim before it confirms its own. */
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
    /* Two that cannot tell which was first both give way; chance parts them. */
    if (request->lost_tentatives++)
        request->hold_off_until =
            engine->now.steady +
            (pr_millis)(pr_engine_random(engine) % (uint64_t)(LOST_TENTATIVE_PAUSE << doublings));
}

/* A booking that has moved in part may still have places that are in their grace period. */
static bool tentative_holds(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_record *record = pr_record_copy(request->effective);
    struct pr_record *aside = pr_grace_set_aside(engine, request->grace, record);
    bool holds = pr_room_holds(engine, request, record, is_later_tentative);

    pr_grace_put_back(engine, aside, record);
    pr_record_destroy(record);
    return holds;
}

bool pr_confirm(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_unconfirmed_verdict *unconfirmed = request->unconfirmed;
    bool in_time = !pr_has_come(engine, request, unconfirmed->valid_until) && request->effective &&
                   request->effective->tentative == unconfirmed->token;

    /* The watch that brought the tentative booking back orders it among its own kind only. */
    if (in_time && !engine->sole_leader_since &&
        !pr_request_caches_are_fresh(engine, request->booking.kind, request->tentative_order))
        return true;
    if (in_time && tentative_holds(engine, request)) {
        struct pr_in_flight_write in_flight = { .state = unconfirmed->state,
                                                .commit_mode = PR_COMMIT_CONFIRMED,
                                                .valid_until = unconfirmed->valid_until };

        unconfirmed->state = (struct pr_state){ 0 };
        pr_unconfirmed_drop(request);
        request->lost_tentatives = 0;
        stamp(engine, request, &in_flight.state);
        pr_send(engine, request, in_flight);
        return true;
    }
    if (in_time)
        lose_tentative_booking(engine, request);
    pr_unconfirmed_drop(request);
    request->undecided = request->needs_recheck = true;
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
    /* Of two that wait for each other, one must give up first and so leave room for the other. */
    if (!request->unsettled_since)
        request->unsettled_since =
            engine->now.steady - (pr_millis)(pr_engine_random(engine) % (uint64_t)SETTLE_SPREAD);
    if (!other || engine->now.steady >= request->unsettled_since + SETTLE_TIMEOUT)
        return false;
    for (; other; other = other->next)
        pr_consumption_hurry(engine, pr_request_of(other));
    request->hold_off_until = engine->now.steady + SETTLE_POLL;
    request->undecided = request->needs_recheck = true;
    pr_reconcile_by(engine, request, request->hold_off_until);
    return true;
}
