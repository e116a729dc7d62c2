/* The cache of all requests, whoever owns them, and what the engine lends to the code here. */
#ifndef PR_REQUESTS_REQUESTS_H
#define PR_REQUESTS_REQUESTS_H

#include "requests/forecast.h"
#include "requests/nominees.h"

/* How far the wall clocks of two instances may differ. */
#define PR_CLOCK_SLACK (5 * PR_SECOND)

/* How current one kind's informer cache is. */
struct pr_cache_state {
    bool listed;
    bool listing;
    bool stale;
    enum pr_kind_state state;
    uint64_t asked; /* the sequence at which a new list was asked for, until it begins */
    uint64_t serving;
    uint64_t began;
    uint64_t fresh; /* it shows all that was stored before this sequence */
};

/* Nodes that new bookings keep off for a while: see holding.h. */
struct pr_withheld_nodes {
    struct pr_bitmap nodes;
    pr_millis until; /* steady */
};

struct pr_task;

struct pr_requests {
    struct pr_request *by_uid;
    struct pr_request *dirty; /* their holds are to be worked out again */
    struct pr_consumer_set *consumer_sets;
    struct pr_consumer *consumers; /* by uid; not those that are gone */
    struct pr_nominees nominees;
    struct pr_unbound_pod *unbound_pods; /* by uid */
    uint64_t quota_tally;
    json_t *quota_awaited; /* its keys are the namespaces in which a request waits for quota */
    pr_millis next_quota_requeue;
    struct pr_dry_runs *dry_runs;
    struct pr_withheld_nodes avoided, kept;
    struct pr_preempted_room *preemptions;
    struct pr_forecast forecast;

    /* Borrowed from the engine. */
    struct pr_cluster *cluster;
    struct pr_ledger *ledger;
    struct pr_supply *supply;
    struct pr_queue *queue;
    const struct pr_engine_settings *settings;
    const struct pr_cache_state *caches; /* by kind */
    const struct pr_instant *now;
    const bool *leading;
    uint64_t *sequence;
    bool has_admission;
    struct pr_engine *engine;                            /* only to be passed to the next three */
    void (*write)(struct pr_engine *, struct pr_write);  /* sets `not_after` to the lease's end */
    void (*review_node)(struct pr_engine *, pr_node_id); /* a booking on it has new terms */
    /* Narrows the task's candidates as the request's class would. */
    void (*narrow)(struct pr_engine *, struct pr_request *, struct pr_task *);
};

/* The uid and the result may be NULL. */
struct pr_request *pr_request_find(const struct pr_requests *requests, const char *uid);

/* A wall time on the steady clock. `due` keeps it there if the wall clock is stepped. */
pr_millis pr_due_at(const struct pr_requests *requests, struct pr_due *due, pr_millis wall);
uint64_t pr_version_number(const char *version);

/* pod_events.c. Each comes after the cluster has seen the same event. */
void pr_requests_put_pod(struct pr_requests *requests, const json_t *pod);
void pr_requests_remove_pod(struct pr_requests *requests, const json_t *pod);
void pr_requests_sweep_pods(struct pr_requests *requests, uint64_t listed_before);

/* After a restore of etcd, pods that are gone may never have been bound. Their places are free
 * only where the restored record says so. */
void pr_requests_forget_gone_pods(struct pr_requests *requests);

/* gauges.c. `now` is a wall time. */
void pr_requests_set_gauges(const struct pr_requests *requests, pr_millis now);

#endif
