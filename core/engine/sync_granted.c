#include "engine/sync_granted.h"

#include <stdlib.h>
#include <string.h>

#include "engine/commit.h"
#include "engine/internal.h"
#include "engine/route.h"
#include "engine/searches.h"
#include "engine/verify.h"
#include "requests/consumption.h"
#include "requests/grace.h"
#include "requests/job.h"
#include "requests/ledger_sync.h"
#include "requests/limits.h"
#include "requests/queueing.h"
#include "requests/unlisted_groups.h"
#include "requests/unreadable.h"

static const struct pr_end CONSUMED = { PR_ENDING_CONSUMED, PR_REASON_CONSUMED,
                                        "All of its pods are scheduled." };
static const struct pr_end LOST = {
    PR_ENDING_LOST, PR_REASON_LOST, "Its room was taken or its node left, and no other room exists."
};
static const struct pr_end TIME_IS_UP = { PR_ENDING_TIME, PR_REASON_TIME,
                                          "The booking's time is up." };

/* Whether its room is known from its templates only: somebody else granted it, or its record
 * cannot be read. */
static bool lacks_record(const struct pr_request *request)
{
    const struct pr_reading *stored = &request->stored;

    return !stored->state.record && !pr_request_kind_of(request)->names_node &&
           stored->state.stage == PR_STAGE_GRANTED && !(request->local && request->local->until);
}

static bool needs_unreadable_kind(const struct pr_engine *engine, struct pr_request *request)
{
    return pr_unreadable_for_pods(engine->requests, request) != PR_KIND_COUNT;
}

static bool load_pod_infos(const struct pr_engine *engine, struct pr_request *request)
{
    enum pr_pod_info_result result =
        needs_unreadable_kind(engine, request)
            ? PR_POD_INFO_UNJUDGED
            : pr_request_load_pod_infos(engine->requests, request, NULL);

    return result == PR_POD_INFO_OK ||
           (result == PR_POD_INFO_UNJUDGED && pr_load_reduced_pod_infos(engine->requests, request));
}

/* Returns false if the search goes on in the background. */
static bool place_afresh(struct pr_engine *engine, struct pr_request *request,
                         struct pr_record *record)
{
    struct pr_placement placement = { 0 };
    struct pr_task task;

    pr_task_for_request(engine->requests, request, record, &task);
    task.job.partial = true;
    task.job.background = pr_searches_begin(engine, request);
    if (!request->local)
        pr_searches_block_queue(task.job.background);
    pr_ledger_lift(engine->ledger, &request->booking);
    bool whole = pr_fit_place(engine->cluster, &task.job, &placement);
    pr_ledger_restore(engine->ledger, &request->booking);
    pr_millis again_at = pr_searches_retry_at(task.job.background, request->refusals);
    bool deferred = pr_searches_end(task.job.background);

    if (!whole && !deferred) {
        request->refusals++;
        request->place_again_at = again_at;
        pr_reconcile_by(engine->requests, request, again_at);
        pr_queue_wait(engine->queue, &request->queued, PR_WAIT_ROOM, NULL);
    }
    pr_record_take_placement(engine->requests, record, &placement);
    pr_placement_free(&placement);
    pr_task_clear(&task);
    return !deferred;
}

static bool update_local_record(struct pr_engine *engine, struct pr_request *request)
{
    if (request->in_flight || !lacks_record(request) ||
        (request->local && !request->undecided && !request->needs_recheck &&
         !(request->place_again_at &&
           pr_has_come(engine->requests, request, request->place_again_at))))
        return true;
    request->place_again_at = 0;
    pr_queue_stop_waiting(engine->queue, &request->queued);
    pr_mark_decided(request);
    pr_mark_rechecked(request);
    if (pr_has_come(engine->requests, request, pr_booking_ends(engine->requests, request)))
        return true;
    if (!request->pod_infos && !load_pod_infos(engine, request)) {
        pr_queue_wait(engine->queue, &request->queued, PR_WAIT_OBJECTS, NULL);
        return true;
    }
    struct pr_record *record = pr_request_blank_record(engine->requests, request);

    if (!place_afresh(engine, request, record)) {
        pr_mark_for_recheck(request);
        pr_record_destroy(record);
        return false;
    }
    /* Where its pods will really go is unknown, so no pod is kept out on this guess. */
    record->open = true;
    record->since = request->stored.settled;
    pr_record_destroy(request->local);
    request->local = record;
    pr_ledger_sync_update(engine->requests, request, PR_VERIFIED);
    return true;
}

