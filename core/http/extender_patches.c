/* Fire-and-forget patches of pods. Neither kind is retried: a bind intent lapses by itself, and the
 * scheduler tries every pod again after five minutes. */
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "http/extender_internal.h"
#include "os/clock.h"

#define ACTIVATE_ANNOTATION "provreq.x-k8s.io/retry-at"
#define INTENT_POINTER "/metadata/annotations/provreq.x-k8s.io~1binding-to"

static const pr_millis REVIEW_INTERVAL = 250;
enum {
    MAX_ACTIVATIONS = 16 /* in each review, and under way */
};

static const struct pr_metric PATCHES = {
    "provreq_extender_pod_patches_total",
    "Pods activated as a hold left their way, and bind intents removed after a failed bind.",
    PR_COUNTER,
    { "purpose", "result" },
};

json_t *pr_annotation_patch(const char *uid, const char *key, const char *value)
{
    return json_pack("{s:{s:o, s:{s:o}}}", "metadata", "uid", pr_json_string(uid), "annotations",
                     key, pr_json_string(value));
}

static void note_reply(struct pr_extender *extender, const char *purpose,
                       const struct pr_api_reply *reply)
{
    extender->patches--;
    pr_metric_add(&PATCHES, PR_LABELS(purpose, pr_api_succeeded(reply) ? "done" : "failed"), 1);
    if (!pr_api_succeeded(reply))
        pr_log(reply->status == PR_HTTP_FORBIDDEN ? PR_WARNING : PR_DEBUG,
               "cannot annotate a pod (%s): %s", purpose, reply->message);
}

static void on_withdrawn(void *extender, const struct pr_api_reply *reply)
{
    note_reply(extender, "withdraw", reply);
}

static void on_activated(void *extender, const struct pr_api_reply *reply)
{
    note_reply(extender, "nudge", reply);
}

/* Takes over `body`. */
static void send_patch(struct pr_extender *extender, struct pr_api_request request, json_t *body)
{
    request.method = "PATCH";
    request.body = body;
    request.context = extender;
    extender->patches++;
    (void)pr_client_send(extender->client, &request);
    json_decref(body);
}

/* The JSON Patch `test` spares the bind intent of a later attempt. */
void pr_withdraw_intent(struct pr_extender *extender, const char *pod_path, const char *intent)
{
    struct pr_api_request request = { .path = pod_path,
                                      .content_type = "application/json-patch+json",
                                      .done = on_withdrawn };

    send_patch(extender, request,
               json_pack("[{s:s, s:s, s:o}, {s:s, s:s}]", "op", "test", "path", INTENT_POINTER,
                         "value", pr_json_string(intent), "op", "remove", "path", INTENT_POINTER));
}

static void activate(void *context, const char *namespace_name, const char *name, const char *uid)
{
    char *path = pr_api_path("", "v1", namespace_name, "pods", name);
    struct pr_api_request request = { .path = path,
                                      .content_type = PR_MERGE_PATCH,
                                      .done = on_activated };

    send_patch(context, request,
               pr_annotation_patch(uid, ACTIVATE_ANNOTATION,
                                   pr_micro_time_text(pr_clock_now().wall).text));
    free(path);
}

pr_millis pr_activations_run(struct pr_extender *extender)
{
    pr_millis now = pr_clock_steady();
    size_t most = MAX_ACTIVATIONS - PR_MIN(extender->patches, (size_t)MAX_ACTIVATIONS);

    if (now < extender->review_at)
        return extender->review_at;
    if (!pr_holds_review(extender->holds, most, activate, extender) && !extender->patches)
        return PR_NEVER;
    extender->review_at = now + REVIEW_INTERVAL;
    return extender->review_at;
}
