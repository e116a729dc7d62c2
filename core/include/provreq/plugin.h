/* The interface between provreq and a plugin, which decides what one class of request means.
 *
 *     cc -shared -fPIC $(pkg-config --cflags provreq) my.c -o my.so
 *
 * A plugin defines `provreq_descriptor`, links against nothing of provreq, and reaches it only
 * through the host table. A plugin built for ABI 1.n runs on every host of 1.n or later: values
 * never change, and structs grow only at their end.
 *
 * Turns. A turn is `filter` and then `book` on one request, `filter` alone, or `expire`. A turn
 * may be repeated at any time, after a grant or a restart too, so derive each answer from what the
 * host shows, and keep what must last in the request's details. If `place` or `grow` needs a long
 * search, it returns PROVREQ_REFUSED for now: the host ignores that turn's answer, and repeats the
 * turn when the search is done.
 *
 * Threads. All calls into a plugin come on one thread, which serves every request: never block.
 * Only `wake` and `log` may be called from other threads.
 *
 * Ownership. The host copies whatever it is given, and a plugin frees nothing that it is shown.
 * What comes from a call handle is valid until the turn ends; what comes from a class handle,
 * until `fini` returns. Text is UTF-8 and ends in a NUL.
 *
 * Faults. A bad handle, index or argument, or a call at the wrong moment, is a fault. That call
 * and all later ones of the turn do nothing, and return PROVREQ_FAILED, NULL or PROVREQ_NO_NODE
 * where they can, and else 0 or an empty value. The request then fails whatever the plugin answers,
 * and holds no room. A fault in `init` stops the class from loading; one in `expire` is logged. */
#ifndef PROVREQ_PLUGIN_H
#define PROVREQ_PLUGIN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define PROVREQ_ABI_MAJOR 1
#define PROVREQ_ABI_MINOR 1

#ifdef __GNUC__
#define PROVREQ_EXPORT __attribute__((visibility("default")))
#define PROVREQ_PRINTF(text, first) __attribute__((format(printf, text, first)))
#else
#define PROVREQ_EXPORT
#define PROVREQ_PRINTF(text, first)
#endif

/* One entry of `classes` in the configuration. Several may load the same file, and a reload
 * starts the new ones before it ends the old, so keep a class's data in its `state`. */
typedef struct provreq_class provreq_class;

/* One turn. */
typedef struct provreq_call provreq_call;

/* A node that exists, is on its way, or could be bought. Means nothing outside its turn. */
typedef uint32_t provreq_node;
#define PROVREQ_NO_NODE ((provreq_node)0xffffffffu)

/* A duration, or a time counted from 1970 in UTC. */
typedef int64_t provreq_millis;

/* Results, of the plugin's functions and of the host's. They travel as int. */
enum {
    PROVREQ_OK = 0,
    PROVREQ_GRANTED = 1,
    PROVREQ_PENDING = 2, /* call me again: on a change, at `call_again_at`, or after `wake` */
    PROVREQ_REFUSED = 3, /* not now; tried again later, unless the request says noRetry */
    PROVREQ_FAILED = 4   /* never */
};

/* Why `expire` is called. Later versions may add more. */
enum {
    PROVREQ_END_TIME = 1,     /* the booking time has passed */
    PROVREQ_END_CONSUMED = 2, /* all its pods are scheduled */
    PROVREQ_END_LOST = 3,     /* its room is gone */
    PROVREQ_END_DELETED = 4,
    PROVREQ_END_DEADLINE = 5, /* no grant came in time */
    PROVREQ_END_REFUSED = 6   /* an attempt that had been pending was refused, or failed */
};

/* How a booking stands. Later versions may add more; each holds room. */
enum {
    PROVREQ_STANDING_CLAIMED = 1, /* decided, but not yet confirmed against other instances */
    PROVREQ_STANDING_PENDING = 2,
    PROVREQ_STANDING_GRANTED = 3
};

