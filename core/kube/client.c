#include "kube/client.h"

#include <signal.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "kube/exchange.h"
#include "kube/frame.h"
#include "os/clock.h"

#define DEFAULT_TIMEOUT (30 * PR_SECOND)
#define WARNING_INTERVAL (30 * PR_SECOND)
#define JSON_TYPE "application/json"

static void unlink_exchange(struct pr_exchange *exchange)
{
    if (exchange->in_pool)
        pr_connection_pool_remove(exchange);
    else
        DL_DELETE(exchange->client->waiting, exchange);
}

static void free_exchange(struct pr_exchange *exchange)
{
    curl_easy_cleanup(exchange->easy);
    curl_slist_free_all(exchange->headers);
    curl_slist_free_all(exchange->route);
    event_free(exchange->timer);
    pr_buffer_free(&exchange->reply);
    free(exchange->method);
    free(exchange->path);
    free(exchange->body);
    free(exchange->failure);
    free(exchange);
}

void pr_exchange_end(struct pr_exchange *exchange, const char *failure)
{
    if (exchange->ended)
        return;
    exchange->ended = true;
    exchange->failure = failure ? pr_strdup(failure) : NULL;
    pr_timer_after(exchange->timer, 0);
}

void pr_exchange_cancel(struct pr_exchange *exchange)
{
    if (!exchange)
        return;
    exchange->cancelled = true;
    pr_exchange_end(exchange, "cancelled");
}

static void describe(const struct pr_exchange *exchange, struct pr_error *message)
{
    const char *server = exchange->client->access.server;
    struct pr_span body = { pr_buffer_text(&exchange->reply), exchange->reply.length };

    if (exchange->failure) {
        (void)pr_fail(message, "the API server at %s: %s", server, exchange->failure);
    } else if (exchange->status == PR_HTTP_UNAUTHORIZED) {
        (void)pr_fail(message, "the API server at %s does not accept the credentials (HTTP 401)",
                      server);
    } else if (exchange->status / 100 != 2) {
        (void)pr_status_read(body, message);
        (void)pr_fail_at(message, "HTTP %d", exchange->status);
    }
}

/* Failures that hit every exchange alike are logged here, once. */
static void report(struct pr_exchange *exchange, const struct pr_api_reply *reply)
{
    struct pr_client *client = exchange->client;
    pr_millis now = pr_clock_steady();

    if (client->quiet || exchange->declined)
        return;
    if (pr_api_succeeded(reply) && client->cut_off && exchange->started > client->warned_at) {
        pr_log(PR_INFO, "the API server answers again");
        client->cut_off = false;
    } else if (pr_api_is_cut_off(reply) &&
               (!client->cut_off || now - client->warned_at >= WARNING_INTERVAL)) {
        pr_log(reply->hopeless || reply->status ? PR_ERROR : PR_WARNING, "%s", reply->message);
        client->cut_off = true;
        client->warned_at = now;
    }
}

void pr_exchange_finish(struct pr_exchange *exchange)
{
    struct pr_error message = { "" };
    const struct pr_api_reply reply = {
        .status = exchange->failure ? 0 : exchange->status,
        .unsent = !exchange->sent,
        .hopeless = exchange->hopeless,
        .retry_after = exchange->retry_after,
        .message = message.text,
        .body = pr_buffer_text(&exchange->reply),
        .length = exchange->reply.length,
    };

    unlink_exchange(exchange);
    if (reply.status == PR_HTTP_UNAUTHORIZED || (reply.hopeless && exchange->in_pool))
        pr_credentials_refused(&exchange->client->credentials, exchange->generation);
    if (!exchange->cancelled) {
        describe(exchange, &message);
        report(exchange, &reply);
        exchange->request.done(exchange->request.context, &reply);
    }
    free_exchange(exchange);
}

static void on_exchange_timer(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_exchange *exchange = context;
    pr_millis halfway = (exchange->started + pr_clock_steady()) / 2;

    /* No timeout while a credential plugin runs: a user may be typing a code, and the plugin has
     * its own limit. */
    if (!exchange->ended && !exchange->in_pool && exchange->client->credentials.plugin &&
        exchange->client->access.exec.interactive) {
        pr_timer_after(exchange->timer, DEFAULT_TIMEOUT);
        return;
    }
    /* On a timeout libcurl would close only the stream, and reuse the dead connection. */
    if (!exchange->ended && exchange->in_pool && exchange->pool->heard < halfway)
        pr_connection_pool_reset(exchange->pool, "the connection is silent");
    pr_exchange_end(exchange, exchange->in_pool ? "no reply in time"
                                                : "the credential plugin has not answered yet");
    pr_exchange_finish(exchange);
}

