/* What goes out to the API server: writes, their replies, and transitions for Events. */
#ifndef PR_REQUESTS_WRITE_H
#define PR_REQUESTS_WRITE_H

#include "model/cluster.h"

struct pr_engine;

enum pr_write_verb {
    PR_WRITE_STATUS, /* PUT `body`, which has metadata and status only, to /status */
    PR_WRITE_PATCH,  /* merge patch of the object */
    PR_WRITE_DELETE, /* `body` is DeleteOptions, with preconditions */
    PR_WRITE_CREATE, /* POST `body`, a whole object; `name` is not used */
    PR_WRITE_BIND,   /* POST `body`, a Binding, to a pod's /binding */
    PR_WRITE_GET,    /* changes nothing, and has no body: for what the model does not keep */
};

enum pr_write_result {
    PR_WRITE_DONE,
    PR_WRITE_STALE,    /* 404 or 409: the watch will show the change */
    PR_WRITE_UNSENT,   /* certainly not applied, and worth another try: 401, 403, 429, too late */
    PR_WRITE_REJECTED, /* certainly not applied, and never will be: 400, 413, 422 */
    PR_WRITE_UNSURE,   /* 5xx, or no reply */
};

/* Borrowed for the call. */
struct pr_write_reply {
    enum pr_write_result result;
    int status;           /* HTTP, or 0 */
    const char *message;  /* the server's words; never NULL */
    const json_t *object; /* what a get or a dry run returned, or NULL */
};

/* `ticket` is the sender's own, and tells it which of its writes this was. */
typedef void pr_write_done(struct pr_engine *engine, uint64_t ticket,
                           const struct pr_write_reply *reply);

/* Of a kind that is not watched. It must be static. */
struct pr_api_resource {
    const char *group, *version, *plural;
};

/* Borrowed for the call. A status body lacks apiVersion and kind: the writer adds them. */
struct pr_write {
    pr_write_done *done; /* or NULL */
    uint64_t ticket;
    enum pr_write_verb verb;
    enum pr_kind kind;
    const struct pr_api_resource *resource; /* or NULL; it stands in for `kind` */
    const char *namespace_name;             /* "" if it has none */
    const char *name;
    const char *involved_object; /* for a get without a name: the Events of that object */
    json_t *body;
    pr_millis not_after; /* steady: if it has not been sent by then, it must not be */
    bool background;     /* may wait behind all others */
    bool dry_run;        /* passes through admission, and is not stored */
};

enum pr_stage {
    PR_STAGE_NEW,     /* no verdict yet */
    PR_STAGE_WAITING, /* refused for now, or pending */
    PR_STAGE_GRANTED,
    PR_STAGE_ENDED, /* was granted */
    PR_STAGE_FAILED,
};

/* "accepted", "waiting", "granted", "ended" or "failed". */
const char *pr_stage_name(enum pr_stage stage);

/* A change in an own request's status, reported once it is stored. Borrowed for the call. */
struct pr_transition {
    enum pr_kind kind;
    const char *namespace_name;
    const char *name;
    const char *uid;
    enum pr_stage stage;
    const char *condition; /* "Provisioned"; for a Reservation, its phase */
    bool status;
    bool warning;
    const char *reason;
    const char *message;
};

#endif
