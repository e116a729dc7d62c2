/* The engine's parts, joined, and its loop. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "engine/dry_runs.h"
#include "engine/internal.h"
#include "engine/nominees.h"
#include "engine/searches.h"

/* Few enough that writes leave, and news arrives, while a long queue is worked off. */
enum {
    STEPS_PER_RUN = 32,
    MICROS_PER_RUN = 10000,
};

/* Past this, checking each booking whole is cheaper than checking it node by node. */
enum {
    MAX_NODE_CHECKS = 64
};

/* How long younger requests wait for an older one whose last write is still under way. */
static const pr_millis TURN_TIMEOUT = PR_SECOND;

/* How long a queue that does not empty may put off the supply's survey and its resizes. */
static const pr_millis SURVEY_INTERVAL = PR_SECOND;

void pr_engine_read_clock(struct pr_engine *engine)
{
    engine->now = engine->io.now(engine->io.context);
}

/* Not secret, only unlike the numbers of other instances and of earlier runs. */
uint64_t pr_engine_random(struct pr_engine *engine)
{
    uint64_t x = engine->random += UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)engine->now.wall;

    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return (x ^ x >> 31) | 1;
}

pr_millis pr_due_at(const struct pr_engine *engine, struct pr_due *due, pr_millis wall)
{
    if (wall == PR_NEVER)
        return PR_NEVER;
    if (due->wall != wall || !due->steady)
        *due = (struct pr_due){ wall, engine->now.steady + (wall - engine->now.wall) };
    return due->steady;
}

static void node_changed(void *context, pr_node_id node, enum pr_node_change change)
{
    struct pr_engine *engine = context;

    if (change == PR_NODE_CHANGED || change == PR_NODE_ANNOTATED)
        PR_NOTIFY(engine, review_node, node);
    if (change == PR_NODE_CHANGED || change == PR_NODE_POD_CAME)
        pr_bitmap_set(&engine->dirty_nodes, node);
    engine->changes += change != PR_NODE_ANNOTATED;
    if (change != PR_NODE_ANNOTATED)
        pr_queue_note_node(engine->queue, node, change);
    pr_supply_node_changed(engine->supply, node);
}

static void object_changed(void *context, enum pr_kind kind, const char *namespace_name,
                           const char *name)
{
    struct pr_engine *engine = context;

    pr_dry_runs_note_object(engine->dry_runs, kind, namespace_name, name);
    engine->changes++;
    if (kind == PR_KIND_DAEMON_SET)
        pr_supply_templates_changed(engine->supply);
    else if (pr_kind_info(kind)->requeues != PR_REQUEUES_NONE)
        pr_queue_note_object(engine->queue, kind, name);
    pr_supply_object_changed(engine->supply, kind);
}

static void pod_moved(void *context, const struct pr_footprint *pod)
{
    pr_queue_note_pod(((struct pr_engine *)context)->queue, pod);
}

static void holds_changed(void *context, pr_node_id node, const struct pr_footprint *pod,
                          bool freed)
{
    struct pr_engine *engine = context;

    engine->changes++;
    if (!freed && !engine->booking_own)
        pr_bitmap_set(&engine->dirty_nodes, node);
    PR_NOTIFY(engine, review_node, node);
    pr_nominees_note_node(engine, node);
    pr_queue_note_node(engine->queue, node, freed ? PR_NODE_POD_LEFT : PR_NODE_POD_CAME);
    pr_queue_note_pod(engine->queue, pod);
    pr_supply_node_changed(engine->supply, node);
}

static const char *resolve_place(void *context, const char *place)
{
    return pr_supply_resolve(((struct pr_engine *)context)->supply, place);
}

static struct pr_instant supply_now(void *context)
{
    const struct pr_engine *engine = context;

    return engine->io.now(engine->io.context);
}

static bool depends_on_supply(const struct pr_record *record)
{
    for (size_t i = 0; record && i < record->set_count; i++)
        for (size_t k = 0; k < record->sets[i].place_count; k++)
            if (pr_is_upcoming_node(record->sets[i].places[k].node))
                return true;
    return record && record->order_count;
}

static void supply_changed(void *context)
{
    struct pr_engine *engine = context;

    for (struct pr_request *request = engine->requests; request; request = request->hh.next) {
        const struct pr_record *sent = request->in_flight ? request->in_flight->state.record : NULL;

        if (!depends_on_supply(request->effective) && !depends_on_supply(sent))
            continue;
        uint64_t digest = pr_supply_digest(engine->supply, request->effective) +
                          2 * pr_supply_digest(engine->supply, sent);

        if (digest == request->supply_digest)
            continue;
        request->supply_digest = digest;
        request->needs_recheck = true;
        pr_ledger_sync_update(engine, request);
        pr_requeue(engine, request);
    }
    engine->changes++;
    pr_queue_note_supply(engine->queue);
}

