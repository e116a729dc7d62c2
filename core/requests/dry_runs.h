/* Asks the API server what admission makes of a template's pod, and remembers it for a while. */
#ifndef PR_REQUESTS_DRY_RUNS_H
#define PR_REQUESTS_DRY_RUNS_H

#include "requests/requests.h"

/* Among the digests of templates, that of pr_probe_pod(). */
#define PR_PROBE_DIGEST 0

enum pr_dry_run_outcome {
    PR_DRY_RUN_PENDING,
    PR_DRY_RUN_ADMITTED,
    PR_DRY_RUN_REJECTED,
    PR_DRY_RUN_OVER_QUOTA,
    PR_DRY_RUN_FAILED,
    PR_DRY_RUN_FORBIDDEN,   /* we lack the right */
    PR_DRY_RUN_UNSUPPORTED, /* a webhook with side effects rules out dry runs */
};

struct pr_dry_run {
    uint64_t digest;
    enum pr_dry_run_outcome outcome;
    char *text;        /* the admitted pod, or the server's words */
    bool tolerant;     /* admission gave the probe its tolerations */
    unsigned failures; /* in a row */
    pr_millis expires; /* steady */

    /* The rest is for dry_runs.c alone. */
    UT_hash_handle hh;
    struct pr_dry_run *prev, *next; /* in its namespace's queue */
    struct tenant *tenant;
    const char *template_name; /* interned: one of those with this digest */
    bool pod_sent;             /* else the query under way is for its template */
    bool outdated;             /* while it was pending */
    const char **waiters;      /* interned uids */
    size_t waiter_count;
};

#define PR_MAX_DRY_RUNS 32 /* in flight */

struct pr_dry_runs {
    struct pr_requests *requests;
    pr_write_done *done;
    struct tenant *tenants;                     /* NULL while no answer is known or awaited */
    struct pr_dry_run *flying[PR_MAX_DRY_RUNS]; /* a write's ticket is its index */
    size_t in_flight;
    pr_millis busy_since; /* when the first of those under way began */
    pr_millis changed_at, next_sweep;
    bool warned;
};

/* `done` must hand each reply to pr_dry_runs_take_reply(). */
struct pr_dry_runs *pr_dry_runs_create(struct pr_requests *requests, pr_write_done *done);
void pr_dry_runs_destroy(struct pr_dry_runs *runs);
void pr_dry_runs_take_reply(struct pr_dry_runs *runs, uint64_t ticket,
                            const struct pr_write_reply *reply);

/* The current answer, or one that is pending; NULL if the server may not be asked. Borrowed until
 * the next call. */
struct pr_dry_run *pr_dry_runs_ask(struct pr_dry_runs *runs, const char *namespace_name,
                                   const char *template_name, uint64_t digest);
/* The request is rechecked when the answer comes. */
void pr_dry_run_await(struct pr_dry_run *run, const struct pr_request *request);

/* Forgets the answers that a changed object may have outdated. */
void pr_dry_runs_note_object(struct pr_dry_runs *runs, enum pr_kind kind,
                             const char *namespace_name, const char *name);

#endif
