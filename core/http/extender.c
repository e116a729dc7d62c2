/* The extender's listener, and its filter verb. */
#include <event2/http.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/metrics.h"
#include "http/extender_internal.h"
#include "os/clock.h"

/* The scheduler asks about the next pod while the bind of the last is still on its way here. That
 * is worth a moment's wait: with `ignorable`, a refusal at the bind would come too late. */
static const pr_millis BIND_TIMEOUT = 50;

static const struct pr_http_limits LIMITS = {
    .body_bytes = 128 << 20, /* thousands of whole Nodes */
    .connections = 512,      /* each bind under way has its own */
};

static const struct pr_metric CALLS = {
    "provreq_extender_calls_total",
    "Calls from the scheduler, by verb and result.",
    PR_COUNTER,
    { "verb", "result" },
};
static const struct pr_metric CALL_TIME = {
    "provreq_extender_seconds",
    "Time taken to work out a filter or preempt call's answer, or to bind.",
    PR_HISTOGRAM,
    { "verb" },
};

void pr_extender_count(const char *verb, const char *result, int64_t began)
{
    pr_metric_add(&CALLS, PR_LABELS(verb, result), 1);
    pr_metric_add(&CALL_TIME, PR_LABELS(verb), (double)(pr_clock_micros() - began) / 1e6);
}

void pr_extender_reply_error(struct pr_http_exchange *exchange, int status, const char *message)
{
    json_t *reply = json_object();

    pr_json_set_text(reply, "Error", message);
    char *text = pr_json_dump(reply);

    pr_http_reply(exchange, status, PR_JSON_TYPE, text);
    free(text);
    json_decref(reply);
}

static void answer_filter(struct pr_extender *extender)
{
    struct pr_filter_call *call = &extender->call;
    const char **why = pr_alloc_array(call->count, sizeof *why);
    int64_t began = pr_clock_micros();
    struct pr_buffer answer = { 0 };
    struct pr_error err;

    if (pr_holds_filter(extender->holds, call->pod, call->names, call->count, why, &err) < 0) {
        pr_extender_reply_error(extender->filtering, HTTP_OK, err.text);
        pr_extender_count("filter", "not_ready", began);
    } else {
        size_t passing = pr_filter_call_answer(call, why, &answer);

        pr_http_reply(extender->filtering, HTTP_OK, PR_JSON_TYPE, answer.data);
        pr_extender_count("filter", passing ? "passed" : "refused", began);
    }
    extender->filtering = NULL;
    pr_filter_call_clear(call);
    pr_buffer_free(&answer);
    free(why);
}

static void on_filter(void *context, struct pr_http_exchange *exchange)
{
    struct pr_extender *extender = context;
    int64_t began = pr_clock_micros();
    struct pr_error err;
    size_t length = 0;
    const char *body = pr_http_body(exchange, &length);

    /* One scheduler's calls are serial, but there may be two. */
    if (extender->filtering)
        answer_filter(extender);
    if (pr_filter_call_read(body, length, &extender->call, &err) < 0) {
        pr_filter_call_clear(&extender->call);
        pr_extender_reply_error(exchange, HTTP_BADREQUEST, err.text);
        pr_extender_count("filter", "malformed", began);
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

pr_millis pr_extender_run(struct pr_extender *extender)
{
    pr_millis binds_due = pr_binds_run(extender);
    pr_millis filter_due = run_filter(extender);
    pr_millis activations_due = pr_activations_run(extender);

    return PR_MIN(PR_MIN(binds_due, filter_due), activations_due);
}

bool pr_extender_is_busy(const struct pr_extender *extender)
{
    return extender && (extender->binds || extender->notes);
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
    pr_http_route(server, PR_HTTP_POST, "/scheduler/preempt", pr_extender_on_preempt, extender);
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
    pr_notes_abandon(extender);
    pr_http_server_destroy(extender->server);
    pr_holds_destroy(extender->holds);
    free(extender);
}
