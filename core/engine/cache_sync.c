/* Objects come in here. Each kind has its own watch, so this also tracks how current each is. */
#include <stdlib.h>

#include "base/json.h"
#include "engine/unlisted.h"

/* How long the pod watch may lag behind a stored record before the pods are listed again. */
static const pr_millis POD_TIMEOUT = 5 * PR_SECOND;

static bool is_request(enum pr_kind kind)
{
    return pr_kind_info(kind)->is_request;
}

uint64_t pr_version_number(const char *version)
{
    return version ? strtoull(version, NULL, 10) : 0;
}

static void note_pod_version(struct pr_engine *engine, const char *version)
{
    uint64_t number = pr_version_number(version);

    /* A list is in no order of versions; only its end says how far it reaches. */
    if (!engine->caches[PR_KIND_POD].listing)
        engine->pod_version = PR_MAX(engine->pod_version, number);
}

int pr_engine_put(struct pr_engine *engine, enum pr_kind kind, const json_t *object,
                  struct pr_error *err)
{
    if (is_request(kind))
        return pr_request_put(engine, kind, object, err);
    PR_NOTIFY(engine, see, kind, object, false);
    int rc = pr_cluster_put(engine->cluster, kind, object, err);

    if (kind == PR_KIND_POD) {
        note_pod_version(engine, pr_json_text(object, "metadata.resourceVersion"));
        PR_REQUEST_KINDS_EACH (row)
            engine->pods_unmatched |= row->match && !engine->caches[row->kind].listed;
        pr_consumers_put_pod(engine, object);
    }
    return rc;
}

void pr_engine_remove(struct pr_engine *engine, enum pr_kind kind, const json_t *object)
{
    if (is_request(kind)) {
        /* Its last state may tell of pods that this instance has yet to see. */
        (void)pr_request_put(engine, kind, object, NULL);
        pr_request_remove(engine, pr_request_find(engine, pr_json_text(object, "metadata.uid")));
        return;
    }
    PR_NOTIFY(engine, see, kind, object, true);
    pr_cluster_remove(engine->cluster, kind, object);
    if (kind == PR_KIND_POD) {
        note_pod_version(engine, pr_json_text(object, "metadata.resourceVersion"));
        pr_consumers_remove_pod(engine, object);
    }
}

void pr_engine_begin_list(struct pr_engine *engine, enum pr_kind kind)
{
    struct pr_cache_state *cache = &engine->caches[kind];

    cache->listing = true;
    cache->began = ++engine->sequence;
    cache->serving = PR_MAX(cache->serving, cache->asked);
    cache->asked = 0;
    if (!is_request(kind))
        pr_cluster_begin_list(engine->cluster, kind);
}

static void end_request_list(struct pr_engine *engine, enum pr_kind kind, uint64_t began)
{
    struct pr_request *request = NULL, *next = NULL;
    uint64_t end = ++engine->sequence;

    HASH_ITER (hh, engine->requests, request, next) {
        if (request->unconfirmed)
            pr_enqueue(engine, request);
        if (request->booking.kind != kind)
            continue;
        /* A list does not tell in which order claims were made, so none of them is the later. */
        if (request->tentative_order > began)
            request->tentative_order = end;
        if (request->listed < began)
            pr_request_remove(engine, request);
    }
}

/* After a restore of etcd, pods that are gone may never have been bound. Their places are free
 * only where the restored record says so. */
static void forget_departed_consumers(struct pr_engine *engine)
{
    for (struct pr_request *request = engine->requests; request; request = request->hh.next) {
        if (request->consumer_set) {
            pr_consumer_set_leave(engine, request);
            pr_consumer_set_join(engine, request);
            pr_ledger_sync_touch(engine, request);
        }
    }
}

void pr_engine_end_list(struct pr_engine *engine, enum pr_kind kind, const char *version)
{
    struct pr_cache_state *cache = &engine->caches[kind];

    cache->listed = true;
    cache->listing = false;
    cache->fresh = cache->serving;
    if (is_request(kind))
        end_request_list(engine, kind, cache->began);
    else
        pr_cluster_end_list(engine->cluster, kind);
    if (kind == PR_KIND_POD) {
        pr_consumers_sweep(engine, cache->began);
        if (version && pr_version_number(version) < engine->pod_version)
            forget_departed_consumers(engine);
        engine->pod_version = pr_version_number(version);
    }
    PR_NOTIFY(engine, end_list, kind, cache->began);
}

void pr_engine_set_stale(struct pr_engine *engine, enum pr_kind kind, bool stale)
{
    engine->caches[kind].stale = stale;
}

