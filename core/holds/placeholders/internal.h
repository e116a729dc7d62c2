/* What the files behind placeholders.h share. */
#ifndef PR_HOLDS_PLACEHOLDERS_INTERNAL_H
#define PR_HOLDS_PLACEHOLDERS_INTERNAL_H

#include "base/json.h"
#include "base/metrics.h"
#include "engine/observer.h"
#include "engine/refresh.h"
#include "holds/placeholders/placeholders.h"
#include "queue/heap.h"
#include "requests/holding.h"

#define PR_HOSTNAME_LABEL "kubernetes.io/hostname"
#define PR_SHARD_LABEL "provreq.x-k8s.io/shard"
#define PR_POD_SET_LABEL "provreq.x-k8s.io/pod-set"
#define PR_ADMIT_LABEL "provreq.x-k8s.io/admit"
#define PR_NODE_ANNOTATION "provreq.x-k8s.io/node"
#define PR_PLACES_ANNOTATION "provreq.x-k8s.io/places"
#define PR_SIZE_ANNOTATION "provreq.x-k8s.io/size"
#define PR_CLAIMS_ANNOTATION "provreq.x-k8s.io/claims"
#define PR_UNTIL_ANNOTATION "provreq.x-k8s.io/until"
/* The value of PR_PLACEHOLDER_LABEL on a guard pod; on the others it is a request's uid. */
#define PR_GUARD "guard"

#define PR_NO_RIGHT_TO_DELETE                                                                      \
    "provreq may not delete pods in its namespace: see conf/deploy/access/placeholders.yaml"

#define PR_GUARD_LIFETIME (30 * PR_SECOND)
/* A placeholder outlives its booking by this much, so that a prompt grant needs no renewal. */
#define PR_LIFETIME_SLACK (25 * PR_SECOND)

enum {
    PR_MAX_POD_WRITES = 32, /* few enough that a verdict's write never queues behind many */
    PR_SLICE_MICROS = 5000, /* after this, each loop here leaves the rest to a later turn */
    PR_FORBIDDEN = 403,
};

enum pr_placeholder_state {
    PR_PLACEHOLDER_CREATING, /* sent, and not yet shown by the watch */
    PR_PLACEHOLDER_PENDING,
    PR_PLACEHOLDER_UNSCHEDULABLE,
    PR_PLACEHOLDER_BOUND,
    PR_PLACEHOLDER_ENDED, /* by its deadline, or by the kubelet */
};

/* A placeholder or guard pod of this shard. */
struct pr_placeholder {
    UT_hash_handle hh;
    uint64_t key;                       /* the hash of its name, and the ticket of its writes */
    struct pr_placeholder *prev, *next; /* on its node */
    struct pr_placeholder *prev_of_booking, *next_of_booking;
    struct pr_placeholder_group *group; /* NULL for a guard */
    struct pr_held_node *node;          /* `nowhere` while one that is not pinned is not bound */
    char *name;
    char *uid;    /* NULL while it is being created, and for a guard that was refused */
    char *claims; /* the specs of its ResourceClaims, until those are sent; or NULL */
    const struct pr_footprint *footprint; /* its own */
    uint64_t size;                        /* pr_place_size() of one of its places */
    int64_t places;
    size_t pod_set;
    pr_millis created, expires; /* wall */
    pr_millis changed;          /* steady: when it came into its state */
    pr_millis write_lapses;     /* steady: when the write under way counts as lost */
    uint64_t listed;
    enum pr_placeholder_state state;
    bool pinned;
    bool admitted;    /* a guard lets it in */
    bool has_devices; /* it can be bound only once the claims before it are deallocated */
    bool deleting;
    bool gated;
    bool surplus;
};

/* One request's placeholders. It exists while there are any. */
struct pr_placeholder_group {
    UT_hash_handle hh;
    char *uid;
    struct pr_placeholder *first;
    size_t count;
    size_t not_bound;
    size_t nowhere;
    pr_node_id latest_node;  /* of a hand-over */
    pr_millis crowded_until; /* steady: its consumers find no other room, so none need try */
    pr_millis gathers_until; /* steady: its consumers with devices wait for one another */
};

