/* Looks ahead for the requests that wait for room: which nodes to keep for a starving one, and when
 * each will start. Token buckets bound the share of time that this takes. */
#ifndef PR_REQUESTS_FORECAST_H
#define PR_REQUESTS_FORECAST_H

#include "requests/job.h"

/* Narrows the task's candidates as the request's class would. */
typedef void pr_narrow(void *context, struct pr_request *request, struct pr_task *task);

/* The caller frees it with free(). */
struct pr_forecast *pr_forecast_create(struct pr_requests *requests, pr_narrow *narrow);

/* A turn of the loop begins. Each has room for one large look ahead. */
void pr_forecast_begin_turn(struct pr_forecast *forecast);

/* After a request has been refused for lack of room, and goes on waiting. Keeps nodes for it if it
 * starves, and works out its outlook if that is cheap enough. `background` may be NULL. */
void pr_forecast_note_refusal(struct pr_forecast *forecast, struct pr_request *request,
                              struct pr_background *background);

/* While the work heap is empty. Renews the kept nodes and all estimates, and requeues those whose
 * status is off. `changes` grows with the cluster's. Returns when to call it again. */
pr_millis pr_forecast_run(struct pr_forecast *forecast, uint64_t changes);

#endif
