#include "requests/dry_runs.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/log.h"
#include "base/metrics.h"
#include "model/admission_scope.h"
#include "requests/queueing.h"

/* A webhook can change its mind without any object showing it. */
static const pr_millis ANSWER_LIFE = 5 * PR_MINUTE;
static const pr_millis FIRST_RETRY = 2 * PR_SECOND;
static const pr_millis LONGEST_RETRY = PR_MINUTE;
/* The server may hear of a changed object later than we do, so answers just after it are brief. */
static const pr_millis SETTLE_DELAY = 5 * PR_SECOND;

enum {
    MAX_IN_FLIGHT_PER_NAMESPACE = 8, /* so that one tenant's slow webhook delays no other */
    MAX_DOUBLINGS = 8,
};

/* The dry runs of one namespace. */
struct tenant {
    UT_hash_handle hh;
    const char *name; /* interned */
    struct pr_dry_run *by_digest, *queue;
    size_t in_flight;
    pr_millis forbidden_until;
    uint64_t quota_terms;
};

static const struct pr_metric DRY_RUNS = {
    "provreq_dry_runs_total",
    "Dry runs of pods through the API server's admission, by outcome.",
    PR_COUNTER,
    { "outcome" },
};

static void release_waiters(struct pr_requests *requests, struct pr_dry_run *run)
{
    for (size_t i = 0; i < run->waiter_count; i++) {
        struct pr_request *request = pr_request_find(requests, run->waiters[i]);

        if (request)
            pr_recheck(requests, request);
        pr_unintern(run->waiters[i]);
    }
    free(run->waiters);
    run->waiters = NULL;
    run->waiter_count = 0;
}

/* Frees the dry runs that expired before that time, and the namespaces left without any. */
static void sweep(struct pr_dry_runs *runs, pr_millis before)
{
    struct tenant *tenant = NULL, *next_tenant = NULL;
    struct pr_dry_run *run = NULL, *next = NULL;

    HASH_ITER (hh, runs->tenants, tenant, next_tenant) {
        HASH_ITER (hh, tenant->by_digest, run, next) {
            if (run->expires > before)
                continue;
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
            HASH_DELETE(hh, tenant->by_digest, run);
            release_waiters(runs->requests, run);
            pr_unintern(run->template_name);
            free(run->text);
            free(run);
        }
        if (!tenant->by_digest) {
            /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): it cannot follow uthash's links */
            HASH_DELETE(hh, runs->tenants, tenant);
            pr_unintern(tenant->name);
            free(tenant);
        }
    }
}

struct pr_dry_runs *pr_dry_runs_create(struct pr_requests *requests, pr_write_done *done)
{
    struct pr_dry_runs *runs = pr_alloc(sizeof *runs);

    runs->requests = requests;
    runs->done = done;
    return runs;
}

void pr_dry_runs_destroy(struct pr_dry_runs *runs)
{
    sweep(runs, PR_NEVER);
    free(runs);
}

/* Takes over `pod`. Without one, it gets the template, of which the model keeps only a part. */
static void send_query(struct pr_dry_runs *runs, size_t slot, json_t *pod)
{
    const struct pr_requests *requests = runs->requests;
    struct pr_dry_run *run = runs->flying[slot];
    const struct pr_write write = {
        .done = runs->done,
        .ticket = slot,
        .verb = pod ? PR_WRITE_CREATE : PR_WRITE_GET,
        .kind = pod ? PR_KIND_POD : PR_KIND_POD_TEMPLATE,
        .namespace_name = run->tenant->name,
        .name = run->template_name,
        .body = pod,
        .dry_run = pod != NULL,
    };

    run->pod_sent = pod != NULL;
    requests->write(requests->engine, write);
    json_decref(pod);
}

static void send_queued(struct pr_dry_runs *runs, struct tenant *tenant)
{
    for (size_t slot = 0;
         slot < PR_MAX_DRY_RUNS && tenant->queue && tenant->in_flight < MAX_IN_FLIGHT_PER_NAMESPACE;
         slot++) {
        struct pr_dry_run *run = tenant->queue;

        if (runs->flying[slot])
            continue;
        DL_DELETE(tenant->queue, run);
        runs->flying[slot] = run;
        runs->in_flight++;
        tenant->in_flight++;
        run->outdated = false;
        send_query(runs, slot, run->digest == PR_PROBE_DIGEST ? pr_probe_pod() : NULL);
    }
}

