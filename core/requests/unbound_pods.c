#include "requests/unbound_pods.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "requests/consumers.h"

struct unbound_pod {
    UT_hash_handle hh;
    uint64_t uid; /* its hash */
    struct unbound_pod *prev, *next;
    struct pod_group *group;
    const struct pr_footprint *footprint;
    uint64_t listed;
    uint64_t tally; /* the latest that took it */
};

/* The key is that of a consumer set; for gated pods that name none, their namespace. */
struct pod_group {
    UT_hash_handle hh;
    char *key;
    struct unbound_pod *pods;
};

static uint64_t uid_of(const json_t *object)
{
    return pr_stable_hash(pr_json_text_or(object, "metadata.uid", ""));
}

static struct unbound_pod *find_pod(const struct pr_unbound_pods *pods, const json_t *object)
{
    uint64_t uid = pods->by_uid ? uid_of(object) : 0;
    struct unbound_pod *pod = NULL;

    HASH_FIND(hh, pods->by_uid, &uid, sizeof uid, pod);
    return pod;
}

static struct pod_group *find_group(const struct pr_unbound_pods *pods, const char *key)
{
    struct pod_group *group = NULL;

    if (key)
        HASH_FIND_STR(pods->groups, key, group);
    return group;
}

static void forget(struct pr_unbound_pods *pods, struct unbound_pod *pod)
{
    struct pod_group *group = pod->group;

    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
    HASH_DELETE(hh, pods->by_uid, pod);
    DL_DELETE(group->pods, pod);
    pr_footprint_unref(pod->footprint);
    free(pod);
    if (group->pods)
        return;
    HASH_DELETE(hh, pods->groups, group);
    free(group->key);
    free(group);
}

static void add(struct pr_unbound_pods *pods, const char *key, struct unbound_pod facts)
{
    struct unbound_pod *pod = pr_alloc(sizeof *pod);
    struct pod_group *group = find_group(pods, key);

    if (!group) {
        group = pr_alloc(sizeof *group);
        group->key = pr_strdup(key);
        HASH_ADD_KEYPTR(hh, pods->groups, group->key, strlen(key), group);
    }
    *pod = facts;
    pod->group = group;
    DL_APPEND(group->pods, pod);
    HASH_ADD(hh, pods->by_uid, uid, sizeof pod->uid, pod);
}

/* The caller frees it. NULL for a pod that is not kept. */
static char *key_of(const json_t *pod)
{
    if (*pr_json_text_or(pod, "spec.nodeName", "") ||
        strcmp(pr_json_text_or(pod, "status.phase", "Pending"), "Pending") != 0)
        return NULL;
    const json_t *scheduled = pr_json_condition(json_object_get(pod, "status"), "PodScheduled");
    char *key = pr_consumed_consumer_set(pod);

    if (!key)
        key = pr_workload_key_of_pod(pod);
    if (!key && pr_same_text(pr_json_text(scheduled, "reason"), "SchedulingGated"))
        key = pr_strdup(pr_json_text_or(pod, "metadata.namespace", "default"));
    return key;
}

bool pr_unbound_pods_put(struct pr_unbound_pods *pods, const json_t *pod, uint64_t listed)
{
    struct unbound_pod *known = find_pod(pods, pod);
    char *key = key_of(pod);
    const struct pr_footprint *footprint = key ? pr_footprint_of_pod(pod, NULL) : NULL;
    bool is_news = footprint && !(known && strcmp(known->group->key, key) == 0);

    if (known)
        forget(pods, known);
    if (footprint)
        add(pods, key,
            (struct unbound_pod){ .uid = uid_of(pod), .footprint = footprint, .listed = listed });
    free(key);
    return is_news;
}

void pr_unbound_pods_remove(struct pr_unbound_pods *pods, const json_t *pod)
{
    struct unbound_pod *known = find_pod(pods, pod);

    if (known)
        forget(pods, known);
}

void pr_unbound_pods_sweep(struct pr_unbound_pods *pods, uint64_t listed_before)
{
    struct unbound_pod *pod = NULL, *next = NULL;

    HASH_ITER (hh, pods->by_uid, pod, next)
        if (pod->listed < listed_before)
            forget(pods, pod);
}

static bool covers(const struct pr_footprint *pod, const struct pr_footprint *booked)
{
    for (size_t i = 0; pod->requests != booked->requests && i < booked->request_count; i++)
        if (pr_amount_of(pod->requests, pod->request_count, booked->requests[i].resource) <
            booked->requests[i].value)
            return false;
    return true;
}

int64_t pr_unbound_pods_take(struct pr_unbound_pods *pods, const struct pr_request *request,
                             const struct pr_footprint *booked, bool gated, int64_t most)
{
    const char *const keys[] = {
        request->consumer_set ? request->consumer_set->key : NULL,
        request->workload ? request->workload->key : NULL,
        gated ? request->booking.namespace_name : NULL,
    };
    int64_t taken = 0;

    /* Pods of the very size go first, so that a set of small pods leaves the large to theirs. */
    for (size_t i = 0; i < 2 * PR_COUNT(keys); i++) {
        const struct pod_group *group = find_group(pods, keys[i % PR_COUNT(keys)]);

        for (struct unbound_pod *pod = group ? group->pods : NULL; pod && taken < most;
             pod = pod->next) {
            if (pod->tally == pods->tally ||
                (i < PR_COUNT(keys) ? pod->footprint->requests != booked->requests
                                    : !covers(pod->footprint, booked)))
                continue;
            pod->tally = pods->tally;
            taken++;
        }
    }
    return taken;
}
