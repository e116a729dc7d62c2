/* Node supply: upcoming nodes in the cluster, what to order, and what to give back. It does no I/O;
 * a provider reports groups to it and carries out its resizes. */
#ifndef PR_SUPPLY_SUPPLY_H
#define PR_SUPPLY_SUPPLY_H

#include <string.h>

#include "fit/fit.h"
#include "ledger/ledger.h"
#include "supply/group.h"

struct pr_supply;

/* How the supply reaches a provider. Neither call may call back before it returns. */
struct pr_provider_calls {
    void *context;
    void (*resize)(void *context, const struct pr_resize *resize);
    void (*refresh)(void *context); /* or NULL: fresh groups are wanted soon */
};

/* The kinds of pod that one booking has on one place. All is borrowed. */
struct pr_booked_pods {
    const struct pr_pod_info *pod_infos[PR_MAX_POD_SETS];
    size_t count;
    const char *topology_key; /* or NULL */
};

struct pr_supply_owner {
    void *context;
    struct pr_instant (*now)(void *context);
    /* Upcoming nodes came, went, failed or resolved, or a group's limits or back-off changed.
     * Called from pr_supply_update() only; the owner may change the ledger in it. */
    void (*changed)(void *context);
    /* Returns whether all of them are known. */
    bool (*pods_on)(void *context, struct pr_booking *booking, const char *place,
                    struct pr_booked_pods *pods);
};

struct pr_supply *pr_supply_create(struct pr_cluster *cluster, struct pr_ledger *ledger,
                                   const char *shard, const struct pr_supply_owner *owner);
void pr_supply_destroy(struct pr_supply *supply);

/* For providers. From pr_supply_connect() to the first groups, the supply is not ready. */
void pr_supply_connect(struct pr_supply *supply, const struct pr_provider_calls *calls);
void pr_supply_set_groups(struct pr_supply *supply, struct pr_group *groups,
                          size_t count); /* all of them; takes them over */
void pr_supply_set_outage(struct pr_supply *supply, const char *why); /* until the next groups */
void pr_supply_resized(struct pr_supply *supply, uint64_t ticket, enum pr_resize_result result,
                       const char *message);

bool pr_supply_is_connected(const struct pr_supply *supply);
bool pr_supply_is_ready(const struct pr_supply *supply); /* true with no provider */

/* Borrowed. Why nothing can be bought, because the provider cannot list; or NULL. */
const char *pr_supply_outage(const struct pr_supply *supply);

/* Whether decisions are still worth putting off for the provider's first answer: for a few seconds
 * from the first call. If so, lowers *again to when to ask again. */
bool pr_supply_is_starting(struct pr_supply *supply, pr_millis now, pr_millis *again);

/* While the supply knows no groups, it is told which nodes may have come for an order. */
void pr_supply_withhold(struct pr_supply *supply, const struct pr_bitmap *nodes);

/* Borrowed. The Node that the group's new machines are taken to become, or NULL. */
const json_t *pr_supply_template(const struct pr_supply *supply, const char *group);

/* Cheap; they only mark work for pr_supply_update(). The second is for all kinds but nodes, pods
 * and requests. */
void pr_supply_node_changed(struct pr_supply *supply, pr_node_id node);
void pr_supply_note_object(struct pr_supply *supply, enum pr_kind kind, const char *namespace_name,
                           const char *name);

enum pr_orders_state {
    PR_ORDERS_DRAFT,  /* not stored and confirmed yet: its upcoming nodes can be shared, but nothing
                         is bought */
    PR_ORDERS_WANTED, /* stored: buy them, if they are this shard's */
    PR_ORDERS_GRANTED, /* with its nodes there; dropping them ends them */
    PR_ORDERS_ENDED,   /* its booking is over: nodes without a pod or a booking go back */
    PR_ORDERS_KEPT,    /* never given back, whatever is said of them later */
};

/* Such orders are never bought again. */
static inline bool pr_orders_were_granted(enum pr_orders_state state)
{
    return state != PR_ORDERS_DRAFT && state != PR_ORDERS_WANTED;
}

/* Replaces what is known of one request's orders, whichever shard owns it. An order of this
 * shard that a group's note lists, and that no request has or had as KEPT, is given back. */
void pr_supply_set_orders(struct pr_supply *supply, const char *uid, bool own,
                          const struct pr_order *orders, size_t count, enum pr_orders_state state);

/* Brings the upcoming nodes up to date, which is quick when nothing changed, and if `may_resize`
 * sends what is due. Returns the steady time at which to call it again at the latest. */
pr_millis pr_supply_update(struct pr_supply *supply, bool may_resize);

/* An upcoming node is planned in the cluster under a name with a '#', which no real node's has. */
static inline bool pr_is_upcoming_node(const char *place)
{
    return strchr(place, '#') != NULL;
}

/* The node that has arrived for an upcoming node, else `place` itself. */
const char *pr_supply_resolve(const struct pr_supply *supply, const char *place);

/* Borrowed. Upcoming nodes that may be booked; and nodes that exist but must not be newly booked,
 * being not fully there or about to be given back. */
const struct pr_bitmap *pr_supply_coming(const struct pr_supply *supply);
const struct pr_bitmap *pr_supply_withheld(const struct pr_supply *supply);

/* Says whether nodes like this one, a planned node, may be bought for the job, and their rank. */
struct pr_buy_filter {
    void *context;
    bool (*allows)(void *context, pr_node_id sample, int32_t *rank);
};

/* Places the job on its candidates and on as few new nodes as it needs, and writes the places
 * and new orders into `record`, whose sets match the job's and have no places. Earlier orders
 * whose nodes are no longer all used are dropped from it. Order ids derive from `seed`.
 * Returns whether all pods were placed; if not, `why` says what limit was met, and the record is
 * changed only if `partial`. *topology_value, if the job has a key, is interned for the caller. */
struct pr_purchase {
    const struct pr_job *job;
    const struct pr_buy_filter *filter; /* or NULL */
    uint64_t seed;
    bool partial;
};

bool pr_supply_buy(struct pr_supply *supply, const struct pr_purchase *purchase,
                   struct pr_record *record, const char **topology_value, struct pr_buffer *why);

/* Whether some group's nodes could take a pod of the set, whatever its size and stock are now.
 * An autoscaler's groups are unknown, so they might. */
bool pr_supply_could_serve(struct pr_supply *supply, const struct pr_job *job, size_t set,
                           const struct pr_buy_filter *filter);

/* How the upcoming nodes and orders of a record stand. Nodes that were there all along are not
 * counted. */
struct pr_delivery {
    size_t nodes;
    size_t accepted; /* by the provider */
    size_t ready;
    bool failed; /* refused, timed out, a failed machine or a deleted group: it is backed off */
    struct pr_error why;
};

void pr_supply_delivery(struct pr_supply *supply, const struct pr_record *record,
                        struct pr_delivery *delivery);

/* Borrowed. The key of a label, such as the zone, that the job's places on upcoming nodes depend on
 * and that is known only once those nodes have come; or NULL. The record's sets match the job's. */
const char *pr_supply_guessed_label(const struct pr_supply *supply, const struct pr_job *job,
                                    const struct pr_record *record);

/* Changes with the state of the record's own upcoming nodes and orders. `record` may be NULL. */
uint64_t pr_supply_digest(struct pr_supply *supply, const struct pr_record *record);

/* Whether the provider has accepted the order. */
bool pr_supply_order_is_placed(const struct pr_supply *supply, const struct pr_order *order);

#endif