/* What `node_room` measures. */
enum {
    PROVREQ_ROOM_FREE = 1, /* allocatable, less the last two; never below 0 */
    PROVREQ_ROOM_ALLOCATABLE = 2,
    PROVREQ_ROOM_USED = 3,  /* by pods */
    PROVREQ_ROOM_BOOKED = 4 /* by other requests */
};

/* Flags of `place` and `grow`. */
enum {
    PROVREQ_WHOLE = 0,
    PROVREQ_PARTIAL = 1 /* if not all pods fit, place as many as do */
};

/* What `set_unused_nodes` asks for. Since 1.1. */
enum {
    PROVREQ_NODES_GIVE_BACK = 1,
    PROVREQ_NODES_KEEP = 2
};

/* How `grow` gets new nodes. Since 1.1; later versions may add more. */
enum {
    PROVREQ_BUYS_NOTHING = 0,
    PROVREQ_BUYS_FROM_GROUPS = 1,
    /* The cluster's autoscaler picks the nodes. So a delivery counts pods, each accepted only when
     * it is ready, and a grant is put off until all of them are. */
    PROVREQ_BUYS_FOR_PODS = 2
};

enum {
    PROVREQ_LOG_DEBUG = 1,
    PROVREQ_LOG_INFO = 2,
    PROVREQ_LOG_WARNING = 3,
    PROVREQ_LOG_ERROR = 4
};

/* Later versions may raise these. */
enum {
    PROVREQ_MOST_DETAILS = 16,
    PROVREQ_MOST_NAME_BYTES = 63, /* of a detail's key, or a counter's name */
    PROVREQ_MOST_DETAIL_BYTES = 4096
};

/* The host makes the next six structs, and may add fields: never make an array of them. Only
 * fields that say so can be NULL. */

struct provreq_request {
    const char *uid;            /* names recur; this does not */
    const char *namespace_name; /* "" for a Reservation */
    const char *name;
    const char *class_name;   /* without the instance's class_prefix */
    const char *topology_key; /* or NULL; `place` and `grow` obey it */
    provreq_millis created;
    size_t pod_set_count;
    int no_retry; /* a refusal will be final */
    int granted;  /* since 1.1: `filter` is to move its booking, or `expire` follows its grant */
    /* Since 1.1. Its place in the queue goes by this priority: its Kueue Workload's, or else the
     * lowest of its pods'. */
    int32_t priority;
    /* Since 1.1. Its controller, or else its first owner; NULL if it has none. The request's author
     * can name any. */
    const char *owner_kind;
    const char *owner_name;
    const char *owner_uid;
};

struct provreq_pod_set {
    const char *name;
    int64_t count;    /* pods that need a place */
    int64_t bound;    /* further pods, which are on a node already */
    int32_t priority; /* since 1.1: of its pods; in `expire`, 0 if that is no longer known */
};

struct provreq_booking {
    const char *uid;
    const char *namespace_name;
    const char *name;
    const char *class_name;
    provreq_millis since;
    provreq_millis until;
    int standing;
};

/* The new nodes that a request has ordered or has places on. */
struct provreq_delivery {
    size_t nodes;
    size_t accepted;     /* by the provider */
    size_t ready;        /* Ready, with the resources that they were bought for */
    const char *failure; /* NULL, or why some will never come; their group is then passed over */
    int buys;            /* since 1.1: one of PROVREQ_BUYS_*, with or without an order */
};

/* Since 1.1. */
struct provreq_taint {
    const char *key;
    const char *value;  /* "" if it has none */
    const char *effect; /* "NoSchedule", "PreferNoSchedule" or "NoExecute" */
};

/* A request that waits for room. Since 1.1. */
struct provreq_waiting {
    const char *uid;
    const char *namespace_name;
    const char *name;
    const char *class_name;
    provreq_millis created;
    int32_t priority;
};

struct provreq_host;

/* Judges one node, for `narrow` or `rank`. It may only read, log and count. */
typedef int32_t provreq_node_fn(const struct provreq_host *host, provreq_call *call,
                                provreq_node node, const void *data);

