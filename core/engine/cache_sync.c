#include "engine/cache_sync.h"

#include "engine/internal.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"
#include "requests/unlisted_groups.h"

/* How long the pod watch may lag behind a stored record before the pods are listed again. */
static const pr_millis POD_TIMEOUT = 5 * PR_SECOND;

void pr_engine_set_stale(struct pr_engine *engine, enum pr_kind kind, bool stale)
{
    engine->caches[kind].stale = stale;
}

void pr_engine_set_kind_state(struct pr_engine *engine, enum pr_kind kind, enum pr_kind_state state)
{
    engine->caches[kind].state = state;
    if (pr_kind_info(kind)->needed_by == PR_NEEDED_BY_NONE)
        return;
    for (struct pr_request *request = engine->requests->by_uid; request;
         request = request->hh.next) {
        pr_recheck(engine->requests, request);
        /* A grant without a record may have been counted by a part of its pods' spec. */
        if (request->local)
            pr_request_drop_pod_infos(request);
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

/* Whether it shows all that was stored before that sequence. If not, a new list is asked for. */
static bool is_fresh(struct pr_engine *engine, enum pr_kind kind, uint64_t since)
{
    struct pr_cache_state *cache = &engine->caches[kind];

    if (!engine->io.watches_lag || cache->fresh >= since)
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

    if (!engine->io.watches_lag || version <= engine->pod_version)
        return;
    if (!engine->awaited_pod_version)
        engine->awaited_since = engine->now.steady;
    engine->awaited_pod_version = PR_MAX(engine->awaited_pod_version, version);
    engine->awaited_sequence = ++engine->sequence;
}

bool pr_pods_are_newer(const struct pr_engine *engine, pr_millis wall)
{
    return !engine->io.watches_lag || wall + PR_CLOCK_SLACK < engine->started;
}

/* Versions that a fresh list of pods has not reached are of another cluster, or from before a
 * restore. Each is replaced, so that the record's next write stores a true one. */
static void replace_foreign_versions(struct pr_engine *engine)
{
    for (struct pr_request *request = engine->requests->by_uid; request;
         request = request->hh.next) {
        struct pr_record *record = request->stored.state.record;

        if (record && record->pod_version > engine->pod_version) {
            request->foreign_pod_version = record->pod_version;
            record->pod_version = engine->pod_version;
            pr_ledger_sync_touch(engine->requests, request);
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
        if (!is_fresh(engine, PR_KIND_POD, engine->awaited_sequence))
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
            (void)is_fresh(engine, PR_KIND_POD, ++engine->sequence);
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
            fresh &= is_fresh(engine, row->kind, since);
    return fresh;
}

bool pr_caches_allow_writes(struct pr_engine *engine, pr_millis *again)
{
    /* A sole leader must first see all that the other instances wrote before they left. */
    bool requests = pr_request_caches_are_fresh(engine, PR_KIND_COUNT, engine->sole_leader_since);

    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++)
        if (engine->caches[kind].state == PR_KIND_READABLE && !is_current(&engine->caches[kind]))
            return false;
    if (engine->pods_unmatched)
        match_pods_again(engine);
    (void)pr_withhold_new_nodes(engine->requests);
    return requests && !engine->caches[PR_KIND_POD].asked &&
           !pr_supply_is_starting(engine->supply, engine->now.steady, again) &&
           pods_have_caught_up(engine, again);
}