/* A node with placeholders, or that is to get some. */
struct pr_held_node {
    pr_node_id id;     /* pinned; PR_NO_NODE for `nowhere` */
    unsigned failures; /* in a row */
    struct pr_heap_entry due;
    struct pr_placeholder *placeholders;
    struct pr_placeholder *guard;
    struct pr_pending_consumer *consumers; /* those being handed room here */
    char *refusal;   /* why the latest placeholder could not be created, or NULL */
    bool is_refused; /* by RBAC or admission, not by a fault that may pass */
    /* While it is open, room that is freed behind the guard goes to consumers. The credit is that
     * room, less what they took: the scheduler cannot have promised it to another pod. */
    bool open;
    json_t *credit; /* amounts by resource; NULL unless it is open */
    /* Steady times. */
    pr_millis closes_at, lingers_until, shrinks_at, creates_at;
    pr_millis other_guard_until; /* another shard's guard stands here */
};

enum pr_hand_over_step {
    PR_HAND_OVER_READING, /* a GET is under way */
    PR_HAND_OVER_WAITING,
    PR_HAND_OVER_ASSIGNED,
    PR_HAND_OVER_LABELLING,
    PR_HAND_OVER_LABELLED,
    PR_HAND_OVER_BINDING,
};

/* A pod without a node that may be a booking's own. */
struct pr_pending_consumer {
    UT_hash_handle hh;
    uint64_t key;                            /* the hash of its uid, and the ticket of its writes */
    struct pr_pending_consumer *prev, *next; /* on its node */
    struct pr_heap_entry due;
    char *uid, *name;
    char *consumer_set; /* the key of its ProvisioningRequest, if that is known */
    char *text;         /* else the pod, to match it again */
    const struct pr_footprint *footprint;
    struct pr_pod_info *pod_info; /* once it has been read whole */
    uint64_t listed;
    pr_millis not_before;  /* steady */
    uint64_t scan_next;    /* the position at which pr_choose_place() goes on; 0 to start anew */
    pr_node_id scan_first; /* the node at position 0 */
    unsigned failures;
    enum pr_hand_over_step step;
    bool unschedulable;
    bool needs_scheduler; /* binding it takes more than a Binding */
    bool too_slow;        /* to verify, so its scheduler judges its rules */
    bool has_devices;
    bool pinned_by_kueue;
    bool label_refused; /* since it was last read */
    bool locked_out;    /* provreq was not allowed to read or to label it */

    /* From PR_HAND_OVER_ASSIGNED on. */
    struct pr_held_node *node;
    const char *request_uid; /* interned */
    uint64_t size;           /* of the place that it takes */
    bool displaces;          /* it takes the room of other bookings instead */
    bool by_scheduler;
};

struct pr_back_offs {
    json_t *entries;    /* by annotation key */
    json_t *unsaved;    /* a merge patch of the Lease's annotations */
    json_t *saving;     /* the same, while it is being sent; else NULL */
    pr_millis saves_at; /* steady */
    pr_millis next_end; /* wall, or 0 */
    bool lacks_lease;
};

struct pr_placeholders {
    struct pr_engine *engine;
    struct pr_requests *requests;
    struct pr_cluster *cluster;
    struct pr_ledger *ledger;
    struct pr_supply *supply;
    char *own_namespace;
    char *shard; /* the value of PR_SHARD_LABEL */
    enum pr_hold_method method;

    struct pr_placeholder *by_key;
    struct pr_placeholder_group *groups;
    struct pr_held_node **nodes; /* by id */
    size_t node_limit;
    struct pr_held_node nowhere;
    struct pr_bitmap changed_nodes;
    struct pr_heap due_nodes;

    struct pr_pending_consumer *consumers;
    struct pr_heap due_consumers;
    bool may_have_room; /* for consumers that found none */
    pr_millis consumers_woken;
    size_t futile_tries;  /* of a consumer on a node, since then */
    pr_millis resumes_at; /* steady: when the latest of the paused scans for a place goes on */

    struct pr_buyer *buyers;
    struct pr_back_offs back_offs;
    struct pr_fresh_node {
        pr_node_id id; /* pinned */
        pr_millis until;
    } * fresh_nodes;
    size_t fresh_count;

    enum {
        PR_RIGHT_UNKNOWN,
        PR_RIGHT_GRANTED,
        PR_RIGHT_DENIED,
    } right_to_delete;
    pr_millis reviews_at; /* steady: when to ask for it again */
    json_t *suspended;    /* by uid: the steady time until which a booking is not held */

    size_t writes;   /* under way */
    unsigned rounds; /* runs that began with a free write slot */
};

static inline pr_millis pr_placeholders_now(const struct pr_placeholders *all)
{
    return all->requests->now->steady;
}

static inline pr_millis pr_placeholders_wall(const struct pr_placeholders *all)
{
    return all->requests->now->wall;
}

static inline bool pr_placeholders_may_write(const struct pr_placeholders *all)
{
    return all->writes < PR_MAX_POD_WRITES;
}

