/* Fire-and-forget patches of pods. Neither kind is retried: a bind intent lapses by itself, and the
 * scheduler tries every pod again after five minutes. */
#include <stdlib.h>

#include "base/hash.h"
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

struct pr_pod_patch {
    struct pr_pod_patch *prev, *next;
    struct pr_extender *extender;
    struct pr_exchange *call;
    const char *purpose;
};

json_t *pr_annotation_patch(const char *uid, const char *key, const char *value)
{
    return json_pack("{s:{s:o, s:{s:o}}}", "metadata", "uid", pr_json_string(uid), "annotations",
                     key, pr_json_string(value));
}

static void forget(struct pr_pod_patch *patch)
{
    DL_DELETE(patch->extender->patches, patch);
    free(patch);
}

static void on_done(void *context, const struct pr_api_reply *reply)
{
    struct pr_pod_patch *patch = context;

    pr_metric_add(&PATCHES, PR_LABELS(patch->purpose, pr_api_succeeded(reply) ? "done" : "failed"),
                  1);
    if (!pr_api_succeeded(reply))
        pr_log(reply->status == PR_HTTP_FORBIDDEN ? PR_WARNING : PR_DEBUG,
               "cannot annotate a pod (%s): %s", patch->purpose, reply->message);
    forget(patch);
}

/* Takes over `body`. */
static void send_patch(struct pr_extender *extender, const char *purpose, const char *path,
                       const char *content_type, json_t *body)
{
    struct pr_pod_patch *patch = pr_alloc(sizeof *patch);
    struct pr_api_request request = {
        .method = "PATCH",
        .path = path,
        .body = body,
        .content_type = content_type,
        .done = on_done,
        .context = patch,
    };

    *patch = (struct pr_pod_patch){ .extender = extender, .purpose = purpose };
    DL_APPEND(extender->patches, patch);
    patch->call = pr_client_send(extender->client, &request);
    json_decref(body);
}

/* The JSON Patch `test` spares the bind intent of a later attempt. */
void pr_withdraw_intent(struct pr_extender *extender, const char *pod_path, const char *intent)
{
    send_patch(extender, "withdraw", pod_path, "application/json-patch+json",
               json_pack("[{s:s, s:s, s:o}, {s:s, s:s}]", "op", "test", "path", INTENT_POINTER,
                         "value", pr_json_string(intent), "op", "remove", "path", INTENT_POINTER));
}

static void activate(void *context, const char *namespace_name, const char *name, const char *uid)
{
    char *path = pr_api_path("", "v1", namespace_name, "pods", name);

    send_patch(context, "nudge", path, PR_MERGE_PATCH,
               pr_annotation_patch(uid, ACTIVATE_ANNOTATION,
                                   pr_micro_time_text(pr_clock_now().wall).text));
    free(path);
}

pr_millis pr_activations_run(struct pr_extender *extender)
{
    pr_millis now = pr_clock_steady();
    size_t most = MAX_ACTIVATIONS;

    if (now < extender->review_at)
        return extender->review_at;
    for (const struct pr_pod_patch *patch = extender->patches; patch && most; patch = patch->next)
        most--;
    if (!pr_holds_review(extender->holds, most, activate, extender) && !extender->patches)
        return PR_NEVER;
    extender->review_at = now + REVIEW_INTERVAL;
    return extender->review_at;
}

void pr_patches_abandon(struct pr_extender *extender)
{
    struct pr_pod_patch *patch = NULL, *next = NULL;

    DL_FOREACH_SAFE (extender->patches, patch, next) {
        pr_exchange_cancel(patch->call);
        forget(patch);
    }
}
