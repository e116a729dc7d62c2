#include "requests/unbound_pods.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "requests/consumers.h"

struct pr_unbound_pod {
    UT_hash_handle hh;
    uint64_t uid; /* its hash */
    struct pr_unbound_pod *prev, *next;
    struct pr_consumer_set *set; /* NULL, like the footprint, if it is only a nominee */
    const struct pr_footprint *footprint;
    struct nominee *nominee; /* or NULL */
    uint64_t listed;
    uint64_t tally; /* the latest that took it */
};

static uint64_t uid_of(const json_t *object)
{
    return pr_stable_hash(pr_json_text_or(object, "metadata.uid", ""));
}

static struct pr_unbound_pod *find_pod(const struct pr_requests *requests, const json_t *object)
{
    uint64_t uid = requests->unbound_pods ? uid_of(object) : 0;
    struct pr_unbound_pod *pod = NULL;

    HASH_FIND(hh, requests->unbound_pods, &uid, sizeof uid, pod);
    return pod;
}

static void forget(struct pr_requests *requests, struct pr_unbound_pod *pod, bool unlisted)
{
    if (!pod)
        return;
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
    HASH_DELETE(hh, requests->unbound_pods, pod);
    if (pod->nominee)
        pr_nominee_destroy(requests, pod->nominee, unlisted);
    if (pod->set) {
        DL_DELETE(pod->set->unbound, pod);
        pr_consumer_set_free_if_empty(requests, pod->set);
    }
    pr_footprint_unref(pod->footprint);
    free(pod);
}

/* That of its consumer set; for a gated pod that names none, its namespace. The caller frees it.
 * NULL for a pod that no quota check asks for. */
static char *key_of(const json_t *pod)
{
    if (strcmp(pr_json_text_or(pod, "status.phase", "Pending"), "Pending") != 0)
        return NULL;
    const json_t *scheduled = pr_json_condition(json_object_get(pod, "status"), "PodScheduled");
    char *key = pr_consumed_consumer_set(pod);

    if (!key)
        key = pr_workload_key_of_pod(pod);
    if (!key && pr_same_text(pr_json_text(scheduled, "reason"), "SchedulingGated"))
        key = pr_strdup(pr_json_text_or(pod, "metadata.namespace", "default"));
    return key;
}

bool pr_unbound_pods_put(struct pr_requests *requests, const json_t *pod)
{
    struct pr_unbound_pod *known = find_pod(requests, pod);
    char *key = key_of(pod);
    const struct pr_footprint *footprint = key ? pr_footprint_of_pod(pod, NULL) : NULL;
    bool is_news = footprint && !(known && known->set && strcmp(known->set->key, key) == 0);

    forget(requests, known, false);
    struct nominee *nominee = pr_nominee_create(requests, pod);

    if (footprint || nominee) {
        struct pr_unbound_pod *added = pr_alloc(sizeof *added);

        *added =
            (struct pr_unbound_pod){ .uid = uid_of(pod),
                                     .set = footprint ? pr_consumer_set_named(requests, key) : NULL,
                                     .footprint = footprint,
                                     .nominee = nominee,
                                     .listed = *requests->sequence };
        if (added->set)
            DL_APPEND(added->set->unbound, added);
        HASH_ADD(hh, requests->unbound_pods, uid, sizeof added->uid, added);
    }
    free(key);
    return is_news;
}

void pr_unbound_pods_remove(struct pr_requests *requests, const json_t *pod)
{
    forget(requests, find_pod(requests, pod), false);
}

void pr_unbound_pods_sweep(struct pr_requests *requests, uint64_t listed_before)
{
    struct pr_unbound_pod *pod = NULL, *next = NULL;

    HASH_ITER (hh, requests->unbound_pods, pod, next)
        if (pod->listed < listed_before)
            forget(requests, pod, true);
}

static bool covers(const struct pr_footprint *pod, const struct pr_footprint *booked)
{
    for (size_t i = 0; pod->requests != booked->requests && i < booked->request_count; i++)
        if (pr_amount_of(pod->requests, pod->request_count, booked->requests[i].resource) <
            booked->requests[i].value)
            return false;
    return true;
}

int64_t pr_unbound_pods_take(struct pr_requests *requests, const struct pr_request *request,
                             const struct pr_footprint *booked, bool gated, int64_t most)
{
    const struct pr_consumer_set *const sets[] = {
        request->consumer_set,
        request->workload,
        gated ? pr_consumer_set_find(requests, request->booking.namespace_name) : NULL,
    };
    int64_t taken = 0;

    /* Pods of the very size go first, so that a set of small pods leaves the large to theirs. */
    for (size_t i = 0; i < 2 * PR_COUNT(sets); i++) {
        const struct pr_consumer_set *set = sets[i % PR_COUNT(sets)];

        for (struct pr_unbound_pod *pod = set ? set->unbound : NULL; pod && taken < most;
             pod = pod->next) {
            if (pod->tally == requests->quota_tally ||
                (i < PR_COUNT(sets) ? pod->footprint->requests != booked->requests
                                    : !covers(pod->footprint, booked)))
                continue;
            pod->tally = requests->quota_tally;
            taken++;
        }
    }
    return taken;
}