bool pr_place_locally(struct pr_engine *engine, struct pr_request *request)
{
    if (!update_local_record(engine, request))
        return false;
    /* Its record may have been stored during the search, or its time or template be gone. */
    pr_searches_unblock_queue(engine, request);
    return true;
}

/* A total order of bookings, so that all instances agree which of two must give way. */
static bool has_lower_precedence(const struct pr_request *other, const struct pr_request *request)
{
    const struct pr_booking *a = &other->booking, *b = &request->booking;

    if (b->standing == PR_STANDING_TENTATIVE)
        return false;
    if (a->standing != b->standing)
        return a->standing != PR_STANDING_GRANTED;
    /* A Reservation that has Succeeded only stands in for a pod, which may be long gone. */
    if (pr_request_kind_of(other)->names_node)
        return other->stored.state.stage == PR_STAGE_ENDED;
    if (lacks_record(other))
        return true;
    return a->since != b->since ? a->since > b->since : strcmp(a->uid, b->uid) > 0;
}

/* Ranks the nodes that the booking has first, so that it moves no more than it must. */
static int32_t *prefer_held_nodes(const struct pr_request *request, const struct pr_bitmap *nodes)
{
    size_t count = nodes->word_count * 64;
    int32_t *ranks = pr_alloc_array(count, sizeof *ranks);

    for (size_t i = 0; i < request->booking.hold_count; i++)
        if (request->booking.holds[i].node < count)
            ranks[request->booking.holds[i].node] = -1;
    return ranks;
}

/* `grace` is NULL, or has nodes to keep off. */
static bool move(struct pr_engine *engine, struct pr_request *request, struct pr_record *record,
                 const struct pr_grace *grace, struct pr_background *background)
{
    struct pr_placement placement = { 0 };
    struct pr_task task;

    pr_task_for_places(engine->requests, request, record, &task);
    /* Only a booking that counted on nodes to come may do so again. */
    if (!pr_record_follow_supply(engine->requests, record))
        pr_bitmap_and(&task.candidates, pr_cluster_ready_nodes(engine->cluster));
    if (grace)
        pr_bitmap_and_not(&task.candidates, &grace->nodes);
    struct pr_call call = pr_call_for(engine, request, &task);
    call.record = pr_record_copy(record);
    int32_t *ranks = prefer_held_nodes(request, &task.candidates);

    pr_ledger_lift(engine->ledger, &request->booking);
    pr_call_narrow(&call, &task.candidates);
    task.job.ranks = ranks;
    task.job.background = background;
    /* Without its template, nobody can say where else its pods may go. */
    bool moved = task.exact && pr_fit_place(engine->cluster, &task.job, &placement);
    pr_ledger_restore(engine->ledger, &request->booking);
    if (moved)
        pr_record_take_placement(engine->requests, record, &placement);
    free(ranks);
    pr_placement_free(&placement);
    pr_call_end(&call);
    pr_task_clear(&task);
    return moved;
}

static int64_t pods_missing(const struct pr_request *request, const struct pr_record *record)
{
    int64_t missing = -pr_record_places(record);

    for (size_t i = 0; i < record->set_count && i < request->spec.set_count; i++)
        missing += request->spec.sets[i].count - record->sets[i].consumed;
    return missing;
}

/* Whether the places that are not in their grace period have room, perhaps a new one. */
static bool hold_or_move(struct pr_engine *engine, struct pr_request *request,
                         struct pr_record *record, const struct pr_grace *grace,
                         struct pr_background *background)
{
    struct pr_record *aside = pr_grace_set_aside(engine->requests, grace, record);
    bool has_room = !pr_record_places(record) ||
                    pr_room_holds(engine, request, record, has_lower_precedence) ||
                    move(engine, request, record, grace, background);

    pr_grace_put_back(engine->requests, aside, record);
    return has_room;
}

/* With *deferred, a search for other room goes on, and a later reconcile will have the answer. */
static bool secure_room(struct pr_engine *engine, struct pr_request *request,
                        struct pr_record *record, bool *deferred)
{
    bool needs_recheck =
        request->needs_recheck || record->tentative ||
        (request->grace && pr_has_come(engine->requests, request, request->grace->recheck_at));

