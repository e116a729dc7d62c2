/* The bound pods that take over booked places, kept beside the request that they name. */
#include "requests/consumers.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "ledger/consume.h"
#include "model/workloads.h"
#include "requests/consumption.h"
#include "requests/holding.h"
#include "requests/kind.h"
#include "requests/ledger_sync.h"
#include "requests/nominees.h"
#include "requests/queueing.h"
#include "requests/reservation/owners.h"

static struct pr_consumer_set *consumer_set_named(struct pr_requests *requests, const char *key)
{
    struct pr_consumer_set *consumer_set = NULL;

    HASH_FIND_STR(requests->consumer_sets, key, consumer_set);
    if (!consumer_set) {
        consumer_set = pr_alloc(sizeof *consumer_set);
        consumer_set->key = pr_strdup(key);
        HASH_ADD_KEYPTR(hh, requests->consumer_sets, consumer_set->key, strlen(key), consumer_set);
    }
    return consumer_set;
}

struct pr_request *pr_consumer_set_request(const struct pr_requests *requests, const char *key)
{
    struct pr_consumer_set *consumer_set = NULL;

    if (key)
        HASH_FIND_STR(requests->consumer_sets, key, consumer_set);
    return consumer_set ? consumer_set->request : NULL;
}

static void free_if_empty(struct pr_requests *requests, struct pr_consumer_set *consumer_set)
{
    if (consumer_set->request || consumer_set->consumers)
        return;
    HASH_DELETE(hh, requests->consumer_sets, consumer_set);
    free(consumer_set->key);
    free(consumer_set);
}

static void destroy_consumer(struct pr_consumer *consumer)
{
    DL_DELETE(consumer->consumer_set->consumers, consumer);
    pr_unintern(consumer->node);
    pr_footprint_unref(consumer->footprint);
    free(consumer->uid);
    free(consumer->name);
    free(consumer);
}

void pr_consumer_set_join(struct pr_requests *requests, struct pr_request *request)
{
    char *key = pr_request_kind_of(request)->consumer_key(&request->booking);
    struct pr_request *former = consumer_set_named(requests, key)->request;

    if (former)
        pr_consumer_set_leave(requests, former);
    request->consumer_set = consumer_set_named(requests, key);
    request->consumer_set->request = request;
    free(key);
}

/* A Workload's consumer set only leads to its request, once that is known. The first character
 * keeps its key apart from those of requests. The caller frees it; NULL if `name` is. */
static char *workload_key(const json_t *object, const char *name)
{
    return name
               ? pr_format("/%s/%s", pr_json_text_or(object, "metadata.namespace", "default"), name)
               : NULL;
}

static bool awaits_request(const struct pr_consumer *consumer)
{
    return consumer->consumer_set->key[0] == '/';
}

static void leave_workload(struct pr_requests *requests, struct pr_request *request)
{
    if (!request || !request->workload)
        return;
    request->workload->request = NULL;
    free_if_empty(requests, request->workload);
    request->workload = NULL;
}

static const char *owning_workload(const json_t *request)
{
    const json_t *owners = pr_json_at(request, "metadata.ownerReferences");

    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *owner = json_array_get(owners, i);

        if (pr_same_text(pr_json_text(owner, "kind"), "Workload") &&
            pr_starts_with(pr_json_text_or(owner, "apiVersion", ""), "kueue.x-k8s.io/"))
            return pr_json_text(owner, "name");
    }
    return NULL;
}

struct pr_request *pr_request_of_workload(const struct pr_requests *requests,
                                          const char *namespace_name, const char *name)
{
    char *key = pr_format("/%s/%s", namespace_name, name);
    struct pr_request *request = pr_consumer_set_request(requests, key);

    free(key);
    return request;
}

void pr_consumer_set_follow_workload(struct pr_requests *requests, struct pr_request *request,
                                     const json_t *object)
{
    if (!request->spec.workload && pr_request_kind_of(request)->follows_workload)
        request->spec.workload = pr_intern(owning_workload(object));
    if (pr_stage_is_final(request->stored.state.stage)) {
        leave_workload(requests, request);
        return;
    }
    if (request->workload || !request->consumer_set ||
        !pr_request_kind_of(request)->follows_workload)
        return;
    char *key = workload_key(object, request->spec.workload);
    struct pr_request *rival = pr_consumer_set_request(requests, key);

    if (key && (!rival || pr_queue_is_older(&rival->queued, &request->queued))) {
        leave_workload(requests, rival);
        request->workload = consumer_set_named(requests, key);
        request->workload->request = request;
        for (struct pr_consumer *c = request->workload->consumers; c; c = c->next)
            c->consumer_set = request->consumer_set;
        DL_CONCAT(request->consumer_set->consumers, request->workload->consumers);
        request->workload->consumers = NULL;
    }
    free(key);
}

char *pr_consumer_set_of_pod(const struct pr_requests *requests, const json_t *pod)
{
    char *key = pr_consumed_consumer_set(pod);

    if (key)
        return key;
    key = workload_key(pod, pr_json_annotation(pod, PR_WORKLOAD_ANNOTATION));
    const struct pr_request *request = pr_consumer_set_request(requests, key);

    free(key);
    return request ? pr_strdup(request->consumer_set->key) : NULL;
}

