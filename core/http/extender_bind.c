/* The bind verb: fetch the pod if it is not known, write a bind intent if the node has holds,
 * confirm, bind.
 *
 * The scheduler filters the next pod while earlier ones are being bound, and any call may reach any
 * replica, so the rule is applied again here. A replica that sees its own intent on the pod watch
 * has seen every earlier intent, and counts those; intents from one list all count as earlier. The
 * Binding requires the pod to be unchanged since, so removing the intent after a failure also shuts
 * out a Binding that is still under way. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "http/extender_internal.h"
#include "os/clock.h"
#include "requests/reservation/owners.h"

/* A scheduler that stops waiting gives the pod's room to others, so no Binding may land after that.
 * It is sent within the first of these times, and the server works on it for at most the second.
 * Together they stay below the scheduler's default httpTimeout of 5 s. */
static const pr_millis START_TIME = 2500;
static const pr_millis CALL_TIME = 2 * PR_SECOND;

struct pr_bind {
    struct pr_bind *prev, *next;
    struct pr_extender *extender;
    struct pr_verb_call verb;
    json_t *arguments;
    const char *name, *namespace_name, *uid, *node; /* in `arguments` */
    char *path;
    struct pr_pass pass;
    struct pr_exchange *call; /* NULL while it waits to see its bind intent on the watch */
    pr_millis start_by;
    bool may_have_bound;
};

/* `error` is "" if the pod is bound. */
static void finish(struct pr_bind *bind, const char *result, const char *error)
{
    struct pr_extender *extender = bind->extender;

    if (*error && bind->pass.pod && !bind->may_have_bound)
        pr_holds_release(extender->holds, &bind->pass);
    if (*error && bind->pass.intent)
        pr_withdraw_intent(extender, bind->path, bind->pass.intent);
    pr_verb_reply_error(&bind->verb, HTTP_OK, result, error);
    DL_DELETE(extender->binds, bind);
    pr_exchange_cancel(bind->call);
    pr_pass_clear(&bind->pass);
    json_decref(bind->arguments);
    free(bind->path);
    free(bind);
}

static void fail_call(struct pr_bind *bind, const char *doing, const struct pr_api_reply *reply)
{
    bool routine = reply->status == PR_HTTP_NOT_FOUND || reply->status == PR_HTTP_CONFLICT;
    struct pr_error err;

    (void)pr_fail(&err, "provreq cannot %s the pod: %s", doing, reply->message);
    pr_log(routine ? PR_DEBUG : PR_WARNING, "Pod %s/%s: %s", bind->namespace_name, bind->name,
           err.text);
    finish(bind, bind->may_have_bound ? "unsure" : "failed", err.text);
}

/* Takes over the request's body. */
static void send_call(struct pr_bind *bind, struct pr_api_request request, json_t *body)
{
    request.body = body;
    request.timeout = PR_MAX(bind->start_by + CALL_TIME - pr_clock_steady(), 1);
    request.not_after = bind->start_by;
    request.context = bind;
    bind->call = pr_client_send(bind->extender->client, &request);
    json_decref(body);
}

static void on_bound(void *context, const struct pr_api_reply *reply)
{
    struct pr_bind *bind = context;

    bind->call = NULL;
    bind->may_have_bound = reply->status ? reply->status >= PR_HTTP_SERVER_ERROR : !reply->unsent;
    if (pr_api_succeeded(reply))
        finish(bind, "bound", "");
    else
        fail_call(bind, "bind", reply);
}

static json_t *binding_of(const struct pr_bind *bind)
{
    json_t *metadata =
        json_pack("{s:s, s:s, s:s, s:s*}", "name", bind->name, "namespace", bind->namespace_name,
                  "uid", bind->uid, "resourceVersion", bind->pass.version);

    /* The server copies these to the pod as it binds it. */
    if (bind->pass.allocated)
        pr_json_set(metadata, "annotations",
                    json_pack("{s:s}", PR_ALLOCATED_ANNOTATION, bind->pass.allocated));
    return json_pack("{s:s, s:s, s:o, s:{s:s, s:s}}", "apiVersion", "v1", "kind", "Binding",
                     "metadata", metadata, "target", "kind", "Node", "name", bind->node);
}

static void post_binding(struct pr_bind *bind)
{
    /* The scheduler's httpTimeout may be shorter, or the call may have reached provreq late. */
    if (pr_http_client_has_gone(bind->verb.exchange)) {
        finish(bind, "failed", "the scheduler has stopped waiting");
        return;
    }
    char *path = pr_format("%s/binding?timeout=%s", bind->path, pr_duration_text(CALL_TIME).text);

    bind->may_have_bound = true;
    send_call(bind, (struct pr_api_request){ .method = "POST", .path = path, .done = on_bound },
              binding_of(bind));
    free(path);
}

