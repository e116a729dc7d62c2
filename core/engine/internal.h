/* What the engine's files share. docs/architecture.md shows how they work together. */
#ifndef PR_ENGINE_INTERNAL_H
#define PR_ENGINE_INTERNAL_H

#include "engine/observer.h"
#include "engine/queueing.h"
#include "plugin/call.h"

/* A claim may be confirmed for this long after it was sent; others honour it three times as long.
 */
#define PR_CONFIRM_WINDOW (20 * PR_SECOND)
#define PR_TENTATIVE_LAPSE (60 * PR_SECOND)
/* How far the wall clocks of two instances may differ. */
#define PR_CLOCK_SLACK (5 * PR_SECOND)
/* Room held while a class waits is stored for this long, and renewed at half time. */
#define PR_PENDING_HOLD (30 * PR_MINUTE)
/* What Cluster Autoscaler's grants, which store no time, are good for. */
#define PR_FOREIGN_BOOKING_TIME (10 * PR_MINUTE)
#define PR_LONGEST_RETRY (10 * PR_MINUTE)

enum {
    PR_MAX_WRITES = 128
};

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
    bool finished;
    bool gone;
};

struct pr_consumer_set {
    UT_hash_handle hh;
    char *key;
    struct pr_request *request; /* or NULL */
    struct pr_consumer *consumers;
};

struct pr_dry_runs;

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

    struct pr_request *requests; /* by uid */
    struct pr_request *dirty;    /* their holds are to be worked out again */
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

    struct pr_consumer_set *consumer_sets;
    struct pr_consumer *consumers; /* by uid; not those that are gone */
    struct pr_nominees *nominees;  /* NULL while there are none */

    struct pr_bitmap dirty_nodes; /* booked nodes whose room may have shrunk */
    bool booking_own;             /* holds rise by a placement that was just checked */
    struct pr_dry_runs *dry_runs;
    struct pr_long_search *searches; /* by uid, oldest first */
    uint64_t changes;                /* counts what could undo a refusal */
    uint64_t surveyed_changes;       /* their count when the supply was last updated */
    pr_millis survey_by; /* steady: when it is updated, and may resize, however long the queue */
};

/* engine.c */
void pr_engine_read_clock(struct pr_engine *engine);
uint64_t pr_engine_random(struct pr_engine *engine);
pr_millis pr_due_at(const struct pr_engine *engine, struct pr_due *due, pr_millis wall);

/* cache_sync.c */
bool pr_cache_is_fresh(struct pr_engine *engine, enum pr_kind kind, uint64_t since);
/* Nothing is written until the pods that its stored record counts on have been seen. */
void pr_await_pods(struct pr_engine *engine, struct pr_request *request);
/* Whether the pods are certainly known as of that time or later. */
bool pr_pods_are_newer(const struct pr_engine *engine, pr_millis wall);
/* pr_cache_is_fresh() for every kind of request but `except`. */
bool pr_request_caches_are_fresh(struct pr_engine *engine, enum pr_kind except, uint64_t since);
/* Whether the view is good enough to act on; if not, lowers *again to when to ask again. */
bool pr_caches_allow_writes(struct pr_engine *engine, pr_millis *again);
uint64_t pr_version_number(const char *version);

/* event_handlers.c */
struct pr_request *pr_request_find(const struct pr_engine *engine, const char *uid);
int pr_request_put(struct pr_engine *engine, enum pr_kind kind, const json_t *object,
                   struct pr_error *err);
void pr_request_remove(struct pr_engine *engine, struct pr_request *request);
/* The class name that its class matched and is told; NULL if it is somebody else's. */
const char *pr_request_routed_name(const struct pr_engine *engine,
                                   const struct pr_request *request);
void pr_request_route(struct pr_engine *engine, struct pr_request *request);
void pr_request_destroy(struct pr_engine *engine, struct pr_request *request);

/* consumers.c */
void pr_consumers_put_pod(struct pr_engine *engine, const json_t *pod);
void pr_consumers_remove_pod(struct pr_engine *engine, const json_t *pod);
void pr_consumers_sweep(struct pr_engine *engine, uint64_t listed_before);
void pr_consumer_set_join(struct pr_engine *engine, struct pr_request *request);
void pr_consumer_set_leave(struct pr_engine *engine, struct pr_request *request);
struct pr_request *pr_consumer_set_request(const struct pr_engine *engine,
                                           const char *key); /* or NULL */
bool pr_has_running_pods(const struct pr_request *request);

