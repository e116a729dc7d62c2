/* Objects come in here, and go on to the model, the requests and the observers. */
#include <stdlib.h>

#include "base/json.h"
#include "engine/event_handlers.h"
#include "engine/internal.h"
#include "model/placeholder.h"
#include "requests/queueing.h"

static void note_pod_version(struct pr_engine *engine, const json_t *pod)
{
    /* A list is in no order of versions; only its end says how far it reaches. */
    if (engine->caches[PR_KIND_POD].listing)
        return;
    uint64_t version = pr_version_number(pr_json_text(pod, "metadata.resourceVersion"));

    engine->pod_version = PR_MAX(engine->pod_version, version);
}

static int put_request(struct pr_engine *engine, enum pr_kind kind, const json_t *object,
                       struct pr_error *err)
{
    const char *uid = pr_json_text(object, "metadata.uid");
    const char *version = pr_json_text(object, "metadata.resourceVersion");

    if (!uid || !version || !pr_json_text(object, "metadata.name"))
        return pr_fail(err, "metadata: needs a name, a uid and a resourceVersion");
    pr_engine_read_clock(engine);
    struct pr_request *request = pr_request_find(engine->requests, uid);

    if (!request)
        request = pr_request_add(engine, kind, object);
    else if (request->booking.kind != kind)
        return pr_fail(err, "metadata.uid: is also that of %s", pr_request_title(request).text);
    request->listed = ++engine->sequence;
    if (pr_same_text(request->version, version) && !request->deleted)
        return 0;
    request->deleted = false;
    free(request->version);
    request->version = pr_strdup(version);
    pr_take_request(engine, request, object);
    return 0;
}

int pr_engine_put(struct pr_engine *engine, enum pr_kind kind, const json_t *object,
                  struct pr_error *err)
{
    if (pr_request_kind(kind))
        return put_request(engine, kind, object, err);
    PR_NOTIFY(engine, see, kind, object, false);
    /* A placeholder's booking is counted, by every shard, and so the pod itself is not. */
    if (kind == PR_KIND_POD && pr_is_placeholder(object)) {
        note_pod_version(engine, object);
        pr_cluster_add_placeholder_namespace(
            engine->cluster, pr_json_text_or(object, "metadata.namespace", "default"));
        pr_cluster_remove(engine->cluster, kind, object);
        return 0;
    }
    int rc = pr_cluster_put(engine->cluster, kind, object, err);

    if (kind == PR_KIND_POD) {
        note_pod_version(engine, object);
        PR_REQUEST_KINDS_EACH (row)
            engine->pods_unmatched |= row->match && !engine->caches[row->kind].listed;
        pr_requests_put_pod(engine->requests, object);
    }
    return rc;
}

void pr_engine_remove(struct pr_engine *engine, enum pr_kind kind, const json_t *object)
{
    if (pr_request_kind(kind)) {
        /* Its last state may tell of pods that this instance has yet to see. */
        (void)put_request(engine, kind, object, NULL);
        pr_request_remove(engine,
                          pr_request_find(engine->requests, pr_json_text(object, "metadata.uid")));
        return;
    }
    PR_NOTIFY(engine, see, kind, object, true);
    pr_cluster_remove(engine->cluster, kind, object);
    if (kind == PR_KIND_POD) {
        note_pod_version(engine, object);
        pr_requests_remove_pod(engine->requests, object);
    }
}

void pr_engine_begin_list(struct pr_engine *engine, enum pr_kind kind)
{
    struct pr_cache_state *cache = &engine->caches[kind];

    cache->listing = true;
    cache->began = ++engine->sequence;
    cache->serving = PR_MAX(cache->serving, cache->asked);
    cache->asked = 0;
    if (!pr_request_kind(kind))
        pr_cluster_begin_list(engine->cluster, kind);
}

static void end_request_list(struct pr_engine *engine, enum pr_kind kind, uint64_t began)
{
    struct pr_request *request = NULL, *next = NULL;
    uint64_t end = ++engine->sequence;

    HASH_ITER (hh, engine->requests->by_uid, request, next) {
        if (request->unconfirmed)
            pr_enqueue(engine->requests, request);
        if (request->booking.kind != kind)
            continue;
        /* A list does not order tentative bookings, so none in it counts as the later. */
        if (request->tentative_order > began)
            request->tentative_order = end;
        if (request->listed < began)
            pr_request_remove(engine, request);
    }
}

void pr_engine_end_list(struct pr_engine *engine, enum pr_kind kind, const char *version)
{
    struct pr_cache_state *cache = &engine->caches[kind];

    cache->listed = true;
    cache->listing = false;
    cache->fresh = cache->serving;
    if (pr_request_kind(kind))
        end_request_list(engine, kind, cache->began);
    else
        pr_cluster_end_list(engine->cluster, kind);
    if (kind == PR_KIND_POD) {
        pr_requests_sweep_pods(engine->requests, cache->began);
        if (version && pr_version_number(version) < engine->pod_version)
            pr_requests_forget_gone_pods(engine->requests);
        engine->pod_version = pr_version_number(version);
    }
    pr_reorder_for_object(engine->requests, kind, NULL, NULL);
    PR_NOTIFY(engine, end_list, kind, cache->began);
}