/* `began` is from pr_work_micros(). */
static inline bool pr_slice_is_over(const struct pr_placeholders *all, int64_t began)
{
    return pr_work_micros(all->engine) - began >= PR_SLICE_MICROS;
}

static inline bool pr_placeholder_is_unbound(const struct pr_placeholder *placeholder)
{
    return placeholder->state != PR_PLACEHOLDER_BOUND && placeholder->state != PR_PLACEHOLDER_ENDED;
}

static inline bool pr_placeholder_stands(const struct pr_placeholder *placeholder)
{
    return placeholder->state == PR_PLACEHOLDER_BOUND && !placeholder->deleting;
}

/* Exponential back-off, from 250 ms to 32 s. */
static inline pr_millis pr_retry_pause(unsigned failures)
{
    return INT64_C(250) << PR_MIN(failures, 7U);
}

/* By RBAC or admission, so that another try would get the same answer. */
static inline bool pr_is_refused(const struct pr_write_reply *reply)
{
    return reply->result == PR_WRITE_REJECTED || reply->status == PR_FORBIDDEN;
}

static inline const char *pr_scheduling_reason(const json_t *pod)
{
    return pr_json_text(pr_json_condition(json_object_get(pod, "status"), "PodScheduled"),
                        "reason");
}

extern const struct pr_observer pr_placeholders_observer;

/* Each file from here on calls only those above it. */

/* held_nodes.c */
extern const struct pr_metric pr_placeholder_failures;
/* Takes over the body; the namespace is provreq's unless it is set. The write's `done` must begin
 * with pr_placeholders_written(). */
void pr_placeholders_write(struct pr_placeholders *all, struct pr_write write);
struct pr_placeholders *pr_placeholders_written(struct pr_engine *engine);
struct pr_held_node *pr_held_node_find(const struct pr_placeholders *all, pr_node_id id);
struct pr_held_node *pr_held_node_named(struct pr_placeholders *all, const char *name);
void pr_held_node_free(struct pr_placeholders *all, struct pr_held_node *node);
/* Schedules a step of the node. The next two do so if they return false, for when that ends. */
void pr_held_node_due(struct pr_placeholders *all, struct pr_held_node *node, pr_millis steady);
bool pr_held_node_has_come(struct pr_placeholders *all, struct pr_held_node *node,
                           pr_millis steady);
bool pr_held_node_may_write(struct pr_placeholders *all, struct pr_held_node *node);
void pr_held_node_note_reply(struct pr_held_node *node,
                             const struct pr_write_reply *reply); /* to a create */
/* Counts a failure, and puts off the next placeholder there. */
void pr_held_node_back_off(struct pr_placeholders *all, struct pr_held_node *node,
                           const char *cause);

/* rights.c */
/* Only with the right to delete them again. While that is not known, this asks for it. */
bool pr_placeholders_may_create(struct pr_placeholders *all);
/* Lets the booking's placeholders go for a while, so that its pods can at least compete. */
void pr_suspend_hold(struct pr_placeholders *all, const struct pr_request *request);
pr_millis pr_hold_resumes_at(const struct pr_placeholders *all, const struct pr_booking *booking);

/* hand_over.c */
struct pr_pending_consumer *pr_pending_consumer_find(const struct pr_placeholders *all,
                                                     uint64_t key);
void pr_pending_consumer_due(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                             pr_millis steady);
void pr_pending_consumer_retry(struct pr_placeholders *all, struct pr_pending_consumer *consumer);
int64_t pr_credit_of(const struct pr_held_node *node, const char *resource);
void pr_credit_add(struct pr_held_node *node, const struct pr_footprint *pod, int64_t sign);
/* `result` is for the metric; NULL if the pod has gone, or gone elsewhere. */
void pr_hand_over_end(struct pr_placeholders *all, struct pr_pending_consumer *consumer,
                      const char *result);
void pr_hand_over_close(struct pr_placeholders *all, struct pr_held_node *node, const char *result);

/* cache.c */
struct pr_placeholder *pr_placeholder_find(const struct pr_placeholders *all, uint64_t key);
void pr_placeholder_see(struct pr_placeholders *all, const json_t *pod, bool gone);
void pr_placeholders_sweep(struct pr_placeholders *all, uint64_t listed_before);
struct pr_placeholder_group *pr_placeholders_of(const struct pr_placeholders *all, const char *uid);
struct pr_placeholder *pr_first_placeholder(const struct pr_placeholders *all, const char *uid);
/* NULL for a guard, and once the request is gone. */
struct pr_request *pr_placeholder_request(const struct pr_placeholders *all,
                                          const struct pr_placeholder *placeholder);
