#include "engine/refresh.h"

#include "engine/cache_sync.h"
#include "engine/internal.h"
#include "engine/searches.h"
#include "engine/verify.h"
#include "requests/admission.h"
#include "requests/forecast.h"
#include "requests/kept_room.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"

enum {
    MAX_NODE_CHECKS = 64,
    MAX_NODE_CHECK_MICROS = 5000,
};

/* How long younger requests wait for an older one whose last write is still under way. */
static const pr_millis BLOCK_TIMEOUT = PR_SECOND;
/* How long a queue that does not empty may put off the supply's sync and its resizes. */
static const pr_millis SUPPLY_SYNC_INTERVAL = PR_SECOND;

int64_t pr_work_micros(const struct pr_engine *engine)
{
    return engine->io.searches_in_background ? engine->io.micros(engine->io.context) : 0;
}

void pr_recheck_all(struct pr_engine *engine)
{
    for (struct pr_request *request = engine->requests->by_uid; request; request = request->hh.next)
        pr_recheck(engine->requests, request);
    PR_BITMAP_EACH (node, pr_cluster_nodes(engine->cluster))
        PR_NOTIFY(engine, review_node, node);
}

static void plugin_woke(void *context, struct pr_class *class, const char *uid)
{
    struct pr_engine *engine = context;
    struct pr_request *request =
        uid ? pr_request_find(engine->requests, uid) : engine->requests->by_uid;

    for (; request; request = uid ? NULL : request->hh.next)
        if (request->class == class)
            pr_requeue(engine->requests, request);
}

/* Checking one node is cheap. Where that adds up, whole bookings are rechecked in their turns. */
static void recheck_dirty_nodes(struct pr_engine *engine)
{
    size_t dirty = pr_bitmap_count(&engine->dirty_nodes);
    bool many = dirty > MAX_NODE_CHECKS;
    int64_t until = 0;

    if (!dirty)
        return;
    PR_BITMAP_EACH (node, &engine->dirty_nodes) {
        size_t count = 0;
        struct pr_booking *const *bookings = pr_ledger_on_node(engine->ledger, node, &count);

        for (size_t i = 0; i < count; i++) {
            struct pr_request *request = pr_request_of(bookings[i]);

            if (!request->class && !request->local)
                continue;
            if (!many && !request->needs_recheck) {
                int64_t now = pr_work_micros(engine);

                until = until ? until : now + MAX_NODE_CHECK_MICROS;
                many = now >= until;
                if (!many && pr_room_holds_on(engine, request, node))
                    continue;
            }
            pr_mark_for_recheck(request);
            pr_enqueue(engine->requests, request);
        }
    }
    pr_bitmap_clear_all(&engine->dirty_nodes);
}

/* A supply sync reads every upcoming node, so it is skipped while no hold has changed. */
static pr_millis update_supply(struct pr_engine *engine, bool may_write)
{
    const struct pr_request *next = pr_queue_peek(engine->queue, 0);

    if (next && !pr_asks_for_room(next) && engine->changes == engine->synced_changes &&
        engine->now.steady < engine->supply_sync_by)
        return engine->supply_sync_by;
    pr_millis due = pr_supply_update(engine->supply, may_write);

    engine->synced_changes = engine->changes;
    if (may_write || !engine->leading)
        engine->supply_sync_by = engine->now.steady + SUPPLY_SYNC_INTERVAL;
    return due;
}

pr_millis pr_refresh(struct pr_engine *engine, bool may_write)
{
    pr_ledger_sync_flush(engine->requests);
    pr_millis supply_due = update_supply(engine, may_write);
    recheck_dirty_nodes(engine);
    pr_millis preemptions_due = pr_preemptions_run(engine->requests);
    pr_millis waiting_due = pr_queue_run_hints(engine->queue);
    pr_millis forecast_due = may_write && !pr_queue_length(engine->queue)
                                 ? pr_forecast_run(engine->requests, engine->changes)
                                 : PR_NEVER;

    return PR_MIN(PR_MIN(supply_due, preemptions_due), PR_MIN(waiting_due, forecast_due));
}

/* Until when the request at the head blocks the queue for its in-flight write, or 0. */
static pr_millis write_blocks_until(const struct pr_engine *engine,
                                    const struct pr_request *request)
{
    const struct pr_in_flight_write *in_flight = request->in_flight;

    if (!engine->leading || !in_flight || in_flight->failures || !request->undecided ||
        !pr_asks_for_room(request) || in_flight->began + BLOCK_TIMEOUT <= engine->now.steady)
        return 0;
    return in_flight->began + BLOCK_TIMEOUT;
}

/* Before every first list, an order's nodes would seem not to have come, or to have nothing booked
 * on them. */
static bool has_listed_all(const struct pr_engine *engine)
{
    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++)
        if (engine->caches[kind].state == PR_KIND_READABLE && !engine->caches[kind].listed)
            return false;
    return true;
}

pr_millis pr_head_blocks_until(struct pr_engine *engine, const struct pr_request *head)
{
    pr_millis until = write_blocks_until(engine, head);

    if (!until)
        until = pr_searches_block_until(engine, head);
    return until ? until : pr_admission_blocks_until(engine->requests, head);
}

void pr_begin_run(struct pr_engine *engine)
{
    pr_engine_read_clock(engine);
    pr_classes_take_wakes(engine->settings.classes, plugin_woke, engine);
    bool leading = engine->now.steady < engine->lead_until;

    if (leading && !engine->leading)
        pr_recheck_all(engine);
    engine->leading = leading;
    engine->requests->forecast.turn_work = 0;
}

pr_millis pr_await_caches(struct pr_engine *engine, pr_millis again)
{
    pr_ledger_sync_flush(engine->requests);
    /* The supply may be what is not ready. */
    pr_millis due = has_listed_all(engine) ? pr_supply_update(engine->supply, false) : PR_NEVER;

    return pr_caches_allow_writes(engine, &again) ? engine->now.steady : PR_MIN(again, due);
}

static pr_millis run_observers(struct pr_engine *engine)
{
    pr_millis again = PR_NEVER;

    for (const struct pr_observation *each = engine->observations; each; each = each->next) {
        pr_millis due = each->observer->run ? each->observer->run(each->state) : PR_NEVER;

        again = PR_MIN(again, due);
    }
    return again;
}

pr_millis pr_end_run(struct pr_engine *engine, pr_millis again)
{
    pr_millis searches_due = pr_searches_run(engine);
    size_t queued = pr_queue_length(engine->queue);
    pr_millis holds_due = engine->leading ? run_observers(engine) : PR_NEVER;
    /* A method of holding requeues the requests whose room it has come to hold. */
    pr_millis queue_due = pr_queue_length(engine->queue) > queued
                              ? engine->now.steady
                              : pr_queue_next_timer(engine->queue);

    return PR_MIN(PR_MIN(again, searches_due), PR_MIN(holds_due, queue_due));
}
