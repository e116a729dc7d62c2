/* Which pods are a booking's own: an index from the key that a pod names to its request. */
#ifndef PR_REQUESTS_CONSUMERS_H
#define PR_REQUESTS_CONSUMERS_H

#include "requests/requests.h"

/* A bound pod that names a request, or owns a Reservation. */
struct pr_consumer {
    UT_hash_handle hh;
    struct pr_consumer *prev, *next;
    struct pr_consumer_set *consumer_set;
    char *uid;
    char *name;
    const char *node; /* interned */
    const struct pr_footprint *footprint;
    uint64_t mark;
    uint64_t version;
    uint64_t served; /* the hash of the uid of the request whose place it took, or 0 */
    uint64_t listed;
    pr_millis bound_at;
    pr_millis annotate_at; /* steady; PR_NEVER if it bears its annotation */
    bool pinned_by_kueue;
    bool finished;
    bool gone;
};

struct pr_consumer_set {
    UT_hash_handle hh;
    char *key;
    struct pr_request *request; /* or NULL */
    struct pr_consumer *consumers;
    struct pr_unbound_pod *unbound; /* see unbound_pods.h */
};

static inline bool pr_consumer_is_running(const struct pr_consumer *consumer)
{
    return !consumer->gone && !consumer->finished;
}

static inline struct pr_consumer *pr_first_consumer(const struct pr_request *request)
{
    return request->consumer_set ? request->consumer_set->consumers : NULL;
}

/* Keys of consumer sets. The caller frees each; NULL if the pod has none. */
/* Of the ProvisioningRequest that it names, in either spelling. */
char *pr_consumed_consumer_set(const json_t *pod);
char *pr_workload_key_of_pod(const json_t *pod);
/* Of the request that it names, or else whose Workload it names. */
char *pr_consumer_set_of_pod(const struct pr_requests *requests, const json_t *pod);
/* Of a request on the node that it matches without naming it. */
char *pr_consumer_set_matching(struct pr_requests *requests, const json_t *pod, const char *node,
                               pr_millis bound_at);

/* The second makes it if there is none. The first may be given NULL. */
struct pr_consumer_set *pr_consumer_set_find(const struct pr_requests *requests, const char *key);
struct pr_consumer_set *pr_consumer_set_named(struct pr_requests *requests, const char *key);
void pr_consumer_set_free_if_empty(struct pr_requests *requests, struct pr_consumer_set *set);

/* For a pod that is gone. Its place stays consumed, so it is kept while that can matter. */
void pr_consumer_release(struct pr_requests *requests, struct pr_consumer *consumer);
void pr_consumer_set_drop_gone(struct pr_consumer_set *set);
/* Whether it is in the set of a Workload whose request is not known yet. */
bool pr_consumer_awaits_request(const struct pr_consumer *consumer);

void pr_consumer_set_join(struct pr_requests *requests, struct pr_request *request);
void pr_consumer_set_leave(struct pr_requests *requests, struct pr_request *request);
/* Of the pod sets that Kueue merges, only the first names the request. The others
 * name the Workload that owns it, and so are its pods until the booking ends. */
void pr_consumer_set_follow_workload(struct pr_requests *requests, struct pr_request *request,
                                     const json_t *object);

/* The key and the result may be NULL. */
struct pr_request *pr_consumer_set_request(const struct pr_requests *requests, const char *key);
/* The latest request of a Workload, until that request has ended; or NULL. */
struct pr_request *pr_request_of_workload(const struct pr_requests *requests,
                                          const char *namespace_name, const char *name);

#endif
