/* Creates the engine, and passes each part's changes on to the others. loop.c runs it. */
#include <stdlib.h>

#include "base/intern.h"
#include "engine/event_handlers.h"
#include "engine/internal.h"
#include "engine/refresh.h"
#include "engine/route.h"
#include "engine/searches.h"
#include "requests/dry_runs.h"
#include "requests/job.h"
#include "requests/kept_room.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"
#include "requests/quotas.h"

/* A node that is relabelled may leave its domain, which no check of that node alone shows. */
static void recheck_topology(struct pr_engine *engine, pr_node_id node)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(engine->ledger, node, &count);

    for (size_t i = 0; i < count; i++)
        if (pr_request_requires_topology(pr_request_of(bookings[i])))
            pr_mark_for_recheck(pr_request_of(bookings[i]));
}

static void node_changed(void *context, pr_node_id node, enum pr_node_change change)
{
    struct pr_engine *engine = context;

    if (change == PR_NODE_CHANGED || change == PR_NODE_ANNOTATED)
        PR_NOTIFY(engine, review_node, node);
    if (change == PR_NODE_CHANGED || change == PR_NODE_POD_CAME)
        pr_bitmap_set(&engine->dirty_nodes, node);
    if (change == PR_NODE_CHANGED)
        recheck_topology(engine, node);
    engine->changes += change != PR_NODE_ANNOTATED;
    if (change != PR_NODE_ANNOTATED)
        pr_queue_note_node(engine->queue, node, change);
    pr_supply_node_changed(engine->supply, node);
}

static void object_changed(void *context, enum pr_kind kind, const char *namespace_name,
                           const char *name)
{
    struct pr_engine *engine = context;

    if (pr_kind_info(kind)->affects_admission)
        pr_engine_read_clock(engine);
    pr_dry_runs_note_object(engine->requests->dry_runs, kind, namespace_name, name);
    /* A quota changes with every pod, and moves none. */
    if (kind == PR_KIND_RESOURCE_QUOTA) {
        pr_quotas_note_change(engine->requests, namespace_name);
        return;
    }
    engine->changes++;
    pr_reorder_for_object(engine->requests, kind, namespace_name, name);
    if (kind == PR_KIND_WORKLOAD)
        pr_preemptions_note_workload(engine->requests, namespace_name, name);
    /* A DaemonSet changes only new nodes, and the supply reports those. */
    if (kind != PR_KIND_DAEMON_SET && pr_kind_info(kind)->requeues != PR_REQUEUES_NONE)
        pr_queue_note_object(engine->queue, kind, name);
    pr_supply_note_object(engine->supply, kind, namespace_name, name);
}

static void pod_moved(void *context, const struct pr_footprint *pod)
{
    pr_queue_note_pod(((struct pr_engine *)context)->queue, pod);
}

