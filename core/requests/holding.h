/* What the method of holding booked room means for verdicts, and for jobs whose nodes Kueue picks
 * after the grant. Kueue knows nothing of bookings, so it may pin a job to the room of another such
 * booking. The job gets that room, and the displaced booking moves into the room that it leaves. */
#ifndef PR_REQUESTS_HOLDING_H
#define PR_REQUESTS_HOLDING_H

#include "requests/requests.h"

/* How a grant's message goes on if no method holds its room. */
#define PR_NOT_HELD "Other pods are not kept out of this room"

/* Never PR_HOLD_IF_INSTALLED. */
enum pr_hold_method pr_hold_method(const struct pr_requests *requests);

/* Why other pods are not to be kept out of an own request's room, or NULL. */
const char *pr_why_open(const struct pr_requests *requests, const struct pr_request *request);

/* A placeholder evicts nobody, so it can hold no room that an expendable pod stands in. */
bool pr_spares_expendables(const struct pr_requests *requests, const struct pr_request *request);

/* Asked of the method of holding before a grant is stored. */
struct pr_permit {
    struct pr_request *request;
    const struct pr_record *record;
    enum {
        PR_PERMIT_ALLOW,
        PR_PERMIT_WAIT,      /* the room is booked, and the request is requeued when it is held */
        PR_PERMIT_TIMED_OUT, /* the room cannot be held now, so the request lets it go for a while
                              */
        PR_PERMIT_REJECT,
    } result;
    const char *reason; /* unless it is allowed */
    char *message;      /* the asker frees it; if it is allowed, a remark for the grant, or NULL */
};

/* For a while, no request that is still to be granted books the node or keeps its places there. */
void pr_avoid_node(struct pr_requests *requests, pr_node_id node);
bool pr_has_avoided_place(const struct pr_requests *requests, const struct pr_request *request);
/* Adds a sentence to a refusal, if there are such nodes. */
void pr_describe_avoided(const struct pr_requests *requests, struct pr_buffer *message);
/* Takes those nodes, and the ones that are kept for displaced bookings, out of `candidates`. */
void pr_leave_out_withheld(const struct pr_requests *requests, struct pr_bitmap *candidates);
/* Ends both in their time. Returns when to call it again. */
pr_millis pr_holding_run(struct pr_requests *requests);

bool pr_kueue_picks_nodes(const struct pr_requests *requests, const struct pr_request *request);
bool pr_is_pinned_by_kueue(const json_t *pod);
/* Whether it is granted, and some such pods of its own are bound. */
bool pr_is_starting_pinned(const struct pr_requests *requests, const struct pr_request *request);

/* For a granted booking that has lost room and finds no other. If Kueue may have sent another job
 * there, it waits for the room that this job will leave, and is reconciled again soon. */
bool pr_waits_as_displaced(struct pr_requests *requests, struct pr_request *request);
bool pr_is_kept_for_displaced(const struct pr_requests *requests, pr_node_id node);

#endif
