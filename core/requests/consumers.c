#include "requests/consumers.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "model/workloads.h"

struct pr_consumer_set *pr_consumer_set_find(const struct pr_requests *requests, const char *key)
{
    struct pr_consumer_set *set = NULL;

    if (key)
        HASH_FIND_STR(requests->consumer_sets, key, set);
    return set;
}

struct pr_consumer_set *pr_consumer_set_named(struct pr_requests *requests, const char *key)
{
    struct pr_consumer_set *set = pr_consumer_set_find(requests, key);

    if (!set) {
        set = pr_alloc(sizeof *set);
        set->key = pr_strdup(key);
        HASH_ADD_KEYPTR(hh, requests->consumer_sets, set->key, strlen(key), set);
    }
    return set;
}

struct pr_request *pr_consumer_set_request(const struct pr_requests *requests, const char *key)
{
    const struct pr_consumer_set *set = pr_consumer_set_find(requests, key);

    return set ? set->request : NULL;
}

void pr_consumer_set_free_if_empty(struct pr_requests *requests, struct pr_consumer_set *set)
{
    if (set->request || set->consumers || set->unbound)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-core.NullDereference): the set is in the table */
    HASH_DELETE(hh, requests->consumer_sets, set);
    free(set->key);
    free(set);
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

void pr_consumer_release(struct pr_requests *requests, struct pr_consumer *consumer)
{
    struct pr_consumer_set *set = consumer->consumer_set;
    const struct pr_request *request = set->request;

    if (!request || request->spec.reusable || pr_stage_is_final(request->stored.state.stage))
        destroy_consumer(consumer);
    pr_consumer_set_free_if_empty(requests, set);
}

void pr_consumer_set_join(struct pr_requests *requests, struct pr_request *request)
{
    char *key = pr_request_kind_of(request)->consumer_key(&request->booking);
    struct pr_request *former = pr_consumer_set_request(requests, key);

    if (former)
        pr_consumer_set_leave(requests, former);
    request->consumer_set = pr_consumer_set_named(requests, key);
    request->consumer_set->request = request;
    free(key);
}

/* A Workload's consumer set only leads to its request, once that is known. The first character
 * keeps its key apart from those of requests. The caller frees it; NULL if `name` is. */
static char *workload_key(const char *namespace_name, const char *name)
{
    return name ? pr_format("/%s/%s", namespace_name, name) : NULL;
}

char *pr_workload_key_of_pod(const json_t *pod)
{
    const char *name = pr_json_annotation(pod, PR_WORKLOAD_ANNOTATION);

    return name ? workload_key(pr_json_text_or(pod, "metadata.namespace", "default"), name) : NULL;
}

bool pr_consumer_awaits_request(const struct pr_consumer *consumer)
{
    return consumer->consumer_set->key[0] == '/';
}

static void leave_workload(struct pr_requests *requests, struct pr_request *request)
{
    if (!request || !request->workload)
        return;
    request->workload->request = NULL;
    pr_consumer_set_free_if_empty(requests, request->workload);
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
    char *key = workload_key(namespace_name, name);
    struct pr_request *request = pr_consumer_set_request(requests, key);

    free(key);
    return request;
}

void pr_consumer_set_follow_workload(struct pr_requests *requests, struct pr_request *request,
                                     const json_t *object)
{
    if (!pr_request_kind_of(request)->follows_workload)
        return;
    if (!request->spec.workload)
        request->spec.workload = pr_intern(owning_workload(object));
    if (pr_stage_is_final(request->stored.state.stage)) {
        leave_workload(requests, request);
        return;
    }
    if (request->workload || !request->consumer_set)
        return;
    char *key = workload_key(request->booking.namespace_name, request->spec.workload);
    struct pr_request *rival = pr_consumer_set_request(requests, key);

    if (key && (!rival || pr_queue_is_older(&rival->queued, &request->queued))) {
        leave_workload(requests, rival);
        request->workload = pr_consumer_set_named(requests, key);
        request->workload->request = request;
        for (struct pr_consumer *c = request->workload->consumers; c; c = c->next)
            c->consumer_set = request->consumer_set;
        DL_CONCAT(request->consumer_set->consumers, request->workload->consumers);
        request->workload->consumers = NULL;
    }
    free(key);
}

char *pr_consumed_consumer_set(const json_t *pod)
{
    const char *name = pr_json_annotation(pod, "autoscaling.x-k8s.io/consume-provisioning-request");

    if (!name)
        name = pr_json_annotation(pod,
                                  "cluster-autoscaler.kubernetes.io/consume-provisioning-request");
    return name ? pr_format("%s/%s", pr_json_text_or(pod, "metadata.namespace", "default"), name)
                : NULL;
}

char *pr_consumer_set_of_pod(const struct pr_requests *requests, const json_t *pod)
{
    char *key = pr_consumed_consumer_set(pod);

    if (key)
        return key;
    key = pr_workload_key_of_pod(pod);
    const struct pr_request *request = pr_consumer_set_request(requests, key);

    free(key);
    return request ? pr_strdup(request->consumer_set->key) : NULL;
}

char *pr_consumer_set_matching(struct pr_requests *requests, const json_t *pod, const char *node,
                               pr_millis bound_at)
{
    pr_node_id id = pr_cluster_find_node(requests->cluster, node);

    PR_REQUEST_KINDS_EACH (row) {
        const struct pr_request *request =
            row->match && id != PR_NO_NODE ? row->match(requests, pod, id, bound_at) : NULL;

        if (request)
            return row->consumer_key(&request->booking);
    }
    return NULL;
}

void pr_consumer_set_drop_gone(struct pr_consumer_set *set)
{
    struct pr_consumer *consumer = NULL, *next = NULL;

    DL_FOREACH_SAFE (set->consumers, consumer, next)
        if (consumer->gone)
            destroy_consumer(consumer);
}

void pr_consumer_set_leave(struct pr_requests *requests, struct pr_request *request)
{
    struct pr_consumer_set *set = request->consumer_set;

    if (!set)
        return;
    leave_workload(requests, request);
    pr_consumer_set_drop_gone(set);
    set->request = NULL;
    request->consumer_set = NULL;
    pr_consumer_set_free_if_empty(requests, set);
}