    pr_mark_rechecked(request);
    if (request->local)
        return pods_missing(request, record) == 0;
    /* The cache sync marks the request for a recheck again once the unreadable kind can be read. */
    if (!needs_recheck || needs_unreadable_kind(engine, request))
        return true;
    struct pr_background *background = pr_searches_begin(engine, request);
    bool has_room = hold_or_move(engine, request, record, NULL, background);

    if (has_room)
        pr_grace_end(request);
    else
        has_room = pr_grace_renew(engine->requests, request, record) &&
                   hold_or_move(engine, request, record, request->grace, background);
    *deferred = pr_searches_end(background);
    return has_room;
}

static const struct pr_end *sync_record(struct pr_engine *engine, struct pr_request *request,
                                        struct pr_record *record)
{
    const struct pr_record *stored = request->stored.state.record;
    bool deferred = false;

    request->pods_until_reconcile = 0;
    /* A pod that was bound off its places may have changed which domains the rest can use. */
    if (request->has_strays &&
        (pr_request_rule_count(request) || pr_request_requires_topology(request)))
        pr_mark_for_recheck(request);
    (void)pr_record_follow_supply(engine->requests, record);
    (void)pr_consume_places(engine->requests, request, record, true);
    if (!pr_record_places(record) && (!lacks_record(request) || !pods_missing(request, record)))
        return &CONSUMED;
    if (pr_record_is_unreadable(&request->stored) ||
        (request->local && (request->is_reduced || needs_unreadable_kind(engine, request))))
        return NULL;
    if (pr_awaits_groups(engine->requests, request)) {
        pr_reconcile_by(engine->requests, request, engine->now.steady + PR_GROUPS_POLL);
        return NULL;
    }
    if (!secure_room(engine, request, record, &deferred)) {
        bool waits = deferred || pr_waits_as_displaced(engine->requests, request) ||
                     pr_waits_to_settle(engine, request);

        return waits ? NULL : &LOST;
    }
    request->unsettled_since = 0;
    if (!stored) {
        record->until = request->until.wall;
        record->open = pr_why_open(engine->requests, request) != NULL;
    }
    if (pr_consumption_can_wait(engine->requests, request, record))
        return NULL;
    request->store_at = 0;
    if (record->tentative || !pr_record_same_booking(stored, record))
        pr_commit_record(engine, request, record);
    return NULL;
}

static const struct pr_end *sync_named_node(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_record *stored = request->stored.state.record;
    const char *name = stored ? stored->sets[0].places[0].node : "";

    if (!pr_bitmap_has(pr_cluster_nodes(engine->cluster),
                       pr_cluster_find_node(engine->cluster, name)))
        return &LOST;
    pr_commit_record(engine, request, stored); /* written only if its owners have changed */
    return NULL;
}

const struct pr_end *pr_sync_granted(struct pr_engine *engine, struct pr_request *request)
{
    const struct pr_request_kind *kind = pr_request_kind_of(request);

    if (!request->unconfirmed && !pr_has_come(engine->requests, request, request->hold_off_until))
        return NULL;
    /* `expire` has been called, so the booking must end. */
    if (request->expiry != PR_EXPIRY_NONE) {
        if (request->ending == PR_ENDING_CONSUMED)
            return &CONSUMED;
        return request->ending == PR_ENDING_LOST ? &LOST : &TIME_IS_UP;
    }
    if (kind->is_consumed && kind->is_consumed(request)) {
        kind->annotate(engine->requests, request);
        return &CONSUMED;
    }
    if (pr_has_come(engine->requests, request, pr_booking_ends(engine->requests, request)))
        return &TIME_IS_UP;
    if (kind->annotate)
        kind->annotate(engine->requests, request);
    if (kind->names_node)
        return sync_named_node(engine, request);
    if ((request->unconfirmed && pr_confirm(engine, request)) || !request->effective ||
        !pr_has_come(engine->requests, request, request->hold_off_until))
        return NULL;
    struct pr_record *record = pr_record_copy(request->effective);
    const struct pr_end *end = sync_record(engine, request, record);

    pr_record_destroy(record);
    return end;
}
