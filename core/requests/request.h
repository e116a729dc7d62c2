/* A ProvisioningRequest or a Reservation, in the terms that they share. */
#ifndef PR_REQUESTS_REQUEST_H
#define PR_REQUESTS_REQUEST_H

#include "base/hash.h"
#include "plugin/call.h"
#include "queue/queue.h"
#include "requests/kind.h"
#include "requests/outlook.h"

#define PR_REASON_FOUND "CapacityIsFound"
#define PR_REASON_EXPIRED "Expired"
#define PR_REASON_NO_PODS "FailedToCreatePods"
#define PR_REASON_UNCHECKED "FailedToCheckCapacity"
#define PR_REASON_TIME "CapacityReservationTimeExpired"
#define PR_REASON_CONSUMED "CapacityBookingConsumed"
#define PR_REASON_LOST "CapacityLost"

/* What a status says, or is to say. It owns its fields. */
struct pr_state {
    enum pr_stage stage;
    char *reason; /* these two are NULL for PR_STAGE_NEW */
    char *message;
    json_t *details;           /* or NULL; never changed once set */
    struct pr_record *record;  /* or NULL */
    pr_millis booking_time;    /* of a grant that is not stored yet */
    uint64_t refusal_digest;   /* see pr_outlook_digest(); or 0 */
    pr_millis estimated_start; /* wall, as its message gives it; or 0 */
};

/* Keeps refusal_digest over a restart. One that no longer matches costs one write. */
#define PR_CAUSE_DETAIL "provreq.cause"

struct pr_spec {
    const char *class_name; /* interned, like the next four, which may be NULL */
    const char *processor_instance;
    const char *topology_key;
    const char *workload;       /* the name of the Kueue Workload that owns it */
    const char *priority_class; /* of an inline template */
    struct pr_set_spec *sets;
    size_t set_count;
    bool no_retry;
    bool fail_if_never_fits;
    bool reusable;          /* a Reservation that outlives its first owner */
    pr_millis booking_time; /* 0 for the class's own */
    pr_millis deadline;     /* wall, or PR_NEVER; it also ends a Reservation's booking */
    const char *bad_reason; /* set if it cannot be served as it is written */
    char *bad_message;
    struct pr_owner_matchers *owner_matchers; /* of a Reservation */
};

/* An object's status as it was read. */
struct pr_reading {
    struct pr_state state;
    pr_millis settled; /* wall: when it was granted or failed; a Reservation: its latest phase */
    bool accepted;
    bool kept; /* it is never garbage-collected */
    enum pr_record_result record_result;
    uint64_t details_digest; /* of the details as they are stored, record and all */
};

static inline bool pr_record_is_unreadable(const struct pr_reading *reading)
{
    return reading->record_result == PR_RECORD_CORRUPT || reading->record_result == PR_RECORD_NEWER;
}

/* A wall time, pinned to the steady clock when it was learnt. */
struct pr_due {
    pr_millis wall;
    pr_millis steady;
};

enum pr_commit_mode {
    PR_COMMIT_SETTLED,   /* takes no room that the stored record has not */
    PR_COMMIT_TENTATIVE, /* takes room, to be confirmed */
    PR_COMMIT_CONFIRMED, /* confirms a tentative booking */
    PR_COMMIT_DIRECT,    /* takes room for good, no other instance being there */
};

/* The one write under way. The request does nothing else until its watch shows a new version. */
struct pr_in_flight_write {
    struct pr_state state;
    bool deletes;
    enum pr_commit_mode commit_mode;
    uint64_t ticket; /* 0 once it is answered */
    uint64_t epoch;
    pr_millis began;
    pr_millis valid_until; /* for the last two commit modes */
    pr_millis again_at;
    unsigned failures;
    bool may_have_landed;
    bool acknowledged;
    bool direct; /* was ever sent as PR_COMMIT_DIRECT */
};

/* A verdict that waits for the watch to show its tentative booking. */
struct pr_unconfirmed_verdict {
    struct pr_state state;
    uint64_t token;
    pr_millis valid_until;
};

/* Marks an ended request whose class chose to keep its unused nodes. */
#define PR_KEEP_NODES_DETAIL "provreq.keepNodes"

struct pr_request {
    UT_hash_handle hh;
    struct pr_booking booking; /* also has the request's kind, uid, namespace and name */
    char *version;
    uint64_t first_version; /* as a number, when this instance first saw it */
    char *text;             /* the kept part of the object, which is far smaller as text */
    json_t *object;         /* that text parsed, while it is needed */
    pr_millis created;
    struct pr_spec spec;
    struct pr_reading stored;
    struct pr_class *class; /* NULL if it is somebody else's */
    struct pr_consumer_set *consumer_set;
    struct pr_consumer_set *workload; /* leads here from the Workload that owns it, or NULL */
    struct pr_pod_info **pod_infos;   /* one for each set of the spec, or NULL */

    struct pr_record *local;     /* stands in for a stored record that is missing or unreadable */
    struct pr_record *effective; /* what counts now: less the places that pods have taken */
    struct pr_in_flight_write *in_flight;
    struct pr_unconfirmed_verdict *unconfirmed;
    struct pr_grace *grace; /* NULL unless it waits for disrupted nodes */

    struct pr_queue_entry queued;
    struct pr_outlook outlook;
    struct pr_request *dirty_prev, *dirty_next;