static void holds_changed(void *context, struct pr_hold change, enum pr_verification verification)
{
    struct pr_engine *engine = context;
    pr_node_id node = change.node;
    bool freed = change.count < 0;

    engine->changes++;
    if (!freed && verification == PR_UNVERIFIED)
        pr_bitmap_set(&engine->dirty_nodes, node);
    PR_NOTIFY(engine, review_node, node);
    pr_nominees_note_node(engine->requests, node);
    if (freed)
        pr_quotas_note_change(engine->requests, change.footprint->namespace_name);
    pr_queue_note_node(engine->queue, node, freed ? PR_NODE_POD_LEFT : PR_NODE_POD_CAME);
    pr_queue_note_pod(engine->queue, change.footprint);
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

static void supply_changed(void *context)
{
    struct pr_engine *engine = context;

    pr_ledger_sync_follow_supply(engine->requests);
    engine->changes++;
    pr_queue_note_supply(engine->queue);
}

static bool pods_on(void *context, struct pr_booking *booking, const char *place,
                    struct pr_booked_pods *pods)
{
    const struct pr_engine *engine = context;
    struct pr_request *request = pr_request_of(booking);
    const struct pr_record *record = request->effective;

    if (request->in_flight && request->in_flight->state.record)
        record = request->in_flight->state.record;
    if (!request->pod_infos &&
        pr_request_load_pod_infos(engine->requests, request, NULL) != PR_POD_INFO_OK)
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
    engine->settings.placeholder_image =
        pr_intern(settings->placeholder_image ? settings->placeholder_image : "");
    pr_unintern(old.placeholder_image);
    pr_unintern(old.class_prefix);
    pr_unintern(old.reservation_class);
}

static void review_node(struct pr_engine *engine, pr_node_id node)
{
    PR_NOTIFY(engine, review_node, node);
}

static void dry_run_answered(struct pr_engine *engine, uint64_t ticket,
                             const struct pr_write_reply *reply)
{
    pr_dry_runs_take_reply(engine->requests->dry_runs, ticket, reply);
}

static void narrow(struct pr_engine *engine, struct pr_request *request, struct pr_task *task)
{
    struct pr_call call = pr_call_for(engine, request, task);

    pr_call_narrow(&call, &task->candidates);
    pr_call_end(&call);
}

/* The caller adds the cluster, the queue, the ledger and the supply. */
static struct pr_requests *create_requests(struct pr_engine *engine)
{
    struct pr_requests *requests = pr_alloc(sizeof *requests);

    *requests = (struct pr_requests){
        .dry_runs = pr_dry_runs_create(requests, dry_run_answered),
        .quota_awaited = json_object(),
        .settings = &engine->settings,
        .caches = engine->caches,
        .now = &engine->now,
        .leading = &engine->leading,
        .sequence = &engine->sequence,
        .has_admission = engine->io.has_admission,
        .engine = engine,
        .write = pr_engine_write,
        .narrow = narrow,
        .review_node = review_node,
    };
    return requests;
}

struct pr_engine *pr_engine_create(const struct pr_engine_settings *settings,
                                   const struct pr_engine_io *io)
{
    struct pr_engine *engine = pr_alloc(sizeof *engine);

    engine->io = *io;
    engine->started = io->now(io->context).wall;
    take_settings(engine, settings);
    engine->random = pr_stable_hash(engine->settings.class_prefix);

    engine->requests = create_requests(engine);
    engine->cluster = pr_cluster_create(
        &(struct pr_cluster_observer){ engine, node_changed, object_changed, pod_moved });
    pr_cluster_set_expendable_cutoff(engine->cluster, settings->expendable_cutoff);
    engine->requests->cluster = engine->cluster;
    engine->queue = engine->requests->queue = pr_queueing_create(engine->requests);
    engine->ledger = engine->requests->ledger = pr_ledger_create(
        engine->cluster, &(struct pr_ledger_observer){ engine, holds_changed, resolve_place });
    engine->supply = engine->requests->supply =
        pr_supply_create(engine->cluster, engine->ledger, engine->settings.class_prefix,
                         &(struct pr_supply_owner){ engine, supply_now, supply_changed, pods_on });
    return engine;
}

void pr_engine_destroy(struct pr_engine *engine)
{
    if (!engine)
        return;
    for (struct pr_observation *last = NULL; (last = engine->observations); free(last)) {
        engine->observations = last->next;
        if (last->observer->destroy)
            last->observer->destroy(last->state);
    }
    pr_searches_free(engine);
    while (engine->requests->by_uid)
        pr_request_destroy(engine, engine->requests->by_uid);
    pr_requests_sweep_pods(engine->requests, UINT64_MAX);
    pr_supply_destroy(engine->supply);
    pr_ledger_destroy(engine->ledger);
    pr_cluster_destroy(engine->cluster);
    pr_dry_runs_destroy(engine->requests->dry_runs);
    json_decref(engine->requests->quota_awaited);
    pr_queue_destroy(engine->queue);
    pr_preemptions_free(engine->requests);
    pr_bitmap_free(&engine->requests->avoided.nodes);
    pr_bitmap_free(&engine->requests->kept.nodes);
    pr_bitmap_free(&engine->requests->nominees.dirty_nodes);
    free(engine->requests->nominees.on_node);
    free(engine->requests);
    pr_bitmap_free(&engine->dirty_nodes);
    pr_unintern(engine->settings.placeholder_image);
    pr_unintern(engine->settings.class_prefix);
    pr_unintern(engine->settings.reservation_class);
    free(engine);
}

void pr_engine_reconfigure(struct pr_engine *engine, const struct pr_engine_settings *settings)
{
    take_settings(engine, settings);
    pr_queue_unprotect(engine->queue, NULL);
    for (struct pr_request *request = engine->requests->by_uid; request; request = request->hh.next)
        pr_request_route(engine, request);
    pr_recheck_all(engine);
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

void pr_engine_update_metrics(const struct pr_engine *engine)
{
    pr_millis now = engine->io.now(engine->io.context).wall;

    pr_requests_set_gauges(engine->requests, now);
    PR_NOTIFY(engine, update_metrics, now);
}