/* Valid as long as the process runs. Calls that return int give PROVREQ_OK or PROVREQ_FAILED,
 * unless they say otherwise. */
struct provreq_host {
    uint16_t abi_major;
    uint16_t abi_minor;
    uint32_t size;

    /* ---- Options: in `init` only ----
     * `path` leads into the class's `options`, with dots: "limit", "teams.red", "zones.0". An
     * absent option leaves *value alone, so set the default first. An option of the wrong type or
     * range, or one that `init` never reads, stops the class from loading and names its line. */
    int (*option_text)(provreq_class *cls, const char *path, const char **value);
    int (*option_integer)(provreq_class *cls, const char *path, int64_t least, int64_t most,
                          int64_t *value);
    int (*option_number)(provreq_class *cls, const char *path, double *value);
    int (*option_flag)(provreq_class *cls, const char *path, int *value);
    int (*option_duration)(provreq_class *cls, const char *path, provreq_millis *value);
    /* The whole path of one member of a group or list ("" is `options`); NULL past the last. */
    const char *(*option_member)(provreq_class *cls, const char *path, size_t index);
    /* Stops the class from loading, blaming one option or, with NULL, the class. Always returns
     * PROVREQ_FAILED. */
    int (*reject)(provreq_class *cls, const char *path, const char *format, ...)
        PROVREQ_PRINTF(3, 4);

    /* ---- From any thread, from the start of `init` until `fini` returns ---- */
    /* Asks for a new turn for a request that waits, or with NULL for all of the class. A request
     * that is unknown or does not wait is ignored. */
    int (*wake)(provreq_class *cls, const char *uid);
    void (*log)(provreq_class *cls, int level, const char *format, ...) PROVREQ_PRINTF(3, 4);

    /* ---- Reading: anywhere in a turn ----
     * Amounts of "cpu" are millicores, all others whole units; each pod takes 1 of "pods". */
    provreq_class *(*class_of)(provreq_call *call);
    /* Use this, not the system's clock: `provreq plan` simulates time. */
    provreq_millis (*now)(provreq_call *call);
    const struct provreq_request *(*request)(provreq_call *call);
    /* NULL if absent. Whoever submits the job chooses the first three. */
    const char *(*parameter)(provreq_call *call, const char *key);
    const char *(*label)(provreq_call *call, const char *key);
    const char *(*annotation)(provreq_call *call, const char *key);
    const char *(*detail)(provreq_call *call, const char *key);
    /* An absent parameter leaves *value alone. A bad one ends the turn as a fault does, with a
     * message that names it. */
    int (*parameter_integer)(provreq_call *call, const char *key, int64_t least, int64_t most,
                             int64_t *value);
    int (*parameter_duration)(provreq_call *call, const char *key, provreq_millis *value);
    const struct provreq_pod_set *(*pod_set)(provreq_call *call, size_t set);
    /* What one pod of the set asks for. In `expire` it is 0 if that is no longer known. */
    int64_t (*pod_amount)(provreq_call *call, size_t set, const char *resource);

    /* The candidate after `node`; start with PROVREQ_NO_NODE, which also marks the end. Candidates
     * are ready or on their way. In `expire` there may be none. */
    provreq_node (*next_node)(provreq_call *call, provreq_node node);
    /* Made up, for a node that does not exist yet. */
    const char *(*node_name)(provreq_call *call, provreq_node node);
    const char *(*node_label)(provreq_call *call, provreq_node node, const char *key); /* or NULL */
    /* Does not count this request's own places. */
    int64_t (*node_room)(provreq_call *call, provreq_node node, const char *resource, int measure);

    /* Every other request that holds room, of any class and instance, in no set order. A place
     * leaves its booking when a pod takes it, so amounts do not include running pods. */
    size_t (*booking_count)(provreq_call *call);
    const struct provreq_booking *(*booking)(provreq_call *call, size_t index);
    int64_t (*booking_amount)(provreq_call *call, size_t index, const char *resource);