static void on_intent_written(void *context, const struct pr_api_reply *reply)
{
    struct pr_bind *bind = context;

    bind->call = NULL;
    if (!pr_api_succeeded(reply))
        fail_call(bind, "annotate", reply);
}

static void admit(struct pr_bind *bind)
{
    struct pr_api_request intent = { .method = "PATCH",
                                     .path = bind->path,
                                     .content_type = PR_MERGE_PATCH,
                                     .done = on_intent_written };
    struct pr_error err;

    switch (pr_holds_admit(bind->extender->holds, bind->node, &bind->pass, &err)) {
    case PR_ENTRY_REFUSED:
        finish(bind, "refused", err.text);
        break;
    case PR_ENTRY_INTENT:
        send_call(bind, intent,
                  pr_annotation_patch(bind->uid, PR_BIND_INTENT_ANNOTATION, bind->pass.intent));
        break;
    case PR_ENTRY_BIND:
        post_binding(bind);
        break;
    }
}

static void on_fetched(void *context, const struct pr_api_reply *reply)
{
    struct pr_bind *bind = context;
    json_t *pod = pr_api_json(reply);

    bind->call = NULL;
    if (!pod) {
        fail_call(bind, "read", reply);
    } else if (!pr_same_text(pr_json_text(pod, "metadata.uid"), bind->uid)) {
        finish(bind, "failed", "another pod has taken this pod's name");
    } else if (*pr_json_text_or(pod, "spec.nodeName", "")) {
        finish(bind, "failed", "the pod is bound already");
    } else {
        bind->pass.pod = pr_pending_pod_create(bind->extender->holds, pod);
        admit(bind);
    }
    json_decref(pod);
}

static int read_arguments(struct pr_bind *bind, struct pr_error *err)
{
    static const char *const keys[] = { "PodName", "PodNamespace", "PodUID", "Node" };
    const char **fields[] = { &bind->name, &bind->namespace_name, &bind->uid, &bind->node };
    json_error_t error;
    size_t length = 0;
    const char *body = pr_http_body(bind->verb.exchange, &length);

    bind->arguments = json_loadb(body, length, 0, &error);
    if (!bind->arguments)
        return pr_fail(err, "the body is not JSON: %s", error.text);
    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        const char *text = *fields[i] = pr_json_text_or(bind->arguments, keys[i], "");

        if (!*text || *text == '.' || strpbrk(text, " /"))
            return pr_fail(err, "%s: must be a name", keys[i]);
    }
    return 0;
}

void pr_extender_on_bind(void *context, struct pr_http_exchange *exchange)
{
    struct pr_extender *extender = context;
    struct pr_bind given = { .extender = extender,
                             .verb = { exchange, "bind", pr_clock_micros() },
                             .start_by = pr_clock_steady() + START_TIME };
    struct pr_error err;

    if (read_arguments(&given, &err) < 0) {
        json_decref(given.arguments);
        pr_verb_reply_error(&given.verb, HTTP_BADREQUEST, "malformed", err.text);
        return;
    }
    struct pr_bind *bind = pr_copy_array(&given, 1, sizeof given);

    DL_APPEND(extender->binds, bind);
    extender->binds_follow = true;
    bind->path = pr_api_path("", "v1", bind->namespace_name, "pods", bind->name);
    bind->pass.pod = pr_holds_recall(extender->holds, bind->uid);
    if (bind->pass.pod)
        admit(bind);
    else
        send_call(bind, (struct pr_api_request){ .path = bind->path, .done = on_fetched }, NULL);
}

/* Returns when to look at it again. */
static pr_millis confirm(struct pr_bind *bind)
{
    struct pr_error err;
    enum pr_entry entry = pr_holds_confirm(bind->extender->holds, &bind->pass, &err);

    if (entry == PR_ENTRY_REFUSED)
        finish(bind, "refused", err.text);
    else if (pr_clock_steady() >= bind->start_by)
        finish(bind, "failed", "provreq's watch of pods is too far behind");
    else if (entry == PR_ENTRY_BIND)
        post_binding(bind);
    else
        return bind->start_by;
    return PR_NEVER;
}

pr_millis pr_binds_run(struct pr_extender *extender)
{
    struct pr_bind *bind = NULL, *next = NULL;
    pr_millis again = PR_NEVER;

    DL_FOREACH_SAFE (extender->binds, bind, next) {
        pr_millis due = bind->call ? PR_NEVER : confirm(bind);

        again = PR_MIN(again, due);
    }
    return again;
}

void pr_binds_abandon(struct pr_extender *extender)
{
    struct pr_bind *bind = NULL, *next = NULL;

    DL_FOREACH_SAFE (extender->binds, bind, next)
        finish(bind, "failed", "provreq is stopping");
}
