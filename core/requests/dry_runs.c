#include "requests/dry_runs.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/log.h"
#include "base/metrics.h"
#include "model/admission_scope.h"
#include "requests/queueing.h"
#include "requests/requests.h"

/* A webhook can change its mind without any object showing it. */
static const pr_millis ANSWER_LIFE = 5 * PR_MINUTE;
static const pr_millis FIRST_RETRY = 2 * PR_SECOND;
static const pr_millis LONGEST_RETRY = PR_MINUTE;
/* The server may hear of a changed object later than we do, so answers just after it are brief. */
static const pr_millis SETTLE_DELAY = 5 * PR_SECOND;
/* How long the queue waits for dry runs, from when the first of those under way began. */
static const pr_millis BLOCK_TIMEOUT = 100;
/* The probe's place among the digests of templates. */
static const uint64_t PROBE = 0;

enum {
    MAX_IN_FLIGHT = 32,
    MAX_IN_FLIGHT_PER_NAMESPACE = 8, /* so that one tenant's slow webhook delays no other */
    LOOK_AHEAD = 32,
    MAX_DOUBLINGS = 8,
};

enum outcome {
    PENDING,
    ADMITTED,
    REJECTED,
    OVER_QUOTA,
    FAILED,
    FORBIDDEN,   /* we lack the right */
    UNSUPPORTED, /* a webhook with side effects rules out dry runs */
};

struct dry_run {
    UT_hash_handle hh;
    uint64_t digest;
    struct dry_run *prev, *next; /* in its namespace's queue */
    struct tenant *tenant;
    const char *template_name; /* interned: one of those with this digest */
    enum outcome outcome;
    char *text;    /* the admitted pod, or the server's words */
    bool pod_sent; /* else the query under way is for its template */
    bool tolerant;
    bool outdated; /* while it was pending */
    unsigned failures;
    pr_millis expires;
    const char **waiters; /* interned uids */
    size_t waiter_count;
};

/* The dry runs of one namespace. */
struct tenant {
    UT_hash_handle hh;
    const char *name; /* interned */
    struct dry_run *by_digest, *queue;
    size_t in_flight;
    pr_millis forbidden_until;
    uint64_t quota_terms;
};

struct pr_dry_runs {
    struct pr_requests *requests;
    pr_write_done *done;
    struct tenant *tenants;
    struct dry_run *flying[MAX_IN_FLIGHT]; /* a write's ticket is its index */
    size_t in_flight;
    pr_millis busy_since, changed_at, next_sweep;
    bool warned;
};

static const struct pr_metric DRY_RUNS = {
    "provreq_dry_runs_total",
    "Dry runs of pods through the API server's admission, by outcome.",
    PR_COUNTER,
    { "outcome" },
};

static void release_waiters(struct pr_requests *requests, struct dry_run *run)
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
    struct dry_run *run = NULL, *next = NULL;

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
    struct dry_run *run = runs->flying[slot];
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
    requests->write(requests->context, write);
    json_decref(pod);
}

static void send_queued(struct pr_dry_runs *runs, struct tenant *tenant)
{
    for (size_t slot = 0;
         slot < MAX_IN_FLIGHT && tenant->queue && tenant->in_flight < MAX_IN_FLIGHT_PER_NAMESPACE;
         slot++) {
        struct dry_run *run = tenant->queue;

        if (runs->flying[slot])
            continue;
        DL_DELETE(tenant->queue, run);
        runs->flying[slot] = run;
        runs->in_flight++;
        tenant->in_flight++;
        run->outdated = false;
        send_query(runs, slot, run->digest == PROBE ? pr_probe_pod() : NULL);
    }
}

static pr_millis life_of(const struct pr_dry_runs *runs, const struct dry_run *run)
{
    pr_millis pause = FIRST_RETRY << PR_MIN(run->failures, (unsigned)MAX_DOUBLINGS);
    pr_millis life = run->outcome == ADMITTED || run->outcome == UNSUPPORTED ? ANSWER_LIFE
                     : run->outcome == FORBIDDEN
                         ? LONGEST_RETRY
                         : PR_MIN(pause, run->outcome == REJECTED ? ANSWER_LIFE : LONGEST_RETRY);

    if (runs->changed_at && runs->requests->now->steady < runs->changed_at + SETTLE_DELAY)
        life = PR_MIN(life, SETTLE_DELAY);
    return run->outdated ? 0 : life;
}

