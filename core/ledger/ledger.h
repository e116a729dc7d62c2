/* The ledger: the bookings of all shards, and their holds on the cluster's nodes. */
#ifndef PR_LEDGER_LEDGER_H
#define PR_LEDGER_LEDGER_H

#include "ledger/record.h"
#include "model/cluster.h"

struct pr_ledger;

struct pr_hold {
    pr_node_id node;
    const struct pr_footprint *footprint;
    int64_t count;
};

enum pr_standing {
    PR_STANDING_TENTATIVE, /* not confirmed: it yields to pending and granted bookings */
    PR_STANDING_PENDING,   /* held while its class waits for something */
    PR_STANDING_GRANTED,
};

/* Lives inside its request, which sets the fields down to `until`; the rest is the ledger's. */
struct pr_booking {
    enum pr_kind kind;
    const char *uid;
    const char *namespace_name;
    const char *name;
    const char *class_name;
    bool own;
    bool open; /* pods are not kept out of it */
    enum pr_standing standing;
    pr_millis since;
    pr_millis until;

    struct pr_hold *holds; /* by node id */
    size_t hold_count;
    struct pr_booking *prev, *next;
};

/* Whether the caller has just checked that the places that it adds have room. */
enum pr_verification {
    PR_UNVERIFIED,
    PR_VERIFIED,
};

struct pr_ledger_observer {
    void *context;
    /* Holds on the node changed by `change.count`. Must not change the ledger. */
    void (*changed)(void *context, struct pr_hold change, enum pr_verification verification);
    /* The name of the node that has arrived for an upcoming node; else `place` itself. */
    const char *(*resolve)(void *context, const char *place);
};

struct pr_ledger *pr_ledger_create(struct pr_cluster *cluster,
                                   const struct pr_ledger_observer *observer); /* or NULL */
void pr_ledger_destroy(struct pr_ledger *ledger);

/* Makes the booking hold, on each node, the larger of the two records' places: what is stored,
 * and what a write under way may store. Either may be NULL; with both NULL it holds nothing. */
void pr_ledger_set(struct pr_ledger *ledger, struct pr_booking *booking,
                   const struct pr_record *stored, const struct pr_record *sent,
                   enum pr_verification verification);

/* Changes one hold, at a cost that does not grow with the booking. The node must have an id, and
 * the count may not fall below 0. */
void pr_ledger_adjust(struct pr_ledger *ledger, struct pr_booking *booking, struct pr_hold change);

/* Borrowed until the ledger changes; NULL if the booking holds no such pods there. */
const struct pr_hold *pr_booking_find_hold(const struct pr_booking *booking, pr_node_id node,
                                           const struct pr_footprint *footprint);

/* The first of its holds that is on this node or a later one, or their end. */
const struct pr_hold *pr_booking_holds_from(const struct pr_booking *booking, pr_node_id node);

#define PR_EACH_HOLD(hold, booking, on)                                                            \
    for (const struct pr_hold *hold = pr_booking_holds_from((booking), (on));                      \
         (hold) < (booking)->holds + (booking)->hold_count && (hold)->node == (on); (hold)++)

/* Takes a booking's holds off the cluster for a simulation, without telling the observer, and puts
 * them back. */
void pr_ledger_lift(struct pr_ledger *ledger, const struct pr_booking *booking);
void pr_ledger_restore(struct pr_ledger *ledger, const struct pr_booking *booking);

/* Borrowed until the ledger changes. The bookings that hold anything follow by `next`. */
struct pr_booking *pr_ledger_first(const struct pr_ledger *ledger);
struct pr_booking *const *pr_ledger_on_node(const struct pr_ledger *ledger, pr_node_id node,
                                            size_t *count);
const struct pr_bitmap *pr_ledger_booked_nodes(const struct pr_ledger *ledger);

#endif