static bool pods_on(void *context, struct pr_booking *booking, const char *place,
                    struct pr_booked_pods *pods)
{
    struct pr_request *request = pr_request_of(booking);
    const struct pr_record *record = request->effective;

    if (request->in_flight && request->in_flight->state.record)
        record = request->in_flight->state.record;
    if (!request->pod_infos && pr_request_load_pod_infos(context, request, NULL) != PR_POD_INFO_OK)
        return false;
    for (size_t i = 0; record && i < PR_MIN(record->set_count, request->spec.set_count); i++)
        if (pr_record_places_on(record, i, place))
            pods->pod_infos[pods->count++] = request->pod_infos[i];
    pods->topology_key = request->spec.topology_key;
    return true;
}

static void take_settings(struct pr_engine *engine, const struct pr_engine_settings *settings)
{
    struct pr_engine_settings old = engine->settings;

    engine->settings = *settings;
    engine->settings.class_prefix = pr_intern(settings->class_prefix ? settings->class_prefix : "");
    engine->settings.reservation_class =
        pr_intern(settings->reservation_class ? settings->reservation_class : "");
    pr_unintern(old.class_prefix);
    pr_unintern(old.reservation_class);
}

struct pr_engine *pr_engine_create(const struct pr_engine_settings *settings,
                                   const struct pr_engine_io *io)
{
    struct pr_engine *engine = pr_alloc(sizeof *engine);

    engine->io = *io;
    engine->started = io->now(io->context).wall;
    take_settings(engine, settings);
    engine->random = pr_stable_hash(engine->settings.class_prefix);
    engine->dry_runs = pr_dry_runs_create(engine);
    engine->cluster = pr_cluster_create(
        &(struct pr_cluster_observer){ engine, node_changed, object_changed, pod_moved });
    pr_cluster_set_expendable_cutoff(engine->cluster, settings->expendable_cutoff);
    engine->queue = pr_queueing_create(engine);
    engine->ledger = pr_ledger_create(
        engine->cluster, &(struct pr_ledger_observer){ engine, holds_changed, resolve_place });
    engine->supply =
        pr_supply_create(engine->cluster, engine->ledger, engine->settings.class_prefix,
                         &(struct pr_supply_owner){ engine, supply_now, supply_changed, pods_on });
    return engine;
}

void pr_engine_destroy(struct pr_engine *engine)
{
    if (!engine)
        return;
    pr_observers_destroy(engine);
    pr_searches_free(engine);
    while (engine->requests)
        pr_request_destroy(engine, engine->requests);
    pr_consumers_sweep(engine, UINT64_MAX);
    pr_supply_destroy(engine->supply);
    pr_ledger_destroy(engine->ledger);
    pr_cluster_destroy(engine->cluster);
    pr_dry_runs_destroy(engine->dry_runs);
    pr_queue_destroy(engine->queue);
    pr_bitmap_free(&engine->dirty_nodes);
    pr_unintern(engine->settings.class_prefix);
    pr_unintern(engine->settings.reservation_class);
    free(engine);
}

static void review_everything(struct pr_engine *engine)
{
    for (struct pr_request *request = engine->requests; request; request = request->hh.next) {
        request->needs_recheck = true;
        pr_requeue(engine, request);
    }
    PR_BITMAP_EACH (node, pr_cluster_nodes(engine->cluster))
        PR_NOTIFY(engine, review_node, node);
}

void pr_engine_reconfigure(struct pr_engine *engine, const struct pr_engine_settings *settings)
{
    take_settings(engine, settings);
    pr_queue_unprotect(engine->queue, NULL);
    for (struct pr_request *request = engine->requests; request; request = request->hh.next)
        pr_request_route(engine, request);
    review_everything(engine);
}

void pr_engine_lead_until(struct pr_engine *engine, pr_millis until)
{
    engine->lead_until = until;
}

void pr_engine_set_sole_leader(struct pr_engine *engine, bool sole_leader)
{
    if (!sole_leader)
        engine->sole_leader_since = 0;
    else if (!engine->sole_leader_since)
        engine->sole_leader_since = ++engine->sequence;
}

bool pr_engine_has_direct_writes(const struct pr_engine *engine)
{
    return engine->direct_writes > 0;
}

static void plugin_woke(void *context, struct pr_class *class, const char *uid)
{
    struct pr_engine *engine = context;
    struct pr_request *request = uid ? pr_request_find(engine, uid) : engine->requests;

    for (; request; request = uid ? NULL : request->hh.next)
        if (request->class == class)
            pr_requeue(engine, request);
}

static void recheck_dirty_nodes(struct pr_engine *engine)
{
    bool many = pr_bitmap_count(&engine->dirty_nodes) > MAX_NODE_CHECKS;

    PR_BITMAP_EACH (node, &engine->dirty_nodes) {
        size_t count = 0;
        struct pr_booking *const *bookings = pr_ledger_on_node(engine->ledger, node, &count);

        for (size_t i = 0; i < count; i++) {
            struct pr_request *request = pr_request_of(bookings[i]);

            if ((request->class || request->local) &&
                (many || request->needs_recheck || !pr_room_holds_on(engine, request, node))) {
                request->needs_recheck = true;
                pr_enqueue(engine, request);
            }
        }
    }
    pr_bitmap_clear_all(&engine->dirty_nodes);
}

