/* The extender's listener, and the two verbs that write nothing: filter and preempt. */
#include <stdlib.h>

#include "base/json.h"
#include "http/extender_internal.h"
#include "os/clock.h"

/* The scheduler asks about the next pod while the bind of the last is still on its way here. That
 * is worth a moment's wait: with `ignorable`, a refusal at the bind would come too late. */
static const pr_millis BIND_TIMEOUT = 50;

static const struct pr_http_limits LIMITS = {
    .body_bytes = 128 << 20, /* thousands of whole Nodes */
    .connections = 512,      /* each bind under way has its own */
};

static void answer_filter(struct pr_extender *extender)
{
    struct pr_filter_call *call = &extender->call;
    const char **why = pr_alloc_array(call->count, sizeof *why);
    struct pr_verb_call verb = { extender->filtering, "filter", pr_clock_micros() };
    struct pr_buffer answer = { 0 };
    struct pr_error err;

    if (pr_holds_filter(extender->holds, call->pod, call->names, call->count, why, &err) < 0) {
        pr_verb_reply_error(&verb, HTTP_OK, "not_ready", err.text);
    } else {
        size_t passing = pr_filter_call_answer(call, why, &answer);

        pr_verb_reply(&verb, HTTP_OK, passing ? "passed" : "refused", pr_buffer_take(&answer));
    }
    extender->filtering = NULL;
    pr_filter_call_clear(call);
    free(why);
}

static void on_filter(void *context, struct pr_http_exchange *exchange)
{
    struct pr_extender *extender = context;
    struct pr_verb_call verb = { exchange, "filter", pr_clock_micros() };
    struct pr_error err;
    size_t length = 0;
    const char *body = pr_http_body(exchange, &length);

    /* One scheduler's calls are serial, but there may be two. */
    if (extender->filtering)
        answer_filter(extender);
    if (pr_filter_call_read(body, length, &extender->call, &err) < 0) {
        pr_filter_call_clear(&extender->call);
        pr_verb_reply_error(&verb, HTTP_BADREQUEST, "malformed", err.text);
        return;
    }
    extender->filtering = exchange;
    extender->filter_by = pr_clock_steady() + BIND_TIMEOUT;
}

static pr_millis run_filter(struct pr_extender *extender)
{
    if (!extender->filtering)
        return PR_NEVER;
    if (extender->binds_follow && pr_holds_expect_bind(extender->holds, extender->call.pod)) {
        if (pr_clock_steady() < extender->filter_by)
            return extender->filter_by;
        extender->binds_follow = false;
    }
    answer_filter(extender);
    return PR_NEVER;
}

/* With nodeCacheCapable a victim is { "UID": ... }, as in the answer, and without it a whole pod.
 */
static int read_candidates(json_t *nodes, json_t *candidates, struct pr_error *err)
{
    const char *node = NULL;
    json_t *victims = NULL, *pod = NULL;
    size_t i = 0;

    json_object_foreach (nodes, node, victims) {
        json_t *uids = json_array();

        pr_json_set(candidates, node,
                    json_pack("{s:o, s:I}", "Pods", uids, "NumPDBViolations",
                              (json_int_t)pr_json_integer_or(victims, "NumPDBViolations", 0)));
        json_array_foreach (json_object_get(victims, "Pods"), i, pod) {
            const char *uid = pr_json_text_or(pod, "UID", pr_json_text(pod, "metadata.uid"));

            if (!uid)
                return pr_fail(err, "victim %zu on the node %.253s has no uid", i, node);
            pr_json_append(uids, json_pack("{s:s}", "UID", uid));
        }
    }
    return 0;
}

/* The reply has no field for an error, so its status tells. */
static void on_preempt(void *context, struct pr_http_exchange *exchange)
{
    const struct pr_extender *extender = context;
    struct pr_verb_call verb = { exchange, "preempt", pr_clock_micros() };
    struct pr_error err;
    size_t length = 0;
    const char *body = pr_http_body(exchange, &length);
    json_t *arguments = json_loadb(body, length, JSON_ALLOW_NUL, NULL), *result = json_object();
    json_t *candidates = pr_json_ensure_object(result, "NodeNameToMetaVictims");
    json_t *nodes = json_object_get(arguments, "NodeNameToMetaVictims");
    const json_t *pod = json_object_get(arguments, "Pod");

    if (!json_is_object(nodes))
        nodes = json_object_get(arguments, "NodeNameToVictims");
    if (!json_is_object(pod) || !json_is_object(nodes))
        pr_verb_reply_error(
            &verb, HTTP_BADREQUEST, "malformed",
            "the body must be JSON with Pod, and NodeNameToMetaVictims or NodeNameToVictims");
    else if (read_candidates(nodes, candidates, &err) < 0)
        pr_verb_reply_error(&verb, HTTP_BADREQUEST, "malformed", err.text);
    else if (pr_holds_preempt(extender->holds, pod, candidates, &err) < 0)
        pr_verb_reply_error(&verb, HTTP_SERVUNAVAIL, "not_ready", err.text);
    else
        pr_verb_reply(&verb, HTTP_OK, json_object_size(candidates) ? "passed" : "refused",
                      pr_json_dump(result));
    json_decref(result);
    json_decref(arguments);
}

pr_millis pr_extender_run(struct pr_extender *extender)
{
    pr_millis binds_due = pr_binds_run(extender);
    pr_millis filter_due = run_filter(extender);
    pr_millis activations_due = pr_activations_run(extender);

    return PR_MIN(PR_MIN(binds_due, filter_due), activations_due);
}

bool pr_extender_is_busy(const struct pr_extender *extender)
{
    return extender && (extender->binds || extender->patches);
}

struct pr_extender *pr_extender_start(struct pr_client *client, struct pr_engine *engine,
                                      const struct pr_http_settings *settings, struct pr_error *err)
{
    struct pr_http_server *server =
        pr_http_server_create(pr_client_base(client), settings, &LIMITS, err);

    if (!server) {
        (void)pr_fail_at(err, "extender");
        return NULL;
    }
    struct pr_extender *extender = pr_alloc(sizeof *extender);

    extender->client = client;
    extender->server = server;
    extender->holds = pr_holds_create(engine, pr_client_namespace(client));
    extender->binds_follow = true;
    pr_http_route(server, PR_HTTP_POST, "/scheduler/filter", on_filter, extender);
    pr_http_route(server, PR_HTTP_POST, "/scheduler/preempt", on_preempt, extender);
    pr_http_route(server, PR_HTTP_POST, "/scheduler/bind", pr_extender_on_bind, extender);
    return extender;
}

void pr_extender_stop(struct pr_extender *extender)
{
    if (!extender)
        return;
    if (extender->filtering)
        answer_filter(extender);
    pr_binds_abandon(extender);
    pr_http_server_destroy(extender->server);
    free(extender);
}