static pr_millis life_of(const struct pr_dry_runs *runs, const struct pr_dry_run *run)
{
    pr_millis pause = FIRST_RETRY << PR_MIN(run->failures, (unsigned)MAX_DOUBLINGS);
    pr_millis life =
        PR_MIN(pause, run->outcome == PR_DRY_RUN_REJECTED ? ANSWER_LIFE : LONGEST_RETRY);

    if (run->outcome == PR_DRY_RUN_ADMITTED || run->outcome == PR_DRY_RUN_UNSUPPORTED)
        life = ANSWER_LIFE;
    else if (run->outcome == PR_DRY_RUN_FORBIDDEN)
        life = LONGEST_RETRY;
    if (runs->changed_at && runs->requests->now->steady < runs->changed_at + SETTLE_DELAY)
        life = PR_MIN(life, SETTLE_DELAY);
    return run->outdated ? 0 : life;
}

/* Takes over `text`. */
static void finish(struct pr_dry_runs *runs, size_t slot, enum pr_dry_run_outcome outcome,
                   char *text)
{
    static const char *const names[] = {
        [PR_DRY_RUN_ADMITTED] = "admitted",     [PR_DRY_RUN_REJECTED] = "rejected",
        [PR_DRY_RUN_OVER_QUOTA] = "over_quota", [PR_DRY_RUN_FAILED] = "failed",
        [PR_DRY_RUN_FORBIDDEN] = "forbidden",   [PR_DRY_RUN_UNSUPPORTED] = "unsupported",
    };
    struct pr_dry_run *run = runs->flying[slot];

    pr_metric_add(&DRY_RUNS, PR_LABELS(names[outcome]), 1);
    if ((outcome == PR_DRY_RUN_FORBIDDEN || outcome == PR_DRY_RUN_UNSUPPORTED) && !runs->warned) {
        pr_log(PR_WARNING,
               "cannot try pods in a dry run, so verdicts miss what webhooks and "
               "optional admission plugins do to them (see conf/deploy/access): %s",
               text);
        runs->warned = true;
    }
    run->outcome = outcome;
    run->text = text;
    run->expires = runs->requests->now->steady + life_of(runs, run);
    run->failures = outcome == PR_DRY_RUN_ADMITTED ? 0 : run->failures + 1;
    if (outcome == PR_DRY_RUN_FORBIDDEN)
        run->tenant->forbidden_until = run->expires;
    release_waiters(runs->requests, run);
    runs->flying[slot] = NULL;
    runs->in_flight--;
    run->tenant->in_flight--;
    /* Round robin, from the next namespace on. */
    struct tenant *tenant = run->tenant;
    do {
        tenant = tenant->hh.next ? tenant->hh.next : runs->tenants;
        send_queued(runs, tenant);
    } while (tenant != run->tenant && runs->in_flight < PR_MAX_DRY_RUNS);
}

/* Authorization, quota and admission all say 403, and only their words differ. */
static enum pr_dry_run_outcome outcome_of_failure(const struct pr_write_reply *reply)
{
    enum {
        UNAUTHORIZED = 401,
        DENIED = 403,
        TIMEOUT = 408,
        CONFLICT = 409,
        THROTTLED = 429
    };
    const char *words = reply->message;

    if (strstr(words, "denied the request") || strstr(words, "denied request"))
        return PR_DRY_RUN_REJECTED;
    if (reply->status == DENIED && strstr(words, "\" cannot ") && strstr(words, " resource \"pod"))
        return PR_DRY_RUN_FORBIDDEN;
    if (strstr(words, "does not support dry run"))
        return PR_DRY_RUN_UNSUPPORTED;
    if (strstr(words, "exceeded quota") || strstr(words, "status unknown for quota"))
        return PR_DRY_RUN_OVER_QUOTA;
    if (reply->status / 100 != 4 || reply->status == UNAUTHORIZED || reply->status == TIMEOUT ||
        reply->status == CONFLICT || reply->status == THROTTLED ||
        strstr(words, "not yet ready to handle request"))
        return PR_DRY_RUN_FAILED;
    return PR_DRY_RUN_REJECTED;
}

void pr_dry_runs_take_reply(struct pr_dry_runs *runs, uint64_t ticket,
                            const struct pr_write_reply *reply)
{
    struct pr_dry_run *run = runs->flying[ticket];

    if (!reply->object) {
        enum pr_dry_run_outcome outcome = outcome_of_failure(reply);

        /* A template that cannot be fetched says nothing of its pod. */
        finish(runs, ticket,
               run->pod_sent || outcome == PR_DRY_RUN_FORBIDDEN ? outcome : PR_DRY_RUN_FAILED,
               pr_strdup(reply->message));
    } else if (run->pod_sent) {
        run->tolerant = pr_probe_is_tolerant(reply->object);
        finish(runs, ticket, PR_DRY_RUN_ADMITTED, pr_admitted_pod_text(reply->object));
    } else if (pr_template_digest(reply->object) != run->digest) {
        finish(runs, ticket, PR_DRY_RUN_FAILED, pr_strdup("the template has just changed"));
    } else {
        send_query(runs, ticket, pr_template_pod(reply->object));
    }
}