    struct pr_due due;   /* its deadline; once it has ended, its garbage collection */
    struct pr_due until; /* the end of its booking */
    uint64_t listed;     /* the engine's sequence when the object was last seen */

    /* Decisions. All times from here on are steady ones, and 0 if not set. */
    pr_millis retry_at;       /* it is decided again by then */
    pr_millis hold_off_until; /* and not before this */
    pr_millis back_off_until; /* nor before this, once it has given up its room */
    pr_millis missing_since;  /* of its template */
    pr_millis
        permit_booking_time; /* how long a grant will last that waits for its room to be held */
    int64_t fit;             /* pods, at the latest one; or -1 */
    unsigned refusals;       /* in a row */

    /* The two-phase commit. */
    unsigned lost_tentatives;
    pr_millis tentative_seen;
    uint64_t tentative_order;     /* the engine's sequence at that time */
    pr_millis unsettled_since;    /* a final "no" has waited for other bookings to settle */
    uint64_t foreign_pod_version; /* of its record, and proved not to be this cluster's; or 0 */

    /* The upkeep of its booking. */
    uint64_t supply_digest;       /* of its upcoming nodes and orders, at its last recheck */
    pr_millis place_again_at;     /* if `local` fell short on an outdated state; or PR_NEVER */
    pr_millis store_at;           /* for the pods that have come since its record was stored */
    int64_t pods_until_reconcile; /* so many more may come before the booking is looked at again */

    /* Its class's `expire`. */
    enum {
        PR_EXPIRY_NONE,
        PR_EXPIRY_OWED,
        PR_EXPIRY_DONE
    } expiry;
    enum pr_ending ending;
    char *end_message; /* what it said of a grant's end, or NULL */
    bool keeps_nodes;  /* it chose that unused nodes are not given back */

    bool undecided;     /* something has changed for it since its class was last called */
    bool needs_recheck; /* its booked room may be gone since that was last verified */
    bool pending;       /* its class has begun something that `expire` must undo */
    bool has_orders;    /* the supply knows of some */
    bool has_strays; /* pods have ended or are away from its places, and that is not stored yet */
    bool record_is_full; /* its further pods cannot be stored */
    bool lacks_room;     /* its latest refusal was for room, which pods that leave could make */
    bool narrowed;       /* its class then allowed only some nodes */
    bool unprotectable;  /* the latest search found no nodes to keep for it */
    bool overstays;      /* its class needs room for longer than its spec shows: no backfill */
    bool is_reduced;     /* its latest pod infos were from pr_load_reduced_pod_infos() */
    bool deleted;
};

static inline const struct pr_request_kind *pr_request_kind_of(const struct pr_request *request)
{
    return pr_request_kind(request->booking.kind);
}

static inline struct pr_request *pr_request_of(struct pr_booking *booking)
{
    return (struct pr_request *)(void *)((char *)booking - offsetof(struct pr_request, booking));
}

/* Only these set the two flags. They queue nothing: see pr_requeue() and pr_recheck(). */
static inline void pr_mark_undecided(struct pr_request *request)
{
    request->undecided = true;
}

static inline void pr_mark_decided(struct pr_request *request)
{
    request->undecided = false;
}

static inline void pr_mark_for_recheck(struct pr_request *request)
{
    request->needs_recheck = true;
}

static inline void pr_mark_rechecked(struct pr_request *request)
{
    request->needs_recheck = false;
}

static inline bool pr_stage_is_final(enum pr_stage stage)
{
    return stage == PR_STAGE_ENDED || stage == PR_STAGE_FAILED;
}

/* "ProvisioningRequest default/job", for logs. */
struct pr_request_title {
    char text[352];
};

struct pr_request_title pr_request_title(const struct pr_request *request);

/* Keeps, in one flat object, the `labels`, `annotations` and `ownerReferences`, and what its kind
 * adds. Returns whether the spec must be read: it is the first, or has been edited. */
bool pr_request_keep_object(struct pr_request *request, const json_t *object);
void pr_keep_field(json_t *kept, const json_t *from, const char *key);
const json_t *pr_request_object(struct pr_request *request); /* borrowed until the next call */
void pr_request_drop_object(struct pr_request *request);
void pr_request_drop_pod_infos(struct pr_request *request);
void pr_unconfirmed_drop(struct pr_request *request);

void pr_spec_refuse(struct pr_spec *spec, const char *reason, const char *format, ...)
    PR_PRINTF(3, 4);
void pr_spec_clear(struct pr_spec *spec);

/* Copies the texts. */
void pr_state_say(struct pr_state *state, enum pr_stage stage, const char *reason,
                  const char *message);
void pr_state_set_flag(struct pr_state *state, const char *detail); /* to "true" */
bool pr_state_says_the_same(const struct pr_state *a, const struct pr_state *b);
struct pr_state pr_state_copy(const struct pr_state *state);
void pr_state_clear(struct pr_state *state);

/* Between a state and the map of strings that stores its details and record. */
void pr_reading_take_details(struct pr_reading *reading, const json_t *stored,
                             struct pr_error *err);
json_t *pr_state_details(const struct pr_state *state, struct pr_error *err);
uint64_t pr_details_digest(const json_t *details); /* never to be stored */

/* Borrowed. The condition of that type, which is added to the status's list if that has none. */
json_t *pr_ensure_condition(json_t *status, const char *type);

/* remarks.c. Adds to an answer's message which parameters did not work as written. */
void pr_add_remarks(const struct pr_request *request, struct pr_call *call, enum pr_answer answer);

#endif
