/* One turn of a plugin on one request: what the engine lends it, and what it leaves. */
#ifndef PR_PLUGIN_CALL_H
#define PR_PLUGIN_CALL_H

#include <provreq/plugin.h>

#include "fit/background.h"
#include "plugin/class.h"
#include "supply/supply.h"

/* The detail that names the rack or zone chosen under a topology key. */
#define PR_TOPOLOGY_DETAIL "topologyValue"

/* What a plugin may read of a request. All borrowed. */
struct pr_call_request {
    const char *uid;
    const char *namespace_name; /* "" for a Reservation */
    const char *name;
    const char *class_name; /* without the shard's prefix */
    pr_millis created;
    const json_t *parameters;      /* or NULL */
    const json_t *labels;          /* or NULL */
    const json_t *annotations;     /* or NULL */
    const json_t *owner;           /* an owner reference, or NULL */
    const json_t *inline_template; /* or NULL, if its sets name PodTemplates */
    int32_t priority;
    /* Counts are less the pods that are bound already. In `expire`, a pod_info may be NULL. */
    const struct pr_pod_set *sets;
    size_t set_count;
    const char *topology_key; /* or NULL */
    bool no_retry;
    bool granted;
};

/* What the namespace's ResourceQuotas allow. */
struct pr_call_quota {
    char *message;  /* why not all pods; NULL if all, and the rest is unset */
    uint64_t cause; /* the same for messages that differ only in amounts */
    struct pr_pod_set sets[PR_MAX_POD_SETS]; /* with the counts that are allowed */
};

struct pr_call;

/* The queue, which lies above this folder. Without `list_ahead` it is empty. */
struct pr_call_queue {
    void *context;
    /* The requests that wait ahead of the call's. The caller frees the array. */
    struct provreq_waiting *(*list_ahead)(const struct pr_call *call, size_t *count);
    int64_t (*amount)(const struct pr_call *call, const char *uid, const char *resource);
};

enum pr_answer {
    PR_ANSWER_GRANTED = PROVREQ_GRANTED,
    PR_ANSWER_PENDING = PROVREQ_PENDING,
    PR_ANSWER_REFUSED = PROVREQ_REFUSED,
    PR_ANSWER_FAILED = PROVREQ_FAILED,
};

enum pr_ending {
    PR_ENDING_TIME = PROVREQ_END_TIME,
    PR_ENDING_CONSUMED = PROVREQ_END_CONSUMED,
    PR_ENDING_LOST = PROVREQ_END_LOST,
    PR_ENDING_DELETED = PROVREQ_END_DELETED,
    PR_ENDING_DEADLINE = PROVREQ_END_DEADLINE,
    PR_ENDING_REFUSED = PROVREQ_END_REFUSED,
};

struct pr_call {
    /* Lent. The request's own holds are lifted from the cluster; its booking is in the ledger. */
    struct pr_class *class;
    struct pr_call_request request;
    struct pr_cluster *cluster;
    const struct pr_ledger *ledger;
    struct pr_supply *supply;
    struct pr_call_queue queue;
    const struct pr_bitmap *candidates; /* ready and upcoming nodes that this request may book */
    pr_millis now;                      /* wall */
    uint64_t seed;                      /* for order ids; new for each call */
    bool spares_expendables;            /* see struct pr_job */
    bool may_buy;
    bool held_back; /* nodes with room for it are kept for another, and are no candidates */
    struct pr_call_quota quota; /* released by pr_call_clear() */
    void *clock_context;
    int64_t (*micros)(void *clock_context); /* a steady clock, to time the plugin */
    struct pr_background *background; /* or NULL. If the turn is deferred, its answer is void. */

    /* Lent, and changed in place. The engine keeps the changes only on granted or pending.
     * `record` has the request's sets and footprints, and the places and orders of an earlier
     * pending answer. If those places were lost, it has the orders alone. */
    struct pr_record *record;
    json_t *details; /* the request's details, without the record */
    pr_millis booking_time;

    /* Results; start zeroed. Released by pr_call_clear(). */
    char *reason;       /* always set by pr_call_answer(), and valid as a condition's reason */
    char *message;      /* likewise; valid UTF-8 of at most 32,768 bytes */
    pr_millis again_at; /* wall; 0 if the plugin named no time */
    bool no_room;       /* the message is that of a placement that fell short... */
    struct pr_refusal refusal; /* ...and this is why */
    uint64_t cause;   /* with no_room: the same for messages that differ only in node counts */
    bool narrowed;    /* with no_room: the class had narrowed the candidates */
    bool over_quota;  /* the latest placement fell short for want of quota, not of room */
    bool takes_part;  /* the plugin would be content with some of the pods */
    bool may_grow;    /* the plugin asked for upcoming or new nodes */
    bool keeps_nodes; /* `expire` chose that unused nodes are not given back */
    /* Those that the plugin asked for and the request has in another case, each after a space. */
    char miscased_parameters[128];

    /* From pr_call_filter() to pr_call_answer(). */
    struct pr_turn *turn;
    int result;
};

/* A decision is `filter`, then `book` if that returned true, and in any case the answer. A plugin
 * that breaks the contract gives PR_ANSWER_FAILED. A granted record has at least one place, unless
 * all counts are 0. */
bool pr_call_filter(struct pr_call *call);
void pr_call_book(struct pr_call *call);
enum pr_answer pr_call_answer(struct pr_call *call);

/* Runs `filter` alone and narrows `candidates` by it, for moving a booking that is granted. */
void pr_call_narrow(struct pr_call *call, struct pr_bitmap *candidates);

/* Runs `expire`. Returns whether it is done; if not, again_at may be set. `message` is the plugin's
 * alone, or NULL. `record` and `candidates` may be NULL. */
bool pr_call_expire(struct pr_call *call, enum pr_ending ending);

void pr_call_clear(struct pr_call *call);

#endif