void pr_engine_set_kind_state(struct pr_engine *engine, enum pr_kind kind, enum pr_kind_state state)
{
    engine->caches[kind].state = state;
    if (pr_kind_info(kind)->needed_by == PR_NEEDED_BY_NONE)
        return;
    for (struct pr_request *request = engine->requests; request; request = request->hh.next) {
        request->needs_recheck = true;
        pr_requeue(engine, request);
    }
}

static bool is_current(const struct pr_cache_state *cache)
{
    return cache->listed && !cache->listing && !cache->stale;
}

bool pr_engine_is_ready(const struct pr_engine *engine)
{
    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++)
        if (engine->caches[kind].state == PR_KIND_READABLE &&
            (!engine->caches[kind].listed || engine->caches[kind].stale))
            return false;
    return true;
}

bool pr_cache_is_fresh(struct pr_engine *engine, enum pr_kind kind, uint64_t since)
{
    struct pr_cache_state *cache = &engine->caches[kind];

    if (!engine->io.relist || cache->fresh >= since)
        return true;
    if (is_current(cache) && !cache->asked) {
        cache->asked = ++engine->sequence;
        engine->io.relist(engine->io.context, kind);
    }
    return false;
}

void pr_await_pods(struct pr_engine *engine, struct pr_request *request)
{
    struct pr_record *record = request->stored.state.record;

    if (!record)
        return;
    if (request->foreign_pod_version && record->pod_version == request->foreign_pod_version)
        record->pod_version = engine->pod_version;
    uint64_t version = record->pod_version;

    if (!engine->io.relist || version <= engine->pod_version)
        return;
    if (!engine->awaited_pod_version)
        engine->awaited_since = engine->now.steady;
    engine->awaited_pod_version = PR_MAX(engine->awaited_pod_version, version);
    engine->awaited_sequence = ++engine->sequence;
}

bool pr_pods_are_newer(const struct pr_engine *engine, pr_millis wall)
{
    return !engine->io.relist || wall + PR_CLOCK_SLACK < engine->started;
}

/* Versions that a fresh list of pods has not reached are of another cluster, or from before a
 * restore. Each is replaced, so that the record's next write stores a true one. */
static void replace_foreign_versions(struct pr_engine *engine)
{
    for (struct pr_request *request = engine->requests; request; request = request->hh.next) {
        struct pr_record *record = request->stored.state.record;

        if (record && record->pod_version > engine->pod_version) {
            request->foreign_pod_version = record->pod_version;
            record->pod_version = engine->pod_version;
            pr_ledger_sync_touch(engine, request);
        }
    }
}

/* A record that has given places to pods frees them only for those who count these pods. */
static bool pods_have_caught_up(struct pr_engine *engine, pr_millis *again)
{
    pr_millis relist_at = engine->awaited_since + POD_TIMEOUT;

    if (engine->pod_version < engine->awaited_pod_version) {
        if (engine->now.steady < relist_at) {
            *again = PR_MIN(*again, relist_at);
            return false;
        }
        if (!pr_cache_is_fresh(engine, PR_KIND_POD, engine->awaited_sequence))
            return false;
        replace_foreign_versions(engine);
    }
    engine->awaited_pod_version = 0;
    return true;
}

/* An owner without its annotation is known only by matching it as it arrives. */
static void match_pods_again(struct pr_engine *engine)
{
    engine->pods_unmatched = false;
    for (struct pr_booking *b = pr_ledger_first(engine->ledger); b; b = b->next) {
        if (pr_request_kind(b->kind)->match && b->standing == PR_STANDING_GRANTED) {
            (void)pr_cache_is_fresh(engine, PR_KIND_POD, ++engine->sequence);
            return;
        }
    }
}

bool pr_request_caches_are_fresh(struct pr_engine *engine, enum pr_kind except, uint64_t since)
{
    bool fresh = true;

    /* No early return: asking starts the relist, and the kinds are to be listed side by side. */
    PR_REQUEST_KINDS_EACH (row)
        if (row->kind != except)
            fresh &= pr_cache_is_fresh(engine, row->kind, since);
    return fresh;
}

bool pr_caches_allow_writes(struct pr_engine *engine, pr_millis *again)
{
    /* One that is alone must first see all that the others wrote before they left. */
    bool requests = pr_request_caches_are_fresh(engine, PR_KIND_COUNT, engine->sole_leader_since);

    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++)
        if (engine->caches[kind].state == PR_KIND_READABLE && !is_current(&engine->caches[kind]))
            return false;
    if (engine->pods_unmatched)
        match_pods_again(engine);
    (void)pr_withhold_unmatched_nodes(engine);
    return requests && !engine->caches[PR_KIND_POD].asked &&
           !pr_supply_is_starting(engine->supply, engine->now.steady, again) &&
           pods_have_caught_up(engine, again);
}
