/* What client.c, connection_pool.c and transfer.c share. Nobody else includes this. */
#ifndef PR_KUBE_EXCHANGE_H
#define PR_KUBE_EXCHANGE_H

#include <curl/curl.h>

#include "kube/client.h"
#include "kube/credentials.h"

struct pr_client {
    struct event_base *base;
    struct pr_access access;
    struct pr_credentials credentials;
    struct event *dispatch;
    struct pr_exchange *waiting; /* not yet given to a connection pool */
    struct pr_connection_pool *pools;
    struct pr_reflector *watches; /* kept by reflector.c */
    pr_millis silence_limit;
    bool quiet;
    bool cut_off;
    pr_millis warned_at;
};

/* One libcurl multi handle, and so as a rule one HTTP/2 connection. libcurl visits every transfer
 * of a connection whenever bytes arrive on it, so busy streams are kept apart from idle ones. */
struct pr_connection_pool {
    struct pr_connection_pool *next;
    struct pr_client *client;
    char *name;
    CURLM *multi;
    struct event *timer; /* libcurl's */
    struct event *health_check, *read_again, *rest;
    bool resting; /* its sockets are not watched until `rest` fires */
    struct pr_pool_socket *sockets;
    struct pr_exchange *exchanges;
    struct pr_exchange *probe;
    pr_millis heard;
};

struct pr_exchange {
    struct pr_exchange *prev, *next;
    struct pr_client *client;
    struct pr_connection_pool *pool;
    struct pr_api_request request; /* its strings and body are not kept here, but below */
    char *method, *path, *body;
    struct curl_slist *headers, *route;
    CURL *easy;
    struct event *timer; /* the time limit; also what ends it from outside libcurl's callbacks */
    unsigned generation; /* of the credentials */
    int port;            /* local; it tells connections apart */
    pr_millis started, heard;
    bool in_pool, sent, answered, opened, cancelled, ended, hopeless;
    bool declined; /* by its `data` callback, so the connection is not to blame */
    int status;
    pr_millis retry_after;
    struct pr_buffer reply;
    char *failure; /* or NULL */
    char curl_error[CURL_ERROR_SIZE];
};

/* client.c. The first may be called anywhere; the exchange is finished in the next loop iteration.
 * With `failure` NULL, it counts as answered. The second calls `done` and frees it. */
void pr_exchange_end(struct pr_exchange *exchange, const char *failure);
void pr_exchange_finish(struct pr_exchange *exchange);

/* transfer.c */
void pr_transfer_add_header(struct pr_exchange *exchange, const char *name, const char *value);
int pr_transfer_prepare(struct pr_exchange *exchange, struct pr_error *err);
void pr_transfer_note_result(struct pr_exchange *exchange, CURLcode code);

/* connection_pool.c */
struct pr_connection_pool *pr_connection_pool_named(struct pr_client *client, const char *name);
void pr_connection_pool_destroy(struct pr_connection_pool *pool);
void pr_connection_pool_add(struct pr_exchange *exchange);
void pr_connection_pool_remove(struct pr_exchange *exchange);
void pr_connection_pool_heard(struct pr_exchange *exchange);

/* Closes the pool's connections and ends its exchanges. Not from libcurl's callbacks. */
void pr_connection_pool_reset(struct pr_connection_pool *pool, const char *failure);

#endif