void pr_consumer_set_leave(struct pr_requests *requests, struct pr_request *request)
{
    struct pr_consumer_set *consumer_set = request->consumer_set;
    struct pr_consumer *consumer = NULL, *next = NULL;

    if (!consumer_set)
        return;
    leave_workload(requests, request);
    DL_FOREACH_SAFE (consumer_set->consumers, consumer, next)
        if (consumer->gone)
            destroy_consumer(consumer);
    consumer_set->request = NULL;
    request->consumer_set = NULL;
    free_if_empty(requests, consumer_set);
}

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
    struct pr_consumer_set *consumer_set = consumer->consumer_set;
    struct pr_request *request = consumer_set->request;

    HASH_DELETE(hh, requests->consumers, consumer);
    consumer->gone = true;
    tell_request(requests, consumer, false);
    /* Its place stays consumed, so it is remembered for as long as that can matter. */
    if (!request || request->spec.reusable || pr_stage_is_final(request->stored.state.stage))
        destroy_consumer(consumer);
    free_if_empty(requests, consumer_set);
}

static struct pr_consumer *find_consumer(const struct pr_requests *requests, const json_t *pod)
{
    const char *uid = requests->consumers ? pr_json_text(pod, "metadata.uid") : NULL;
    struct pr_consumer *consumer = NULL;

    if (uid)
        HASH_FIND_STR(requests->consumers, uid, consumer);
    return consumer;
}

/* The caller frees the key of the consumer set that a pod names. NULL if it names none. */
static char *named_consumer_set(const struct pr_requests *requests, const json_t *pod)
{
    char *key = NULL;

    PR_REQUEST_KINDS_EACH (row)
        key = key ? key : row->key_of_pod(requests, pod);
    return key;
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

static struct pr_consumer *add_consumer(struct pr_requests *requests, const json_t *pod,
                                        const char *consumer_set_key)
{
    const char *uid = pr_json_text(pod, "metadata.uid");
    const struct pr_footprint *footprint = uid ? pr_footprint_of_pod(pod, NULL) : NULL;

    if (!footprint)
        return NULL;
    struct pr_consumer *consumer = pr_alloc(sizeof *consumer);
    consumer->consumer_set = consumer_set_named(requests, consumer_set_key);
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

/* Without the extender, nothing marks a pod that the scheduler puts beside its Reservation. */
static struct pr_consumer *adopt(struct pr_requests *requests, const json_t *pod, const char *node)
{
    pr_node_id id = pr_ledger_first(requests->ledger)
                        ? pr_cluster_find_node(requests->cluster, node)
                        : PR_NO_NODE;
    struct pr_request *request = NULL;

    PR_REQUEST_KINDS_EACH (row)
        if (!request && row->match && id != PR_NO_NODE && !is_finished(pod))
            request = row->match(requests, pod, id, bound_at(pod));
    char *key = request ? pr_request_kind_of(request)->consumer_key(&request->booking) : NULL;
    struct pr_consumer *consumer = key ? add_consumer(requests, pod, key) : NULL;

    free(key);
    return consumer;
}

/* At start-up, a Workload's pods may be listed before its request. */
static struct pr_consumer *add_to_workload(struct pr_requests *requests, const json_t *pod)
{
    char *key = workload_key(pod, pr_json_annotation(pod, PR_WORKLOAD_ANNOTATION));
    struct pr_consumer *consumer = key ? add_consumer(requests, pod, key) : NULL;

    free(key);
    return consumer;
}

void pr_consumers_put_pod(struct pr_requests *requests, const json_t *pod)
{
    const char *node = pr_json_text_or(pod, "spec.nodeName", "");

    pr_nominees_remove_pod(requests, pod);
    if (!*node) {
        if (!is_finished(pod))
            pr_nominees_add_pod(requests, pod);
        return;
    }
    struct pr_consumer *consumer = find_consumer(requests, pod);
    char *key = named_consumer_set(requests, pod);

    if (consumer && awaits_request(consumer)) {
        forget(requests, consumer);
        consumer = NULL;
    }
    if (!consumer)
        consumer = key ? add_consumer(requests, pod, key) : adopt(requests, pod, node);
    PR_REQUEST_KINDS_EACH (row)
        if (!consumer && row->follows_workload && !requests->caches[row->kind].listed)
            consumer = add_to_workload(requests, pod);
    if (consumer) {
        consumer->listed = ++*requests->sequence;
        if (key)
            consumer->annotate_at = PR_NEVER;
        if (!consumer->finished && is_finished(pod)) {
            consumer->finished = true;
            tell_request(requests, consumer, false);
        }
    }
    free(key);
}

void pr_consumers_remove_pod(struct pr_requests *requests, const json_t *pod)
{
    struct pr_consumer *consumer = find_consumer(requests, pod);

    pr_nominees_remove_pod(requests, pod);
    if (consumer)
        forget(requests, consumer);
}

void pr_consumers_sweep(struct pr_requests *requests, uint64_t listed_before)
{
    struct pr_consumer *consumer = NULL, *next = NULL;

    pr_nominees_sweep(requests, listed_before);
    HASH_ITER (hh, requests->consumers, consumer, next)
        if (consumer->listed < listed_before)
            forget(requests, consumer);
}

bool pr_has_running_pods(const struct pr_request *request)
{
    const struct pr_consumer *consumer =
        request->consumer_set ? request->consumer_set->consumers : NULL;

    while (consumer && !pr_consumer_is_running(consumer))
        consumer = consumer->next;
    return consumer != NULL;
}