    /* This request's places for one set, from this turn or an earlier pending one: on one node,
     * or with PROVREQ_NO_NODE on all, which includes those that an autoscaler is still to bring.
     * In `expire`, those that no pod has taken. */
    int64_t (*placed)(provreq_call *call, size_t set, provreq_node node);
    /* How long a grant would hold its room: the class's time, or the parameter bookingTime. */
    provreq_millis (*booking_time)(provreq_call *call);
    /* Not while judging a node. Each call overwrites what the last one returned. */
    const struct provreq_delivery *(*delivery)(provreq_call *call);

    /* Adds to provreq_plugin_events_total{class, event}. Names are of A-Z a-z 0-9 . _ / - */
    int (*count)(provreq_call *call, const char *event, uint64_t amount);

    /* ---- Choosing nodes: in `filter` only ----
     * `judge` is asked about each candidate now, and during `grow` about each kind of node that
     * could be bought. It gets the host's copy of the `size` bytes at `data`, which may therefore
     * be on the stack; whatever they point to must last for the turn. */
    /* Drops the nodes for which `judge` returns 0. Several calls add up. */
    int (*narrow)(provreq_call *call, provreq_node_fn *judge, const void *data, size_t size);
    /* Nodes of lower rank are used up first. Replaces an earlier ranking. */
    int (*rank)(provreq_call *call, provreq_node_fn *judge, const void *data, size_t size);

    /* ---- Effects: in `book` only ----
     * They are kept if `book` answers granted or pending. Otherwise nothing is booked or bought,
     * and what an earlier pending answer held is given up. */
    /* Places the pods on ready nodes, under all of the scheduler's rules. Returns PROVREQ_OK if
     * every pod has a place, at once if it had one already. Else it returns PROVREQ_REFUSED, and
     * has changed nothing or, with PROVREQ_PARTIAL, has replaced the places by the most that fit.
     */
    int (*place)(provreq_call *call, unsigned flags);
    /* The same, but after free room it uses nodes on their way, and orders what is still missing.
     * Orders go out after the answer is stored; `delivery` follows them. Nodes ordered for a
     * request that is never granted are given back. So are those that have no pod when the booking
     * ends, if the grant waited for them and `expire` does not keep them. */
    int (*grow)(provreq_call *call, unsigned flags);
    /* Gives up all places and orders. */
    int (*release)(provreq_call *call);
    /* How long a grant holds its room. More than 0; cut to the class's max_booking_time. */
    int (*set_booking_time)(provreq_call *call, provreq_millis duration);
    /* Sets a key of status.provisioningClassDetails, or with NULL removes it. Keys are named like
     * counters. "topologyValue" and keys that begin "provreq." are the host's. */
    int (*set_detail)(provreq_call *call, const char *key, const char *value);

    /* ---- Answering: in `filter`, `book` or `expire` ---- */
    /* The condition's reason, a CamelCase word. Without one, the host picks it. */
    int (*set_reason)(provreq_call *call, const char *reason);
    /* The condition's message; cut if too long. If the request gets no room and the last placement
     * fell short, the host's account of that comes first. Each new text costs a write. From the
     * `expire` of a grant, it follows the host's words in the condition that ends the booking. */
    int (*set_message)(provreq_call *call, const char *format, ...) PROVREQ_PRINTF(2, 3);
    /* After pending or refused: another turn by this time, though not within 100 ms. It holds for
     * this answer only. Of several times, the earliest counts. */
    int (*call_again_at)(provreq_call *call, provreq_millis time);

    /* ======== Since 1.1 ======== */

