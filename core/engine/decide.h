/* What comes before and after a class's `filter` and `book`. */
#ifndef PR_ENGINE_DECIDE_H
#define PR_ENGINE_DECIDE_H

#include "engine/engine.h"
#include "requests/job.h"

struct pr_decision {
    struct pr_task task;
    struct pr_call call;
    char *kept_for; /* see pr_leave_kept_room() */
    int64_t began;  /* micros */
};

/* Sets up the call, and lifts the request's own holds. Returns false if its pods cannot be judged
 * now; the request has then been failed, or waits. */
bool pr_decision_begin(struct pr_engine *engine, struct pr_request *request,
                       struct pr_decision *decision);

/* Stores the class's answer, and releases the decision. A refused request waits for a queueing
 * hint. */
void pr_decision_commit(struct pr_engine *engine, struct pr_request *request,
                        struct pr_decision *decision);

/* Returns whether the class has undone its last attempt. */
bool pr_undo_attempt(struct pr_engine *engine, struct pr_request *request);

#endif