static struct tenant *find_tenant(const struct pr_dry_runs *runs, const char *name)
{
    struct tenant *tenant = NULL;

    HASH_FIND_STR(runs->tenants, name, tenant);
    return tenant;
}

static uint64_t quota_terms(const struct pr_cluster *cluster, const char *namespace_name)
{
    const struct pr_quota *quota = NULL;
    uint64_t terms = 0;

    for (size_t i = 0; (quota = pr_quota_at(cluster, namespace_name, i)); i++)
        terms = pr_hash_mix(terms, quota->terms);
    return terms;
}

struct pr_dry_run *pr_dry_runs_ask(struct pr_dry_runs *runs, const char *namespace_name,
                                   const char *template_name, uint64_t digest)
{
    pr_millis now = runs->requests->now->steady;

    /* The count of failures outlives an answer by a while, for the sake of backoff. */
    if (now >= runs->next_sweep) {
        sweep(runs, now - LONGEST_RETRY);
        runs->next_sweep = now + LONGEST_RETRY;
    }
    struct tenant *tenant = find_tenant(runs, namespace_name);
    struct pr_dry_run *run = NULL;

    if (!tenant) {
        tenant = pr_alloc(sizeof *tenant);
        tenant->name = pr_intern(namespace_name);
        tenant->quota_terms = quota_terms(runs->requests->cluster, namespace_name);
        HASH_ADD_KEYPTR(hh, runs->tenants, tenant->name, strlen(tenant->name), tenant);
    }
    if (now < tenant->forbidden_until)
        return NULL;
    HASH_FIND(hh, tenant->by_digest, &digest, sizeof digest, run);
    if (!run) {
        run = pr_alloc(sizeof *run);
        *run = (struct pr_dry_run){ .digest = digest, .tenant = tenant };
        HASH_ADD(hh, tenant->by_digest, digest, sizeof digest, run);
    } else if (now < run->expires) {
        return run->outcome == PR_DRY_RUN_UNSUPPORTED || run->outcome == PR_DRY_RUN_FORBIDDEN ? NULL
                                                                                              : run;
    }
    pr_unintern(run->template_name);
    free(run->text);
    run->template_name = pr_intern(template_name);
    run->text = NULL;
    run->outcome = PR_DRY_RUN_PENDING;
    run->expires = PR_NEVER;
    if (!runs->in_flight)
        runs->busy_since = now;
    DL_APPEND(tenant->queue, run);
    send_queued(runs, tenant);
    return run;
}

void pr_dry_run_await(struct pr_dry_run *run, const struct pr_request *request)
{
    if (!run->waiter_count || run->waiters[run->waiter_count - 1] != request->booking.uid)
        PR_APPEND(run->waiters, run->waiter_count) = pr_intern(request->booking.uid);
}

static void forget(struct tenant *tenant)
{
    for (struct pr_dry_run *run = tenant->by_digest; run; run = run->hh.next) {
        run->outdated = true;
        run->failures = 0;
        if (run->outcome != PR_DRY_RUN_PENDING)
            run->expires = 0;
    }
    tenant->forbidden_until = 0;
}

/* Whether a quota's terms have changed. Its usage, which changes with every pod, outdates only the
 * answers that it caused. */
static bool note_quota(struct pr_dry_runs *runs, const char *namespace_name)
{
    struct tenant *tenant = find_tenant(runs, namespace_name);
    uint64_t terms = quota_terms(runs->requests->cluster, namespace_name);

    if (!tenant)
        return false;
    bool changed = terms != tenant->quota_terms;

    tenant->quota_terms = terms;
    for (struct pr_dry_run *run = tenant->by_digest; run; run = run->hh.next)
        if (run->outcome == PR_DRY_RUN_OVER_QUOTA)
            run->expires = 0;
    return changed;
}

void pr_dry_runs_note_object(struct pr_dry_runs *runs, enum pr_kind kind,
                             const char *namespace_name, const char *name)
{
    struct pr_requests *requests = runs->requests;
    const char *only = kind == PR_KIND_NAMESPACE ? name : namespace_name;

    if (!pr_kind_info(kind)->affects_admission || !requests->caches[kind].listed ||
        (kind == PR_KIND_RESOURCE_QUOTA && !note_quota(runs, namespace_name)))
        return;

    runs->changed_at = requests->now->steady;
    for (struct tenant *tenant = runs->tenants; tenant; tenant = tenant->hh.next)
        if (!*only || strcmp(tenant->name, only) == 0)
            forget(tenant);
    for (struct pr_request *request = requests->by_uid; request; request = request->hh.next)
        if (request->queued.waiter &&
            (!*only || strcmp(request->booking.namespace_name, only) == 0))
            pr_requeue(requests, request);
}
