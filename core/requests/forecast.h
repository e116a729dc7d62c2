/* Looks ahead for the requests that wait for room: which nodes to keep for a starving one, and when
 * each will start. Token buckets bound the share of time that this takes. */
#ifndef PR_REQUESTS_FORECAST_H
#define PR_REQUESTS_FORECAST_H

#include "requests/request.h"

/* Starts zeroed. */
struct pr_forecast {
    /* Token buckets, each as the steady time at which it is full again. */
    pr_millis protecting, estimating_one, estimating_all;
    pr_millis renew_at;
    uint64_t changes;
    uint64_t
        turn_work; /* zeroed for each turn of the loop, which has room for one large look ahead */
    bool has_renewed_nodes; /* pr_forecast_run() has yet to renew the estimates */
    bool has_waiters, has_new_waiters;
    bool has_estimates;
};

/* After a request has been refused for lack of room, and goes on waiting. Keeps nodes for it if it
 * starves, and works out its outlook if that is cheap enough. `background` may be NULL. */
void pr_forecast_note_refusal(struct pr_requests *requests, struct pr_request *request,
                              struct pr_background *background);

/* While the work heap is empty. Renews the kept nodes and all estimates, and requeues those whose
 * status is off. `changes` grows with the cluster's. Returns when to call it again. */
pr_millis pr_forecast_run(struct pr_requests *requests, uint64_t changes);

#endif