static void start(struct pr_exchange *exchange, enum pr_credentials_state state)
{
    struct pr_client *client = exchange->client;
    struct pr_error err;

    if (state == PR_CREDENTIALS_FAILED || pr_transfer_prepare(exchange, &err) != 0) {
        exchange->hopeless = true;
        pr_exchange_end(exchange, state == PR_CREDENTIALS_FAILED ? client->credentials.failure.text
                                                                 : err.text);
        return;
    }
    exchange->generation = client->credentials.generation;
    DL_DELETE(client->waiting, exchange);
    pr_connection_pool_add(exchange);
}

/* Exchanges start here, since libcurl takes no new transfer from within its callbacks. */
static void on_dispatch(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_client *client = context;
    struct pr_exchange *exchange, *next;

    if (!client->waiting)
        return;
    enum pr_credentials_state state = pr_credentials_check(&client->credentials);
    if (state == PR_CREDENTIALS_COMING)
        return;
    DL_FOREACH_SAFE (client->waiting, exchange, next)
        if (!exchange->ended)
            start(exchange, state);
}

struct pr_exchange *pr_client_send(struct pr_client *client, const struct pr_api_request *request)
{
    struct pr_exchange *exchange = pr_alloc(sizeof(*exchange));

    exchange->client = client;
    exchange->pool = pr_connection_pool_named(client, request->pool ? request->pool : "");
    exchange->request = *request;
    exchange->method = pr_strdup(request->method ? request->method : "GET");
    exchange->path = pr_strdup(request->path);
    pr_transfer_add_header(exchange, "Accept", request->accept ? request->accept : JSON_TYPE);
    if (request->body || request->body_text) {
        exchange->body =
            request->body ? pr_json_dump(request->body) : pr_strdup(request->body_text);
        pr_transfer_add_header(exchange, "Content-Type",
                               request->content_type ? request->content_type : JSON_TYPE);
    }
    exchange->timer = pr_timer_create(client->base, on_exchange_timer, exchange);
    pr_timer_after(exchange->timer, request->timeout ? request->timeout : DEFAULT_TIMEOUT);
    DL_APPEND(client->waiting, exchange);
    event_active(client->dispatch, EV_TIMEOUT, 0);
    return exchange;
}

struct pr_client *pr_client_open(struct event_base *base, const char *kubeconfig,
                                 const char *context, struct pr_error *err)
{
    /* TLS libraries write to sockets in ways that raise SIGPIPE. */
    if (signal(SIGPIPE, SIG_IGN) == SIG_ERR || curl_global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK) {
        (void)pr_fail(err, "libcurl could not be set up");
        return NULL;
    }
    struct pr_client *client = pr_alloc(sizeof(*client));
    client->base = base;
    client->dispatch = pr_timer_create(base, on_dispatch, client);
    client->credentials.access = &client->access;
    client->credentials.wake = client->dispatch;
    client->silence_limit = PR_DEFAULT_SILENCE_LIMIT;
    if (pr_access_find(&client->access, kubeconfig, context, err) != 0) {
        pr_client_destroy(client);
        return NULL;
    }
    if (client->access.insecure)
        pr_log(PR_WARNING, "insecure-skip-tls-verify is set: anyone could pose as %s",
               client->access.server);
    return client;
}

static void drop_all(struct pr_exchange *exchanges)
{
    struct pr_exchange *exchange, *next;

    DL_FOREACH_SAFE (exchanges, exchange, next) {
        unlink_exchange(exchange);
        free_exchange(exchange);
    }
}

void pr_client_destroy(struct pr_client *client)
{
    if (!client)
        return;
    drop_all(client->waiting);
    for (struct pr_connection_pool *pool = client->pools, *next; pool; pool = next) {
        next = pool->next;
        drop_all(pool->exchanges);
        pr_connection_pool_destroy(pool);
    }
    pr_credentials_stop(&client->credentials);
    pr_access_free(&client->access);
    event_free(client->dispatch);
    free(client);
    curl_global_cleanup();
}

void pr_client_set_silence_limit(struct pr_client *client, pr_millis limit)
{
    client->silence_limit = limit;
}

void pr_client_set_quiet(struct pr_client *client, bool quiet)
{
    client->quiet = quiet;
}

struct event_base *pr_client_base(const struct pr_client *client)
{
    return client->base;
}

const char *pr_client_namespace(const struct pr_client *client)
{
    return client->access.namespace_name;
}

const char *pr_client_server(const struct pr_client *client)
{
    return client->access.server;
}

json_t *pr_api_json(const struct pr_api_reply *reply)
{
    if (!pr_api_succeeded(reply))
        return NULL;
    return json_loadb(reply->body, reply->length, JSON_ALLOW_NUL, NULL);
}
