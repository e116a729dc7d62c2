/* A booking that cannot move keeps its places for a while on nodes whose trouble usually passes. */
#ifndef PR_REQUESTS_GRACE_H
#define PR_REQUESTS_GRACE_H

#include "requests/requests.h"

struct pr_grace {
    struct pr_bitmap nodes;
    pr_millis until;      /* steady */
    pr_millis recheck_at; /* likewise */
};

/* Starts or goes on with the grace period for the record's nodes that are disrupted. Returns false
 * if there are none, or their time is up. */
bool pr_grace_renew(struct pr_requests *requests, struct pr_request *request,
                    const struct pr_record *record);
void pr_grace_end(struct pr_request *request);

/* Takes the places that are in their grace period out of `record`, and holds them on the cluster a
 * second time, so that they count while the booking is lifted. `grace` may be NULL. */
struct pr_record *pr_grace_set_aside(struct pr_requests *requests, const struct pr_grace *grace,
                                     struct pr_record *record);
/* Undoes that, and frees `aside`. */
void pr_grace_put_back(struct pr_requests *requests, struct pr_record *aside,
                       struct pr_record *record);

#endif