/* Takes over `text`. */
static void finish(struct pr_dry_runs *runs, size_t slot, enum outcome outcome, char *text)
{
    static const char *const names[] = {
        [ADMITTED] = "admitted", [REJECTED] = "rejected",   [OVER_QUOTA] = "over_quota",
        [FAILED] = "failed",     [FORBIDDEN] = "forbidden", [UNSUPPORTED] = "unsupported",
    };
    struct dry_run *run = runs->flying[slot];

    pr_metric_add(&DRY_RUNS, PR_LABELS(names[outcome]), 1);
    if ((outcome == FORBIDDEN || outcome == UNSUPPORTED) && !runs->warned) {
        pr_log(PR_WARNING,
               "cannot try pods in a dry run, so verdicts miss what webhooks and "
               "optional admission plugins do to them (see conf/deploy/access): %s",
               text);
        runs->warned = true;
    }
    run->outcome = outcome;
    run->text = text;
    run->expires = runs->requests->now->steady + life_of(runs, run);
    run->failures = outcome == ADMITTED ? 0 : run->failures + 1;
    if (outcome == FORBIDDEN)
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
    } while (tenant != run->tenant && runs->in_flight < MAX_IN_FLIGHT);
}

/* Authorization, quota and admission all say 403, and only their words differ. */
static enum outcome outcome_of_failure(const struct pr_write_reply *reply)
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
        return REJECTED;
    if (reply->status == DENIED && strstr(words, "\" cannot ") && strstr(words, " resource \"pod"))
        return FORBIDDEN;
    if (strstr(words, "does not support dry run"))
        return UNSUPPORTED;
    if (strstr(words, "exceeded quota") || strstr(words, "status unknown for quota"))
        return OVER_QUOTA;
    if (reply->status / 100 != 4 || reply->status == UNAUTHORIZED || reply->status == TIMEOUT ||
        reply->status == CONFLICT || reply->status == THROTTLED ||
        strstr(words, "not yet ready to handle request"))
        return FAILED;
    return REJECTED;
}

static void on_template(struct pr_dry_runs *runs, uint64_t slot, const struct pr_write_reply *reply)
{
    if (!reply->object)
        finish(runs, slot, outcome_of_failure(reply) == FORBIDDEN ? FORBIDDEN : FAILED,
               pr_strdup(reply->message));
    else if (pr_template_digest(reply->object) != runs->flying[slot]->digest)
        finish(runs, slot, FAILED, pr_strdup("the template has just changed"));
    else
        send_query(runs, slot, pr_template_pod(reply->object));
}

static void on_pod(struct pr_dry_runs *runs, uint64_t slot, const struct pr_write_reply *reply)
{
    runs->flying[slot]->tolerant = pr_probe_is_tolerant(reply->object);
    if (reply->object)
        finish(runs, slot, ADMITTED, pr_admitted_pod_text(reply->object));
    else
        finish(runs, slot, outcome_of_failure(reply), pr_strdup(reply->message));
}

void pr_dry_runs_take_reply(struct pr_dry_runs *runs, uint64_t ticket,
                            const struct pr_write_reply *reply)
{
    if (runs->flying[ticket]->pod_sent)
        on_pod(runs, ticket, reply);
    else
        on_template(runs, ticket, reply);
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

/* The current answer, or one that is pending; NULL if the server may not be asked. */
static struct dry_run *ask(struct pr_dry_runs *runs, const char *namespace_name,
                           const char *template_name, uint64_t digest)
{
    pr_millis now = runs->requests->now->steady;
    struct tenant *tenant = find_tenant(runs, namespace_name);
    struct dry_run *run = NULL;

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
        *run = (struct dry_run){ .digest = digest, .tenant = tenant };
        HASH_ADD(hh, tenant->by_digest, digest, sizeof digest, run);
    } else if (now < run->expires) {
        return run->outcome == UNSUPPORTED || run->outcome == FORBIDDEN ? NULL : run;
    }
    pr_unintern(run->template_name);
    free(run->text);
    run->template_name = pr_intern(template_name);
    run->text = NULL;
    run->outcome = PENDING;
    run->expires = PR_NEVER;
    if (!runs->in_flight)
        runs->busy_since = now;
    DL_APPEND(tenant->queue, run);
    send_queued(runs, tenant);
    return run;
}

