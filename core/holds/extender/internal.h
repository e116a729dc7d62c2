/* What the files behind holds.h share. */
#ifndef PR_HOLDS_EXTENDER_INTERNAL_H
#define PR_HOLDS_EXTENDER_INTERNAL_H

#include "engine/observer.h"
#include "fit/filters/devices/one_node.h"
#include "holds/extender/holds.h"
#include "requests/holding.h"
#include "requests/reservation/owners.h"

#define PR_LAST_IN_ORDER UINT64_MAX

enum {
    PR_MAX_ALLOCATING = 8 /* each is allocated again on every held node that a pod is offered */
};

struct pr_pending_pod {
    UT_hash_handle hh;
    struct pr_pending_pod *prev, *next;   /* among those turned away */
    json_t *metadata;                     /* a part of it */
    const char *uid;                      /* in `metadata` */
    const struct pr_footprint *footprint; /* NULL if it is unreadable */
    struct pr_reservation_affinity reservation_affinity;
    char *consumer_set; /* the key of the ProvisioningRequest that it names, or NULL */
    char *fault;        /* why no node can take it, or NULL */
    char **shortage;    /* a reason for each of its requests */
    struct pr_bitmap turned_from;
    struct pr_bitmap passed; /* the held nodes that it may go to, if it is among `allocating` */
    pr_millis lapses;        /* steady: from then on it is not expected there */
    bool exempt;
    bool pinned_by_kueue;
    bool steered;
    bool names_reservation; /* before it was given one */
};

/* A pending pod that is being bound to a node. */
struct pr_assumed_pod {
    UT_hash_handle hh;
    struct pr_assumed_pod *prev, *next; /* on its node */
    char *uid;
    char *consumer_set; /* the key of the request whose place it may take, or NULL */
    char *intent;       /* or NULL */
    char *version;      /* of the pod, if it was seen with that intent */
    const struct pr_footprint *footprint;
    pr_node_id node; /* pinned */
    uint64_t order;  /* of its intent on the watch; 0 if it needs none */
    uint64_t ticket;
    uint64_t listed;
    pr_millis lapses;
};

struct pr_holds {
    struct pr_engine *engine;
    struct pr_cluster *cluster; /* these four are the engine's */
    struct pr_requests *requests;
    struct pr_ledger *ledger;
    struct pr_supply *supply;
    char *own_namespace;

    struct pr_pending_pod *pending_pods; /* by uid, oldest first */
    struct pr_pending_pod *turned_away;
    struct pr_pending_pod *expected; /* see pr_holds_expect_bind() */
    /* The latest non-owners with devices that passed a held node; NULL once bound. The scheduler
     * allocates their devices before it binds them, so the bind is too late to count them. */
    struct pr_pending_pod *allocating[PR_MAX_ALLOCATING];
    size_t allocating_count; /* ever; the array is a ring */

    struct pr_assumed_pod *admitted; /* by uid: here, and not yet shown by the watch */
    struct pr_assumed_pod *intents;  /* by uid: as the watch shows them, whoever made them */
    struct pr_assumed_pod **on_node; /* by node id */
    size_t node_count;

    struct pr_recent_node *recent_nodes;
    struct pr_bitmap new_nodes;
    bool awaits_nodes; /* room is held on a node that is still to come */

    /* Made when it is needed. It borrows from the cluster, so drop it once a pod is judged. */
    struct pr_device_trial *devices;
    struct pr_budget selector_budget; /* since the latest pr_holds_refresh() */
};

/* pending_pods.c */
void pr_pending_pod_destroy(struct pr_pending_pod *pending_pod); /* may be NULL */
void pr_pending_pod_remember(struct pr_holds *holds, struct pr_pending_pod *pending_pod);

/* assumed_pods.c */
void pr_holds_see_pod(struct pr_holds *holds, const json_t *pod, bool gone);
void pr_holds_end_list(void *state, enum pr_kind kind, uint64_t began);
/* Brings the clock, the assumed pods and the ledger up to date, before the rule is asked. */
int pr_holds_refresh(struct pr_holds *holds, struct pr_error *err);
void pr_assumed_pods_free(struct pr_holds *holds);

/* new_nodes.c */
void pr_holds_see_node(struct pr_holds *holds, const json_t *node);
pr_node_id pr_recent_nodes_note(struct pr_holds *holds, const char *name); /* unless it exists */
void pr_recent_nodes_refresh(struct pr_holds *holds);
void pr_recent_nodes_drop(struct pr_holds *holds, pr_millis now);

/* node_filter.c: the rule at one node. Only assumed pods up to `order` count. */
struct pr_node_filter {
    struct pr_holds *holds;
    const struct pr_pending_pod *pending_pod;
    pr_node_id node; /* may be PR_NO_NODE */
    uint64_t order;
    const struct pr_footprint **victims; /* pods on the node that count as gone */
    size_t victim_count;

    /* Set only inside node_filter.c. */
    struct pr_booking *const *bookings;
    struct assumed *assumed;
    size_t booking_count, assumed_count;
};

static inline struct pr_node_filter
pr_node_filter_at(struct pr_holds *holds, const struct pr_pending_pod *pending_pod, pr_node_id node)
{
    return (struct pr_node_filter){ holds, pending_pod, node, .order = PR_LAST_IN_ORDER };
}

void pr_holds_drop_devices(struct pr_holds *holds);
bool pr_node_is_held(const struct pr_holds *holds, pr_node_id node);

/* The request whose place here the pod may take, or NULL. `only` is a consumer set's key, or NULL.
 */
struct pr_request *pr_node_filter_find_place(const struct pr_node_filter *node_filter,
                                             const char *only);

/* Why the pod may not come in without a place, or NULL. */
const char *pr_node_filter_bars_non_owner(const struct pr_node_filter *node_filter);
bool pr_node_filter_passes(const struct pr_node_filter *node_filter); /* with a place or without */

#endif