/* consumption.c */
/* Lets the request's pods take places: only those that they are running on, or `anywhere`. Returns
 * whether a pod is left that could take one in the second way. */
bool pr_consume_places(const struct pr_engine *engine, const struct pr_request *request,
                       struct pr_record *record, bool anywhere);

/* ledger_sync.c */
void pr_ledger_sync_touch(struct pr_engine *engine, struct pr_request *request);
void pr_ledger_sync_update(struct pr_engine *engine, struct pr_request *request);
void pr_ledger_sync_flush(struct pr_engine *engine);
pr_millis pr_booking_time(const struct pr_request *request); /* of an own one */
/* The steady time at which its booking ends, and at which it stops counting even unended. */
pr_millis pr_booking_ends(const struct pr_engine *engine, struct pr_request *request);
pr_millis pr_booking_lapses(const struct pr_engine *engine, struct pr_request *request);

/* job.c */
struct pr_task {
    struct pr_pod_set sets[PR_MAX_POD_SETS];
    struct pr_pod_info *stand_ins[PR_MAX_POD_SETS];
    struct pr_bitmap candidates;
    struct pr_job job;
    bool exact; /* no shape is a stand-in */
};

enum pr_pod_info_result pr_request_load_pod_infos(const struct pr_engine *engine,
                                                  struct pr_request *request, struct pr_error *err);
/* With its shapes loaded: a record without places, and with its bound pods counted. */
struct pr_record *pr_request_blank_record(const struct pr_engine *engine,
                                          const struct pr_request *request);
/* The job of the pods that are not bound yet, and that of a record's places. */
void pr_task_for_request(const struct pr_engine *engine, struct pr_request *request,
                         const struct pr_record *record, struct pr_task *task);
void pr_task_for_places(const struct pr_engine *engine, struct pr_request *request,
                        const struct pr_record *record, struct pr_task *task);
void pr_task_clear(struct pr_task *task);
void pr_record_take_placement(const struct pr_engine *engine, struct pr_record *record,
                              const struct pr_placement *placement);
/* Renames the slots that have arrived. Returns whether any are still to come. */
bool pr_record_follow_supply(const struct pr_engine *engine, struct pr_record *record);
struct pr_call pr_call_for(struct pr_engine *engine, struct pr_request *request,
                           const struct pr_task *task);

void pr_call_end(struct pr_call *call); /* frees its record and details too */

/* commit.c */
typedef bool pr_yields(const struct pr_request *other, const struct pr_request *request);
/* Whether the record's places are there, if the bookings that yield to it are left out. */
bool pr_room_holds(struct pr_engine *engine, struct pr_request *request,
                   const struct pr_record *record, pr_yields *yields);
/* Whether its places on one node are surely still there: far cheaper, for a wide booking. */
bool pr_room_holds_on(struct pr_engine *engine, struct pr_request *request, pr_node_id node);
/* Stores a state, by way of a claim if need be. Takes it over. */
void pr_commit(struct pr_engine *engine, struct pr_request *request, struct pr_state *state);
/* Returns whether the request's turn is over. */
bool pr_confirm(struct pr_engine *engine, struct pr_request *request);
void pr_send_tentative_instead(struct pr_engine *engine, struct pr_request *request);
void pr_unconfirmed_drop(struct pr_request *request);
/* Whether a final "no" should wait a moment for other bookings to settle. */
bool pr_waits_to_settle(struct pr_engine *engine, struct pr_request *request);

/* writes.c */
void pr_send(struct pr_engine *engine, struct pr_request *request,
             struct pr_in_flight_write in_flight);
void pr_send_again(struct pr_engine *engine, struct pr_request *request);
/* For one that may not write: a write that cannot land any more must neither hold room nor keep
 * other instances waiting. */
void pr_withdraw_unsent(struct pr_engine *engine, struct pr_request *request);
void pr_in_flight_drop(struct pr_engine *engine, struct pr_request *request);

/* reconcile.c */
void pr_reconcile(struct pr_engine *engine, struct pr_request *request);
/* Ends a booking or an attempt for good. */
void pr_finish(struct pr_engine *engine, struct pr_request *request, enum pr_ending ending,
               const char *reason, const char *message);
/* Tells the class. Returns whether it is done. */
bool pr_expire(struct pr_engine *engine, struct pr_request *request, enum pr_ending ending);

/* decide.c and sync_granted.c */
void pr_decide(struct pr_engine *engine, struct pr_request *request);
void pr_place_locally(struct pr_engine *engine, struct pr_request *request);
void pr_sync_granted(struct pr_engine *engine, struct pr_request *request);

#endif