/* A survey reads every slot, so upkeep that has moved no hold goes on without one. */
static pr_millis update_supply(struct pr_engine *engine, bool may_write)
{
    const struct pr_request *next = pr_queue_peek(engine->queue, 0);

    if (next && !pr_asks_for_room(next) && engine->changes == engine->surveyed_changes &&
        engine->now.steady < engine->survey_by)
        return engine->survey_by;
    pr_millis due = pr_supply_update(engine->supply, may_write);

    engine->surveyed_changes = engine->changes;
    if (may_write || !engine->leading)
        engine->survey_by = engine->now.steady + SURVEY_INTERVAL;
    return due;
}

/* Brings holds, slots and the queue up to date with all that is known. */
static pr_millis take_stock(struct pr_engine *engine, bool may_write)
{
    pr_ledger_sync_flush(engine);
    pr_millis supply_due = update_supply(engine, may_write);
    recheck_dirty_nodes(engine);
    pr_millis waiting_due = pr_queue_run_hints(engine->queue);

    return PR_MIN(supply_due, waiting_due);
}

/* Until when the request at the head keeps its turn though it cannot use it yet, or 0. */
static pr_millis turn_kept_until(const struct pr_engine *engine, const struct pr_request *request)
{
    const struct pr_in_flight_write *in_flight = request->in_flight;

    if (!engine->leading || !in_flight || in_flight->failures || !request->undecided ||
        !pr_asks_for_room(request) || in_flight->began + TURN_TIMEOUT <= engine->now.steady)
        return 0;
    return in_flight->began + TURN_TIMEOUT;
}

static int64_t turn_micros(const struct pr_engine *engine)
{
    return engine->io.start_search ? engine->io.micros(engine->io.context) : 0;
}

static pr_millis work(struct pr_engine *engine)
{
    int64_t until = turn_micros(engine) + MICROS_PER_RUN;

    for (size_t steps = 0; steps < STEPS_PER_RUN && (!steps || turn_micros(engine) < until);
         steps++) {
        pr_queue_fire_timers(engine->queue);
        /* Resizes wait for the queue to empty, so that a burst makes one. */
        pr_millis due = take_stock(engine, false);
        if (!pr_queue_length(engine->queue) && engine->leading)
            due = take_stock(engine, true);
        struct pr_request *next = pr_queue_peek(engine->queue, 0);

        if (!next || engine->write_count == PR_MAX_WRITES)
            return due;
        pr_millis kept = turn_kept_until(engine, next);
        if (!kept)
            kept = pr_dry_runs_keep_turn(engine->dry_runs, next);
        if (kept)
            return PR_MIN(due, kept);
        pr_queue_pop(engine->queue, &next->queued);
        pr_reconcile(engine, next);
    }
    (void)take_stock(engine, engine->leading && engine->now.steady >= engine->survey_by);
    return engine->now.steady;
}

/* Until then, an order's nodes would seem not to have come, or to have nothing booked on them. */
static bool has_listed_all(const struct pr_engine *engine)
{
    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++)
        if (engine->caches[kind].state == PR_KIND_READABLE && !engine->caches[kind].listed)
            return false;
    return true;
}

pr_millis pr_engine_run(struct pr_engine *engine)
{
    pr_millis again = PR_NEVER;

    pr_engine_read_clock(engine);
    pr_classes_take_wakes(engine->settings.classes, plugin_woke, engine);
    bool leading = engine->now.steady < engine->lead_until;
    if (leading && !engine->leading)
        review_everything(engine);
    engine->leading = leading;
    if (!pr_caches_allow_writes(engine, &again)) {
        pr_ledger_sync_flush(engine);
        /* The supply may be what is not ready. */
        pr_millis due = has_listed_all(engine) ? pr_supply_update(engine->supply, false) : PR_NEVER;
        return pr_caches_allow_writes(engine, &again) ? engine->now.steady : PR_MIN(again, due);
    }
    again = work(engine);
    pr_millis searches_due = pr_searches_run(engine);

    again = PR_MIN(again, searches_due);
    if (leading) {
        pr_millis due = pr_observers_run(engine);
        again = PR_MIN(again, due);
    }
    return PR_MIN(again, pr_queue_next_timer(engine->queue));
}

struct pr_cluster *pr_engine_cluster(const struct pr_engine *engine)
{
    return engine->cluster;
}

struct pr_ledger *pr_engine_ledger(const struct pr_engine *engine)
{
    return engine->ledger;
}

struct pr_supply *pr_engine_supply(const struct pr_engine *engine)
{
    return engine->supply;
}
