/* The engine's state, for its own files alone. */
#ifndef PR_ENGINE_INTERNAL_H
#define PR_ENGINE_INTERNAL_H

#include "engine/observer.h"

enum {
    PR_MAX_WRITES = 128
};

struct pr_engine {
    struct pr_engine_io io;
    struct pr_engine_settings settings; /* its strings are interned */
    struct pr_cluster *cluster;
    struct pr_ledger *ledger;
    struct pr_supply *supply;
    struct pr_queue *queue;
    struct pr_observation *observations;
    struct pr_instant now;
    pr_millis started; /* wall */
    uint64_t sequence; /* orders what this instance learns */
    uint64_t random;

    struct pr_requests *requests;
    struct pr_request *writing[PR_MAX_WRITES];
    size_t write_count;
    size_t direct_writes;

    struct pr_cache_state caches[PR_KIND_COUNT];
    uint64_t pod_version;
    uint64_t awaited_pod_version;
    uint64_t awaited_sequence;
    pr_millis awaited_since;
    bool pods_unmatched; /* some came before the Reservations that they may own */

    pr_millis lead_until;
    bool leading;
    uint64_t sole_leader_since; /* a sequence, or 0 */

    struct pr_bitmap dirty_nodes;    /* booked nodes whose room may have shrunk */
    struct pr_long_search *searches; /* by uid, oldest first */
    uint64_t changes;                /* counts what could undo a refusal */
    uint64_t synced_changes;         /* their count when the supply was last updated */
    pr_millis
        supply_sync_by; /* steady: when it is updated, and may resize, however long the queue */
};

/* Where each new version of a request enters the loop. */
void pr_take_request(struct pr_engine *engine, struct pr_request *request, const json_t *object);

#endif
