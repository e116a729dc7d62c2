#include "requests/admission.h"

#include "model/admission_scope.h"
#include "requests/dry_runs.h"
#include "requests/job.h"
#include "requests/limits.h"

/* How long the queue waits for dry runs, from when the first of those under way began. */
static const pr_millis BLOCK_TIMEOUT = 100;

enum {
    LOOK_AHEAD = 32
};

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
        blind |= requests->caches[kind].state != PR_KIND_READABLE &&
                 pr_kind_info(kind)->affects_admission;
    return pr_dry_run_need(requests->cluster, request->booking.namespace_name,
                           request->spec.sets[set].template_name, blind, digest);
}

/* The dry run that speaks for a pod set, or NULL if objects must. */
static struct pr_dry_run *dry_run_for(const struct pr_requests *requests,
                                      const struct pr_request *request, size_t set)
{
    const char *namespace_name = request->booking.namespace_name;
    const char *template_name = request->spec.sets[set].template_name;
    uint64_t digest = 0;
    enum pr_dry_run_need need = need_of(requests, request, set, &digest);

    if (need == PR_DRY_RUN_NONE)
        return NULL;
    if (need == PR_DRY_RUN_PROBE) {
        struct pr_dry_run *probe =
            pr_dry_runs_ask(requests->dry_runs, namespace_name, template_name, PR_PROBE_DIGEST);

        if (!probe ||
            (probe->outcome != PR_DRY_RUN_REJECTED && probe->outcome != PR_DRY_RUN_OVER_QUOTA))
            return probe;
    }
    return pr_dry_runs_ask(requests->dry_runs, namespace_name, template_name, digest);
}

static enum pr_pod_info_result pod_info_for(const struct pr_requests *requests,
                                            const struct pr_request *request, size_t set,
                                            const struct pr_dry_run *admitted,
                                            struct pr_pod_info **pod_info, struct pr_error *err)
{
    const struct pr_admission admission = {
        .job = request->booking.name,
        .pod = admitted && admitted->digest != PR_PROBE_DIGEST ? admitted->text : NULL,
        .is_known = admitted != NULL,
        .adds_tolerations = admitted && admitted->tolerant,
    };

    return pr_pod_info_as_admitted(requests->cluster, request->booking.namespace_name,
                                   request->spec.sets[set].template_name, &admission, pod_info,
                                   err);
}

static void quote(const struct pr_dry_run *run, const char *template_name, struct pr_error *err)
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

enum pr_pod_info_result pr_admitted_pod_info(const struct pr_requests *requests,
                                             struct pr_request *request, size_t set,
                                             struct pr_pod_info **pod_info, struct pr_error *err)
{
    const char *name = request->spec.sets[set].template_name;
    uint64_t digest = 0;

    /* A standby must not keep a pod info that lacks what the leader's dry run showed. */
    if (!*requests->leading && need_of(requests, request, set, &digest) != PR_DRY_RUN_NONE)
        return PR_POD_INFO_PENDING;
    struct pr_dry_run *run = dry_run_for(requests, request, set);

    if (!run || run->outcome == PR_DRY_RUN_ADMITTED)
        return pod_info_for(requests, request, set, run, pod_info, err);
    if (run->outcome == PR_DRY_RUN_PENDING) {
        pr_dry_run_await(run, request);
        return PR_POD_INFO_PENDING;
    }
    if (run->outcome == PR_DRY_RUN_FAILED) {
        pr_fail(err, "PodTemplate \"%s\": the dry run of its pod failed: %s", name, run->text);
        /* A first failure is retried without a status write. */
        return run->failures > 1 ? PR_POD_INFO_UNAVAILABLE : PR_POD_INFO_PENDING;
    }
    /* What objects show to be wrong has the same result with and without a dry run. */
    enum pr_pod_info_result predicted = pod_info_for(requests, request, set, NULL, pod_info, NULL);

    if (predicted == PR_POD_INFO_OK && run->outcome == PR_DRY_RUN_OVER_QUOTA &&
        !holds_for_other_pod(request, set, *pod_info))
        return PR_POD_INFO_OK;
    quote(run, name, err);
    if (predicted != PR_POD_INFO_OK && run->outcome == PR_DRY_RUN_REJECTED)
        return predicted;
    pr_pod_info_destroy(*pod_info);
    *pod_info = NULL;
    return run->outcome == PR_DRY_RUN_REJECTED ? PR_POD_INFO_REJECTED : PR_POD_INFO_OVER_QUOTA;
}

bool pr_admission_over_quota(const struct pr_requests *requests, const struct pr_request *request,
                             size_t set, struct pr_error *why)
{
    const struct pr_dry_run *run =
        requests->dry_runs->tenants ? dry_run_for(requests, request, set) : NULL;

    if (!run || run->outcome != PR_DRY_RUN_OVER_QUOTA)
        return false;
    quote(run, request->spec.sets[set].template_name, why);
    return true;
}

pr_millis pr_admission_retry_at(const struct pr_requests *requests,
                                const struct pr_request *request)
{
    pr_millis at = PR_NEVER;

    for (size_t i = 0; i < request->spec.set_count; i++) {
        const struct pr_dry_run *run = dry_run_for(requests, request, i);

        if (run && run->outcome != PR_DRY_RUN_ADMITTED)
            at = PR_MIN(at, run->expires);
    }
    return at;
}

/* Starts the dry runs that its next reconcile needs. Returns whether a first try is pending. */
static bool prepare(const struct pr_requests *requests, const struct pr_request *request)
{
    enum pr_stage stage = request->stored.state.stage;
    bool pending = false;

    if (request->deleted || request->in_flight || request->spec.bad_reason ||
        !(pr_awaits_grant(stage)
              ? request->undecided
              : stage == PR_STAGE_GRANTED && request->needs_recheck && !request->pod_infos) ||
        pr_check_template_sizes(requests, request, NULL))
        return false;
    for (size_t i = 0; i < request->spec.set_count; i++) {
        const struct pr_dry_run *run = dry_run_for(requests, request, i);

        pending |= run && run->outcome == PR_DRY_RUN_PENDING && !run->failures;
    }
    return pending;
}

pr_millis pr_admission_blocks_until(const struct pr_requests *requests,
                                    const struct pr_request *request)
{
    if (!*requests->leading || !prepare(requests, request) ||
        requests->now->steady >= requests->dry_runs->busy_since + BLOCK_TIMEOUT)
        return 0;
    for (size_t i = 0; i < PR_MIN(pr_queue_length(requests->queue), (size_t)LOOK_AHEAD); i++)
        (void)prepare(requests, pr_queue_peek(requests->queue, i));
    return requests->dry_runs->busy_since + BLOCK_TIMEOUT;
}