void pr_placeholder_create(struct pr_placeholders *all, json_t *manifest);
void pr_placeholder_delete(struct pr_placeholders *all, struct pr_placeholder *placeholder);
/* Gives up writes that were lost. Returns whether the watch has shown all the others. */
bool pr_placeholders_are_settled(struct pr_placeholders *all, struct pr_held_node *node);

/* claims.c */
struct pr_placeholder_spec {
    struct pr_request *request;
    const struct pr_footprint *footprint; /* of one place */
    int64_t places;
    const struct pr_held_node *node; /* NULL: it has no rules of placement, and no tolerations */
    size_t pod_set;                  /* of one without a node */
    pr_millis lifetime;
};

bool pr_placeholder_can_claim(const struct pr_footprint *pod); /* all of its devices */
void pr_placeholder_add_claims(const struct pr_placeholders *all,
                               const struct pr_placeholder_spec *spec, json_t *pod);
void pr_placeholders_create_claims(struct pr_placeholders *all, struct pr_held_node *node);

/* manifest.c */
uint64_t pr_place_size(const struct pr_footprint *footprint); /* equal for equal requests */
json_t *pr_placeholder_manifest(const struct pr_placeholders *all,
                                const struct pr_placeholder_spec *spec);
json_t *pr_guard_manifest(const struct pr_placeholders *all, const struct pr_held_node *node);

/* choice.c */
enum pr_scan_result {
    PR_SCAN_FOUND,
    PR_SCAN_NO_PLACE,
    PR_SCAN_PAUSED, /* its time slice is over; the next call goes on from there */
};

/* Starts a hand-over of some room of the request's, if there is any that the pod can use. */
enum pr_scan_result pr_choose_place(struct pr_placeholders *all,
                                    struct pr_pending_consumer *consumer,
                                    struct pr_request *request);
/* Whether the scheduler would bind the pod to its node, were the room that it takes free.
 * Also true if it turns out `too_slow`. */
bool pr_consumer_still_fits(struct pr_placeholders *all, struct pr_pending_consumer *consumer);
/* Whether another consumer on its node could take the device that it needs. Its placeholder then
 * stays until that one is bound, or has failed once. */
bool pr_waits_for_wider_choice(const struct pr_placeholders *all,
                               const struct pr_pending_consumer *consumer);

/* diff.c */
/* The places of one booking and size on a node. */
struct pr_wanted_places {
    struct pr_request *request;
    const struct pr_footprint *footprint;
    uint64_t size;
    int64_t missing;  /* once the surplus is gone, and as far as there is room */
    int64_t standing; /* of those, the ones for which a bound surplus placeholder stands */
    bool merged;      /* one pod may stand for them all */
};

struct pr_node_diff {
    struct pr_wanted_places *wanted;
    size_t wanted_count;
    bool has_surplus;
    bool lacks; /* some places are missing */
    bool grows; /* more than the surplus stands for */
};

/* What must change for the node's placeholders to match the ledger. It marks those that are
 * `surplus`. The caller frees `wanted`. */
struct pr_node_diff pr_node_diff(struct pr_placeholders *all, struct pr_held_node *node);
bool pr_takes_placeholders(const struct pr_placeholders *all, pr_node_id node);
/* Whether such a pod has a volume that is made or bound only when the scheduler places it. */
bool pr_has_late_volume(const struct pr_cluster *cluster, const struct pr_footprint *pod);
/* `unbooked`: how many more such places the ledger is about to get there. */
bool pr_may_merge(const struct pr_placeholders *all, const struct pr_footprint *footprint,
                  pr_node_id node, int64_t unbooked);

/* binding.c */
/* The first is done once the node's consumers may pass its guard, the second once none is left. */
bool pr_hand_over_admit(struct pr_placeholders *all, struct pr_held_node *node);
bool pr_hand_over_bind(struct pr_placeholders *all, struct pr_held_node *node);

/* consumers.c */
void pr_pending_consumer_see(struct pr_placeholders *all, const json_t *pod, bool gone);
void pr_pending_consumers_sweep(struct pr_placeholders *all, uint64_t listed_before);
pr_millis pr_pending_consumers_run(struct pr_placeholders *all);

/* node.c */
void pr_held_node_step(struct pr_placeholders *all, struct pr_held_node *node);

/* permit.c */
/* Why the request's placeholders have been refused for too long to keep its room; or NULL. */
const char *pr_lasting_refusal(const struct pr_placeholders *all, const struct pr_request *request);
void pr_placeholders_permit(void *state, struct pr_permit *permit);

#endif
