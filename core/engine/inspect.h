/* A read-only look at the engine's requests, for `plan`, `explain` and `status`. */
#ifndef PR_ENGINE_INSPECT_H
#define PR_ENGINE_INSPECT_H

#include "engine/engine.h"

/* Borrowed until the engine is next called. */
struct pr_request_summary {
    enum pr_kind kind;
    const char *uid;
    const char *namespace_name;
    const char *name;
    const char *class_name;
    bool own;
    bool awaits_template; /* or an object that its template names */
    bool not_held;        /* its grant says that other pods are not kept out of its room */
    pr_millis created;
    int32_t priority;
    pr_millis estimated_start;        /* as its status gives it, or 0 */
    const char *blocker;              /* what is in its way and has no known end, or NULL */
    int64_t pods;                     /* asked for, over all sets */
    int64_t fit;                      /* at the latest decision of this engine; else -1 */
    const json_t *status;             /* as stored, but without its details; may be NULL */
    const struct pr_record *record;   /* less what is consumed; NULL unless it counts now */
    const struct pr_booking *booking; /* never NULL; may hold nothing */
};

/* Oldest first. The caller frees the array. */
struct pr_request_summary *pr_engine_requests(struct pr_engine *engine, size_t *count);

/* The same for the requests that wait, in the order of their turns. Refused ones of other classes
 * are among them, since a command seldom has the controller's configuration. */
struct pr_request_summary *pr_engine_queue(struct pr_engine *engine, size_t *count);

/* Lends a request's job, over all ready nodes and with its own holds lifted, to `look`. Fails if
 * there is no such request or its templates are unusable. */
int pr_engine_with_job(struct pr_engine *engine, const char *uid,
                       void (*look)(void *context, const struct pr_job *job), void *context,
                       struct pr_error *err);

#endif
