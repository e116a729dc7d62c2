/* Which pods are a booking's own. */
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
};

static inline bool pr_consumer_is_running(const struct pr_consumer *consumer)
{
    return !consumer->gone && !consumer->finished;
}

/* Of the pod sets that Kueue merges, only the first names the request. The others
 * name the Workload that owns it, and so are its pods until the booking ends. */
void pr_consumer_set_follow_workload(struct pr_requests *requests, struct pr_request *request,
                                     const json_t *object);

/* The caller frees the key of the ProvisioningRequest that a pod is for, in either way; or NULL. */
char *pr_consumer_set_of_pod(const struct pr_requests *requests, const json_t *pod);

void pr_consumers_put_pod(struct pr_requests *requests, const json_t *pod);
void pr_consumers_remove_pod(struct pr_requests *requests, const json_t *pod);
void pr_consumers_sweep(struct pr_requests *requests, uint64_t listed_before);
void pr_consumer_set_join(struct pr_requests *requests, struct pr_request *request);
void pr_consumer_set_leave(struct pr_requests *requests, struct pr_request *request);
struct pr_request *pr_consumer_set_request(const struct pr_requests *requests,
                                           const char *key); /* or NULL */
/* The latest request of a Workload, until that request has ended; or NULL. */
struct pr_request *pr_request_of_workload(const struct pr_requests *requests,
                                          const char *namespace_name, const char *name);
bool pr_has_running_pods(const struct pr_request *request);

#endif
