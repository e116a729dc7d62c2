/* What a pod's events mean for requests: it may be a consumer, a nominee, or charged to a quota. */
#include <stdlib.h>

#include "base/intern.h"
#include "base/json.h"
#include "ledger/consume.h"
#include "requests/consumption.h"
#include "requests/holding.h"
#include "requests/ledger_sync.h"
#include "requests/queueing.h"
#include "requests/quotas.h"
#include "requests/unbound_pods.h"

/* `is_new`: the pod has just been seen for the first time. Else it has ended. */
static void tell_request(struct pr_requests *requests, struct pr_consumer *consumer, bool is_new)
{
    struct pr_request *request = consumer->consumer_set->request;

    if (!request || pr_consume_one(requests, request, consumer, is_new))
        return;
    bool is_final = pr_stage_is_final(request->stored.state.stage);

    if (is_new || !is_final)
        pr_ledger_sync_touch(requests, request);
    if (request->stored.state.stage == PR_STAGE_GRANTED)
        pr_enqueue(requests, request);
    else if (!is_final)
        pr_requeue(requests, request);
}

static void forget(struct pr_requests *requests, struct pr_consumer *consumer)
{
    HASH_DELETE(hh, requests->consumers, consumer);
    consumer->gone = true;
    tell_request(requests, consumer, false);
    pr_consumer_release(requests, consumer);
}

static struct pr_consumer *find_consumer(const struct pr_requests *requests, const json_t *pod)
{
    const char *uid = requests->consumers ? pr_json_text(pod, "metadata.uid") : NULL;
    struct pr_consumer *consumer = NULL;

    if (uid)
        HASH_FIND_STR(requests->consumers, uid, consumer);
    return consumer;
}

static pr_millis bound_at(const json_t *pod)
{
    const json_t *scheduled = pr_json_condition(json_object_get(pod, "status"), "PodScheduled");
    pr_millis created = pr_time_parse_or(pr_json_text(pod, "metadata.creationTimestamp"), PR_NEVER);

    return pr_time_parse_or(pr_json_text(scheduled, "lastTransitionTime"), created);
}

static bool is_finished(const json_t *pod)
{
    const char *phase = pr_json_text(pod, "status.phase");

    return pr_same_text(phase, "Succeeded") || pr_same_text(phase, "Failed");
}

/* NULL without a key, or if the pod cannot be read. */
static struct pr_consumer *add_consumer(struct pr_requests *requests, const json_t *pod,
                                        const char *key)
{
    const char *uid = key ? pr_json_text(pod, "metadata.uid") : NULL;
    const struct pr_footprint *footprint = uid ? pr_footprint_of_pod(pod, NULL) : NULL;

    if (!footprint)
        return NULL;
    struct pr_consumer *consumer = pr_alloc(sizeof *consumer);

    consumer->consumer_set = pr_consumer_set_named(requests, key);
    consumer->uid = pr_strdup(uid);
    consumer->name = pr_strdup(pr_json_text_or(pod, "metadata.name", ""));
    consumer->node = pr_intern(pr_json_text(pod, "spec.nodeName"));
    consumer->footprint = footprint;
    consumer->mark = pr_consumer_mark(uid);
    consumer->version = pr_version_number(pr_json_text(pod, "metadata.resourceVersion"));
    consumer->bound_at = bound_at(pod);
    consumer->finished = is_finished(pod);
    consumer->pinned_by_kueue = pr_is_pinned_by_kueue(pod);
    DL_APPEND(consumer->consumer_set->consumers, consumer);
    HASH_ADD_KEYPTR(hh, requests->consumers, consumer->uid, strlen(uid), consumer);
    tell_request(requests, consumer, true);
    return consumer;
}

static void put_bound_pod(struct pr_requests *requests, const json_t *pod, const char *node)
{
    struct pr_consumer *consumer = find_consumer(requests, pod);
    char *key = NULL;

    PR_REQUEST_KINDS_EACH (row)
        key = key ? key : row->key_of_pod(requests, pod);
    bool is_named = key != NULL;

    if (consumer && pr_consumer_awaits_request(consumer)) {
        forget(requests, consumer);
        consumer = NULL;
    }
    /* Without the extender, nothing marks a pod that the scheduler puts beside its Reservation. */
    if (!consumer && !key && pr_ledger_first(requests->ledger) && !is_finished(pod))
        key = pr_consumer_set_matching(requests, pod, node, bound_at(pod));
    /* At start-up, a Workload's pods may be listed before its request. */
    PR_REQUEST_KINDS_EACH (row)
        if (!consumer && !key && row->follows_workload && !requests->caches[row->kind].listed)
            key = pr_workload_key_of_pod(pod);
    if (!consumer)
        consumer = add_consumer(requests, pod, key);
    if (consumer) {
        consumer->listed = ++*requests->sequence;
        if (is_named)
            consumer->annotate_at = PR_NEVER;
        if (!consumer->finished && is_finished(pod)) {
            consumer->finished = true;
            tell_request(requests, consumer, false);
        }
    }
    free(key);
}

void pr_requests_put_pod(struct pr_requests *requests, const json_t *pod)
{
    const char *node = pr_json_text_or(pod, "spec.nodeName", "");

    if (*node)
        put_bound_pod(requests, pod, node);
    if (*node || is_finished(pod))
        pr_unbound_pods_remove(requests, pod);
    else if (pr_unbound_pods_put(requests, pod))
        pr_quotas_note_change(requests, pr_json_text_or(pod, "metadata.namespace", "default"));
}

void pr_requests_remove_pod(struct pr_requests *requests, const json_t *pod)
{
    struct pr_consumer *consumer = find_consumer(requests, pod);

    if (consumer)
        forget(requests, consumer);
    pr_unbound_pods_remove(requests, pod);
}

void pr_requests_sweep_pods(struct pr_requests *requests, uint64_t listed_before)
{
    struct pr_consumer *consumer = NULL, *next = NULL;

    HASH_ITER (hh, requests->consumers, consumer, next)
        if (consumer->listed < listed_before)
            forget(requests, consumer);
    pr_unbound_pods_sweep(requests, listed_before);
}

void pr_requests_forget_gone_pods(struct pr_requests *requests)
{
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next) {
        if (request->consumer_set) {
            pr_consumer_set_drop_gone(request->consumer_set);
            pr_ledger_sync_touch(requests, request);
        }
    }
}