static enum pr_dry_run_need need_of(const struct pr_requests *requests,
                                    const struct pr_request *request, size_t set, uint64_t *digest)
{
    const struct pr_state *stored = &request->stored.state;
    bool blind = false;

    /* Somebody else's grant is counted as they judged it: without admission, and at once. */
    if (!requests->has_admission || !request->class ||
        pr_request_kind_of(request)->inline_template ||
        (stored->stage == PR_STAGE_GRANTED && !stored->record))
        return PR_DRY_RUN_NONE;
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        blind |=
            requests->caches[kind].state != PR_KIND_READABLE && pr_kind_affects_admission(kind);
    return pr_dry_run_need(requests->cluster, request->booking.namespace_name,
                           request->spec.sets[set].template_name, blind, digest);
}

/* The dry run that speaks for a pod set, or NULL if objects must. */
static struct dry_run *dry_run_for(struct pr_dry_runs *runs, const struct pr_request *request,
                                   size_t set)
{
    const char *namespace_name = request->booking.namespace_name;
    const char *template_name = request->spec.sets[set].template_name;
    uint64_t digest = 0;
    enum pr_dry_run_need need = need_of(runs->requests, request, set, &digest);

    if (need == PR_DRY_RUN_NONE)
        return NULL;
    /* The count of failures outlives an answer by a while, for the sake of backoff. */
    if (runs->requests->now->steady >= runs->next_sweep) {
        sweep(runs, runs->requests->now->steady - LONGEST_RETRY);
        runs->next_sweep = runs->requests->now->steady + LONGEST_RETRY;
    }
    if (need == PR_DRY_RUN_PROBE) {
        struct dry_run *probe = ask(runs, namespace_name, template_name, PROBE);

        if (!probe || (probe->outcome != REJECTED && probe->outcome != OVER_QUOTA))
            return probe;
    }
    return ask(runs, namespace_name, template_name, digest);
}

static enum pr_pod_info_result pod_info_for(const struct pr_requests *requests,
                                            const struct pr_request *request, size_t set,
                                            const struct dry_run *admitted,
                                            struct pr_pod_info **pod_info, struct pr_error *err)
{
    const struct pr_admission admission = {
        .job = request->booking.name,
        .pod = admitted && admitted->digest != PROBE ? admitted->text : NULL,
        .is_known = admitted != NULL,
        .adds_tolerations = admitted && admitted->tolerant,
    };

    return pr_pod_info_as_admitted(requests->cluster, request->booking.namespace_name,
                                   request->spec.sets[set].template_name, &admission, pod_info,
                                   err);
}

static void quote(const struct dry_run *run, const char *template_name, struct pr_error *err)
{
    pr_fail(err, "PodTemplate \"%s\": the API server rejects its pod: %s", template_name,
            run->text);
}

/* Whether the room that it holds is for another pod, such as one that a webhook has changed. */
static bool holds_for_other_pod(const struct pr_request *request, size_t set,
                                const struct pr_pod_info *pod_info)
{
    const struct pr_record *record = request->effective;

    return record && set < record->set_count && record->sets[set].footprint != pod_info->footprint;
}

enum pr_pod_info_result pr_dry_runs_pod_info(struct pr_dry_runs *runs,
                                             const struct pr_request *request, size_t set,
                                             struct pr_pod_info **pod_info, struct pr_error *err)
{
    const struct pr_requests *requests = runs->requests;
    const char *name = request->spec.sets[set].template_name, *uid = request->booking.uid;
    uint64_t digest = 0;

    /* A standby must not keep a pod info that lacks what the leader's dry run showed. */
    if (!*requests->leading && need_of(requests, request, set, &digest) != PR_DRY_RUN_NONE)
        return PR_POD_INFO_PENDING;
    struct dry_run *run = dry_run_for(runs, request, set);

