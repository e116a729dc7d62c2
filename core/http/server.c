#include "http/server.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "http/address.h"
#include "http/connections.h"
#include "http/tls.h"

enum {
    HEADER_BYTES = 16 << 10,
    DEFAULT_BODY_BYTES = 4 << 10,
    DEFAULT_CONNECTIONS = 64,
    DEFAULT_REQUEST_TIME = 10 * PR_SECOND,
    DEFAULT_IDLE_TIME = 2 * PR_MINUTE, /* longer than Go's clients keep an idle connection */
};

struct route {
    enum pr_http_method method;
    const char *path;
    pr_http_handler *handler;
    void *context;
};

struct pr_http_server {
    struct evhttp *http;
    struct pr_http_limits limits;
    struct pr_tls *tls; /* or NULL */
    struct pr_connections *connections;
    struct route *routes;
    size_t route_count;
};

struct pr_http_exchange {
    struct pr_http_server *server;
    struct evhttp_request *request;
};

static void add_header(struct evhttp_request *request, const char *name, const char *value)
{
    if (evhttp_add_header(evhttp_request_get_output_headers(request), name, value) < 0)
        pr_out_of_memory();
}

void pr_http_reply(struct pr_http_exchange *exchange, int status, const char *content_type,
                   const char *text)
{
    struct evhttp_request *request = exchange->request;

    add_header(request, "Content-Type", content_type);
    add_header(request, "X-Content-Type-Options", "nosniff");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD &&
        evbuffer_add(evhttp_request_get_output_buffer(request), text, strlen(text)) < 0)
        pr_out_of_memory();
    pr_connections_replying(exchange->server->connections, request);
    evhttp_send_reply(request, status, NULL, NULL);
    free(exchange);
}

const char *pr_http_body(struct pr_http_exchange *exchange, size_t *length)
{
    struct evbuffer *body = evhttp_request_get_input_buffer(exchange->request);

    *length = evbuffer_get_length(body);

    const char *bytes = *length ? (const char *)evbuffer_pullup(body, -1) : "";

    if (!bytes)
        pr_out_of_memory();
    return bytes;
}

/* evhttp does not read from a connection while its request is handled, so the socket is asked. */
bool pr_http_client_has_gone(const struct pr_http_exchange *exchange)
{
    struct evhttp_connection *connection = evhttp_request_get_connection(exchange->request);

    if (!connection)
        return true;
    struct pollfd peer = { .fd = bufferevent_getfd(evhttp_connection_get_bufferevent(connection)),
                           .events = POLLRDHUP };

    return poll(&peer, 1, 0) > 0;
}

static const struct route *find_route(const struct pr_http_server *server, const char *path)
{
    for (size_t i = 0; i < server->route_count; i++)
        if (pr_same_text(server->routes[i].path, path))
            return &server->routes[i];
    return NULL;
}

static void on_request(struct evhttp_request *request, void *context)
{
    struct pr_http_server *server = context;
    struct pr_http_exchange *exchange = pr_alloc(sizeof *exchange);
    const struct route *route =
        find_route(server, evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request)));

    *exchange = (struct pr_http_exchange){ server, request };
    pr_connections_handling(server->connections, request);
    if (!route) {
        pr_http_reply(exchange, HTTP_NOTFOUND, PR_HTTP_TEXT, "not found\n");
    } else if (route->method & evhttp_request_get_command(request)) {
        route->handler(route->context, exchange);
    } else {
        add_header(request, "Allow", route->method == PR_HTTP_POST ? "POST" : "GET, HEAD");
        pr_http_reply(exchange, HTTP_BADMETHOD, PR_HTTP_TEXT, "method not allowed\n");
    }
}

static struct bufferevent *new_stream(struct event_base *base, void *context)
{
    struct pr_http_server *server = context;
    struct bufferevent *stream =
        server->tls
            ? bufferevent_openssl_socket_new(base, -1, pr_tls_session(server->tls),
                                             BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
            : bufferevent_socket_new(base, -1, BEV_OPT_CLOSE_ON_FREE);

    /* Given NULL, evhttp would go on without TLS. */
    if (!stream)
        pr_out_of_memory();
    /* Pipelined requests wait in the kernel. */
    bufferevent_setwatermark(stream, EV_READ, 0, server->limits.body_bytes + HEADER_BYTES + 1);
    pr_connections_add(server->connections, stream);
    return stream;
}

static struct pr_http_limits with_defaults(const struct pr_http_limits *given)
{
    return (struct pr_http_limits){
        .body_bytes = given && given->body_bytes ? given->body_bytes : DEFAULT_BODY_BYTES,
        .connections = given && given->connections ? given->connections : DEFAULT_CONNECTIONS,
        .request_time = given && given->request_time ? given->request_time : DEFAULT_REQUEST_TIME,
        .idle_time = given && given->idle_time ? given->idle_time : DEFAULT_IDLE_TIME,
    };
}

struct pr_http_server *pr_http_server_create(struct event_base *base,
                                             const struct pr_http_settings *settings,
                                             const struct pr_http_limits *limits,
                                             struct pr_error *err)
{
    struct pr_address address;
    struct pr_tls *tls = NULL;

    if (pr_address_parse(settings->listen, &address, err) < 0)
        return NULL;
    if ((settings->tls_cert || settings->tls_key || settings->client_ca) &&
        !(tls = pr_tls_create(settings, err)))
        return NULL;
    int fd = signal(SIGPIPE, SIG_IGN) == SIG_ERR ? -1 : pr_address_listen(&address);

    if (fd < 0) {
        (void)pr_fail(err, "cannot listen on %s: %s", settings->listen, strerror(errno));
        pr_tls_destroy(tls);
        return NULL;
    }
    struct evconnlistener *listener =
        evconnlistener_new(base, NULL, NULL, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    struct pr_http_server *server = pr_alloc(sizeof *server);

    *server = (struct pr_http_server){ evhttp_new(base), with_defaults(limits), .tls = tls };
    if (!listener || !server->http || !evhttp_bind_listener(server->http, listener))
        pr_out_of_memory();
    server->connections = pr_connections_create(listener, &server->limits);
    evhttp_set_max_headers_size(server->http, HEADER_BYTES);
    evhttp_set_max_body_size(server->http, (ev_ssize_t)server->limits.body_bytes);
    evhttp_set_bevcb(server->http, new_stream, server);
    evhttp_set_gencb(server->http, on_request, server);
    return server;
}

void pr_http_server_destroy(struct pr_http_server *server)
{
    if (!server)
        return;
    evhttp_free(server->http);
    pr_connections_destroy(server->connections);
    pr_tls_destroy(server->tls);
    free(server->routes);
    free(server);
}

void pr_http_route(struct pr_http_server *server, enum pr_http_method method, const char *path,
                   pr_http_handler *handler, void *context)
{
    PR_APPEND(server->routes, server->route_count) =
        (struct route){ method, path, handler, context };
}