    /* ---- Reading: anywhere in a turn ---- */
    /* One of a node's taints; NULL past the last. A cordon shows as its taint. Each call overwrites
     * the struct that the last one returned, but not its text. */
    const struct provreq_taint *(*node_taint)(provreq_call *call, provreq_node node, size_t index);
    /* How many candidates have a taint with this key. Far cheaper than `narrow` or `rank`. */
    size_t (*tainted_count)(provreq_call *call, const char *key);
    /* A set's pods: NULL if the key is absent or, in `expire`, no longer known. Labels and the node
     * selector are as admission makes them; annotations are the template's. */
    const char *(*pod_label)(provreq_call *call, size_t set, const char *key);
    const char *(*pod_annotation)(provreq_call *call, size_t set, const char *key);
    const char *(*pod_node_selector)(provreq_call *call, size_t set, const char *key);
    /* 1 if the node meets the set's node selector and required node affinity, else 0. */
    int (*pod_selects)(provreq_call *call, size_t set, provreq_node node);
    /* What the namespace's pods ask for that are on a node and have not ended. Each call walks the
     * cluster's kinds of pod, so keep the result for the turn. */
    int64_t (*namespace_amount)(provreq_call *call, const char *namespace_name,
                                const char *resource);
    /* This instance's requests, of any class, that wait for room ahead of this one, first to last.
     * An amount is for all of a request's pods, and 0 while its templates are unusable. */
    size_t (*waiting_count)(provreq_call *call);
    const struct provreq_waiting *(*waiting)(provreq_call *call, size_t index);
    int64_t (*waiting_amount)(provreq_call *call, size_t index, const char *resource);

    /* ---- In `expire` only ---- */
    /* What becomes of the nodes that were bought for a grant and have no pod and no other booking:
     * PROVREQ_NODES_GIVE_BACK or PROVREQ_NODES_KEEP. The choice is stored with the booking's end,
     * so it counts in the first `expire`, and not in one that follows PROVREQ_PENDING. With no
     * choice, they go back. It changes nothing for a request that was never granted, whose nodes go
     * back, or for a grant that did not wait for its nodes, which are kept. */
    int (*set_unused_nodes)(provreq_call *call, int choice);
};

struct provreq_abi {
    uint16_t major;
    uint16_t minor;
    uint32_t size; /* of struct provreq_plugin */
};

/* Only `abi`, `name` and `book` are required. No exception or longjmp may leave a function. */
struct provreq_plugin {
    struct provreq_abi abi; /* PROVREQ_ABI */
    const char *name;
    const char *summary; /* one line, for `provreq classes` */

    /* Reads the options and sets *state, which starts as NULL. Returns PROVREQ_OK, or frees what
     * it made and returns PROVREQ_FAILED. Commands that only check the configuration call it too.
     */
    int (*init)(const struct provreq_host *host, provreq_class *cls, void **state);
    /* Follows each `init` that returned PROVREQ_OK. Must stop the class's threads. Bookings outlive
     * it, and a process that is killed never calls it. */
    void (*fini)(void *state);

    /* Checks the parameters and chooses nodes, with no side effects. Returns PROVREQ_OK,
     * PROVREQ_REFUSED or PROVREQ_FAILED. It also runs alone, to move a granted booking whose room
     * was lost; anything but PROVREQ_OK then ends that booking. */
    int (*filter)(const struct provreq_host *host, provreq_call *call, void *state);
    /* Returns PROVREQ_GRANTED, which needs at least one place if any pod needs one,
     * PROVREQ_PENDING, PROVREQ_REFUSED or PROVREQ_FAILED. */
    int (*book)(const struct provreq_host *host, provreq_call *call, void *state);
    /* A booking or a pending attempt has ended: undo outside effects. The host frees the room. May
     * come twice, or with no `book` before it in this process, and does not come for a request
     * deleted while provreq was down. Returns PROVREQ_OK, or PROVREQ_PENDING to be called again. */
    int (*expire)(const struct provreq_host *host, provreq_call *call, void *state, int ending);
};

/* clang-format off */
#define PROVREQ_ABI { PROVREQ_ABI_MAJOR, PROVREQ_ABI_MINOR, sizeof(struct provreq_plugin) }
/* clang-format on */

/* The one symbol that a plugin exports. */
PROVREQ_EXPORT extern const struct provreq_plugin provreq_descriptor;

#ifdef __cplusplus
}
#endif

#endif