    if (!run || run->outcome == ADMITTED)
        return pod_info_for(requests, request, set, run, pod_info, err);
    if (run->outcome == PENDING) {
        if (!run->waiter_count || run->waiters[run->waiter_count - 1] != uid)
            PR_APPEND(run->waiters, run->waiter_count) = pr_intern(uid);
        return PR_POD_INFO_PENDING;
    }
    if (run->outcome == FAILED) {
        pr_fail(err, "PodTemplate \"%s\": the dry run of its pod failed: %s", name, run->text);
        /* A first failure is retried without a status write. */
        return run->failures > 1 ? PR_POD_INFO_UNAVAILABLE : PR_POD_INFO_PENDING;
    }
    /* What objects show to be wrong has the same result with and without a dry run. */
    enum pr_pod_info_result predicted = pod_info_for(requests, request, set, NULL, pod_info, NULL);

    if (predicted == PR_POD_INFO_OK && run->outcome == OVER_QUOTA &&
        !holds_for_other_pod(request, set, *pod_info))
        return PR_POD_INFO_OK;
    quote(run, name, err);
    if (predicted != PR_POD_INFO_OK && run->outcome == REJECTED)
        return predicted;
    pr_pod_info_destroy(*pod_info);
    *pod_info = NULL;
    return run->outcome == REJECTED ? PR_POD_INFO_REJECTED : PR_POD_INFO_OVER_QUOTA;
}

bool pr_dry_runs_over_quota(struct pr_dry_runs *runs, const struct pr_request *request, size_t set,
                            struct pr_error *why)
{
    const struct dry_run *run = runs->tenants ? dry_run_for(runs, request, set) : NULL;

    if (!run || run->outcome != OVER_QUOTA)
        return false;
    quote(run, request->spec.sets[set].template_name, why);
    return true;
}

pr_millis pr_dry_runs_retry_at(struct pr_dry_runs *runs, const struct pr_request *request)
{
    pr_millis at = PR_NEVER;

    for (size_t i = 0; i < request->spec.set_count; i++) {
        const struct dry_run *run = dry_run_for(runs, request, i);

        if (run && run->outcome != ADMITTED)
            at = PR_MIN(at, run->expires);
    }
    return at;
}

/* Starts the dry runs that its next reconcile needs. Returns whether a first try is pending. */
static bool prepare(struct pr_dry_runs *runs, const struct pr_request *request)
{
    enum pr_stage stage = request->stored.state.stage;
    bool pending = false;

    if (request->deleted || request->in_flight || request->spec.bad_reason ||
        !(stage < PR_STAGE_GRANTED
              ? request->undecided
              : stage == PR_STAGE_GRANTED && request->needs_recheck && !request->pod_infos))
        return false;
    for (size_t i = 0; i < request->spec.set_count; i++) {
        const struct dry_run *run = dry_run_for(runs, request, i);

        pending |= run && run->outcome == PENDING && !run->failures;
    }
    return pending;
}

pr_millis pr_dry_runs_block_until(struct pr_dry_runs *runs, const struct pr_request *request)
{
    const struct pr_requests *requests = runs->requests;

    if (!*requests->leading || !prepare(runs, request) ||
        requests->now->steady >= runs->busy_since + BLOCK_TIMEOUT)
        return 0;
    for (size_t i = 0; i < PR_MIN(pr_queue_length(requests->queue), (size_t)LOOK_AHEAD); i++)
        (void)prepare(runs, pr_queue_peek(requests->queue, i));
    return runs->busy_since + BLOCK_TIMEOUT;
}

static void forget(struct tenant *tenant)
{
    for (struct dry_run *run = tenant->by_digest; run; run = run->hh.next) {
        run->outdated = true;
        run->failures = 0;
        if (run->outcome != PENDING)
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
    for (struct dry_run *run = tenant->by_digest; run; run = run->hh.next)
        if (run->outcome == OVER_QUOTA)
            run->expires = 0;
    return changed;
}

void pr_dry_runs_note_object(struct pr_dry_runs *runs, enum pr_kind kind,
                             const char *namespace_name, const char *name)
{
    struct pr_requests *requests = runs->requests;
    const char *only = kind == PR_KIND_NAMESPACE ? name : namespace_name;

    if (!pr_kind_affects_admission(kind) || !requests->caches[kind].listed ||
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
