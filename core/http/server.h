/* A small HTTP server on the program's event loop, with limits on what a client may cost. */
#ifndef PR_HTTP_SERVER_H
#define PR_HTTP_SERVER_H

#include <event2/event.h>
#include <event2/http.h>
#include <stdbool.h>

#include "base/times.h"

/* As configured. With the three PEM files, only clients certified by client_ca get in. */
struct pr_http_settings {
    char *listen; /* "HOST:PORT", "[::1]:PORT" or ":PORT"; NULL if the server is off */
    char *tls_cert;
    char *tls_key;
    char *client_ca;
};

/* A field that is 0 takes its default. */
struct pr_http_limits {
    size_t body_bytes;      /* 4 KiB */
    size_t connections;     /* 64; one more closes the one that has waited longest for a request */
    pr_millis request_time; /* 10 s, to send a whole request once begun, or to take a reply */
    pr_millis idle_time;    /* 2 min, between requests */
};

#define PR_HTTP_TEXT "text/plain; charset=utf-8"

enum pr_http_method {
    PR_HTTP_GET = EVHTTP_REQ_GET | EVHTTP_REQ_HEAD,
    PR_HTTP_POST = EVHTTP_REQ_POST,
};

struct pr_http_server;
struct pr_http_exchange;

/* Must lead to one pr_http_reply(), at once or later, and before the server is destroyed. */
typedef void pr_http_handler(void *context, struct pr_http_exchange *exchange);

/* Listens at once. `limits` may be NULL. The texts of `settings` are borrowed. Makes the
 * process ignore SIGPIPE. */
struct pr_http_server *pr_http_server_create(struct event_base *base,
                                             const struct pr_http_settings *settings,
                                             const struct pr_http_limits *limits,
                                             struct pr_error *err);
void pr_http_server_destroy(struct pr_http_server *server); /* may be NULL */

/* `path` is matched whole, has one route, and must outlive the server. Anything else gets 404 or
 * 405. */
void pr_http_route(struct pr_http_server *server, enum pr_http_method method, const char *path,
                   pr_http_handler *handler, void *context);

/* Borrowed until the handler returns. Does not end in a NUL. */
const char *pr_http_body(struct pr_http_exchange *exchange, size_t *length);

/* Whether the client has closed its connection, and so waits for no reply. */
bool pr_http_client_has_gone(const struct pr_http_exchange *exchange);

/* Copies `text` and ends the exchange. Safe even if the client has gone. */
void pr_http_reply(struct pr_http_exchange *exchange, int status, const char *content_type,
                   const char *text);

#endif
