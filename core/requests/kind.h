/* What sets one kind of request apart. The rows are listed in registry.c. */
#ifndef PR_REQUESTS_KIND_H
#define PR_REQUESTS_KIND_H

#include "ledger/ledger.h"
#include "model/pod_info.h"
#include "requests/settings.h"
#include "requests/write.h"

struct pr_reading;
struct pr_request;
struct pr_requests;
struct pr_spec;
struct pr_state;

/* The parameters that the core reads, separated by spaces. */
#define PR_CORE_PARAMETERS                                                                         \
    "noRetry failIfNeverFits ValidUntilSeconds bookingTime topologyKey processorInstance"

/* An instance accepts a ProvisioningRequest within a second or so. One that has no condition after
 * this long is taken to be nobody's. */
#define PR_UNSERVED_AFTER (30 * PR_SECOND)

static inline bool pr_awaits_grant(enum pr_stage stage)
{
    return stage == PR_STAGE_NEW || stage == PR_STAGE_WAITING;
}

struct pr_request_route {
    const char *class_name; /* as reports show it */
    const char *routed;     /* what the classes' prefixes are matched with; NULL if not ours */
};

struct pr_request_kind {
    enum pr_kind kind;
    bool accepts;          /* it has metav1.Conditions, and an instance sets Accepted at once */
    bool editable;         /* its spec may change, so an invalid one is not final */
    bool inline_template;  /* it names no PodTemplate: none is awaited or sent to admission */
    bool names_node;       /* its status names one node in place of a record: it never moves */
    bool shares_room;      /* matching pods share its one place, where others consume one each */
    bool follows_workload; /* the pods of the Kueue Workload that owns it are its own */

    /* Adds to pr_request_object() the class's `parameters` or the whole `spec`, and as much of the
     * `status` as read_stage() and status() need. */
    void (*keep)(const json_t *object, json_t *kept);
    void (*read_spec)(const json_t *object, pr_millis created, struct pr_spec *spec);
    /* Decodes a status. *why is the condition with its reason and message, or NULL. */
    enum pr_stage (*read_stage)(const json_t *status, const json_t **why);
    /* err is set if the record is unreadable. */
    void (*read_status)(const json_t *object, struct pr_reading *reading, struct pr_error *err);
    /* A new status: the stored one, changed to say `state`. JSON's null if that changes nothing,
     * and NULL if the record is too large. */
    json_t *(*status)(struct pr_request *request, const struct pr_state *state, pr_millis now,
                      struct pr_error *err);
    /* Words a state for Events and logs. */
    void (*describe)(const struct pr_state *state, struct pr_transition *transition);
    struct pr_request_route (*route)(const struct pr_engine_settings *, const struct pr_spec *);
    /* For the commands: why these settings do not serve it. The caller frees the text. */
    char *(*why_unserved)(const struct pr_engine_settings *settings, const char *class_name);
    /* A new reference to a pod set's template, or NULL if that is missing. */
    json_t *(*template)(const struct pr_requests *requests, struct pr_request *request, size_t set);
    enum pr_pod_info_result (*pod_info)(const struct pr_requests *requests,
                                        struct pr_request *request, size_t set,
                                        struct pr_pod_info **pod_info, struct pr_error *err);
    /* The key of its consumer set, and the key that a pod names, or NULL. The caller frees both. */
    char *(*consumer_key)(const struct pr_booking *booking);
    char *(*key_of_pod)(const struct pr_requests *requests, const json_t *pod);
    /* How long it is kept after its end, before garbage collection. */
    pr_millis (*keep_time)(const struct pr_engine_settings *settings);

    /* The rest are for a kind that shares room, and NULL in any other. */
    /* The request that a pod uses though it was bound without naming one, or NULL. */
    struct pr_request *(*match)(struct pr_requests *requests, const json_t *pod, pr_node_id node,
                                pr_millis bound_at);
    /* Makes the pods that were matched name it. */
    void (*annotate)(struct pr_requests *requests, struct pr_request *request);
    /* From the grant on: whether it is used up, the wall time at which its room is released, and
     * a new record of what its pods leave of `record`, or NULL if that is nothing. */
    bool (*is_consumed)(const struct pr_request *request);
    pr_millis (*end_time)(const struct pr_request *request);
    struct pr_record *(*remainder)(const struct pr_request *request,
                                   const struct pr_record *record);
};

extern const struct pr_request_kind pr_provisioning_request_kind, pr_reservation_kind;

/* Ends with NULL. A pod that names requests of several kinds belongs to the first. */
extern const struct pr_request_kind *const pr_request_kinds[];

#define PR_REQUEST_KINDS_EACH(row)                                                                 \
    for (const struct pr_request_kind *const *row##_at = pr_request_kinds, *(row);                 \
         ((row) = *row##_at); row##_at++)

/* NULL if the kind is no request. */
const struct pr_request_kind *pr_request_kind(enum pr_kind kind);

#endif
