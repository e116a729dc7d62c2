/* Joins a libcurl multi handle to the event loop, and finds connections that have gone silent. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "kube/exchange.h"
#include "os/clock.h"

enum {
    HEALTH_CHECKS_PER_LIMIT = 15,
    HEARD_PRECISION = 100,
    READ_AGAIN_DELAY = 20,
};

struct pr_pool_socket {
    struct pr_pool_socket *next;
    struct event *event;
    curl_socket_t fd;
    int wanted, watched; /* CURL_POLL flags */
};

static void on_ready(evutil_socket_t fd, short what, void *pool);

/* libcurl changes a socket's events several times within a call; only the last setting goes to the
 * kernel. */
static void watch_sockets(struct pr_connection_pool *pool)
{
    for (struct pr_pool_socket *socket = pool->sockets; socket; socket = socket->next) {
        int events = EV_PERSIST | (socket->wanted & CURL_POLL_IN ? EV_READ : 0) |
                     (socket->wanted & CURL_POLL_OUT ? EV_WRITE : 0);

        if (socket->wanted == socket->watched || pool->resting)
            continue;
        if (socket->event)
            event_free(socket->event);
        socket->event = event_new(pool->client->base, socket->fd, (short)events, on_ready, pool);
        if (!socket->event || event_add(socket->event, NULL) != 0)
            pr_out_of_memory();
        socket->watched = socket->wanted;
    }
}

static void on_rested(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_connection_pool *pool = context;

    pool->resting = false;
    watch_sockets(pool);
}

void pr_client_rest(struct pr_client *client, pr_millis time)
{
    for (struct pr_connection_pool *pool = client->pools; pool; pool = pool->next) {
        for (struct pr_pool_socket *socket = pool->sockets; socket; socket = socket->next) {
            if (socket->event && event_del(socket->event) != 0)
                pr_out_of_memory();
            socket->watched = CURL_POLL_NONE;
        }
        pool->resting = true;
        pr_timer_after(pool->rest, time);
    }
}

static void act(struct pr_connection_pool *pool, curl_socket_t fd, int flags)
{
    int count = 0;
    CURLMcode code = curl_multi_socket_action(pool->multi, fd, flags, &count);

    if (code != CURLM_OK) {
        pr_connection_pool_reset(pool, curl_multi_strerror(code));
        return;
    }
    for (CURLMsg *message; (message = curl_multi_info_read(pool->multi, &count));) {
        char *exchange = NULL;

        if (message->msg != CURLMSG_DONE ||
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange) != CURLE_OK)
            continue;
        pr_transfer_note_result((struct pr_exchange *)exchange, message->data.result);
        pr_exchange_finish((struct pr_exchange *)exchange);
    }
    watch_sockets(pool);
}

static void on_ready(evutil_socket_t fd, short what, void *pool)
{
    act(pool, fd,
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *pool)
{
    act(pool, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi PR_UNUSED, long delay, void *context)
{
    struct pr_connection_pool *pool = context;

    pr_timer_after(pool->timer, delay < 0 ? PR_NEVER : delay);
    return 0;
}

static void drop_socket(struct pr_connection_pool *pool, struct pr_pool_socket *socket)
{
    LL_DELETE(pool->sockets, socket);
    if (socket->event)
        event_free(socket->event);
    free(socket);
}

static int set_socket(CURL *easy PR_UNUSED, curl_socket_t fd, int what, void *context,
                      void *assigned PR_UNUSED)
{
    struct pr_connection_pool *pool = context;
    struct pr_pool_socket *socket = NULL;

    LL_SEARCH_SCALAR(pool->sockets, socket, fd, fd);
    if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
        if (socket)
            drop_socket(pool, socket);
        return 0;
    }
    if (!socket) {
        socket = pr_alloc(sizeof(*socket));
        socket->fd = fd;
        LL_PREPEND(pool->sockets, socket);
    }
    socket->wanted = what;
    return 0;
}

/* Bytes of one stream can be left in libcurl's or TLS's buffers by another that ends. The socket
 * will not report them again, so libcurl is made to look. */
static void on_read_again(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_connection_pool *pool = context;

    if (pool->resting)
        pr_timer_after(pool->read_again, READ_AGAIN_DELAY);
    for (struct pr_pool_socket *socket = pool->sockets; socket; socket = socket->next)
        if (socket->watched == CURL_POLL_IN)
            event_active(socket->event, EV_READ, 0);
}

static void open_multi(struct pr_connection_pool *pool)
{
    pool->multi = curl_multi_init();
    if (!pool->multi || curl_multi_setopt(pool->multi, CURLMOPT_SOCKETFUNCTION, set_socket) ||
        curl_multi_setopt(pool->multi, CURLMOPT_SOCKETDATA, pool) ||
        curl_multi_setopt(pool->multi, CURLMOPT_TIMERFUNCTION, set_timer) ||
        curl_multi_setopt(pool->multi, CURLMOPT_TIMERDATA, pool))
        pr_out_of_memory();
}

static void close_multi(struct pr_connection_pool *pool)
{
    for (struct pr_exchange *exchange = pool->exchanges; exchange; exchange = exchange->next) {
        (void)curl_multi_remove_handle(pool->multi, exchange->easy);
        curl_easy_cleanup(exchange->easy);
        exchange->easy = NULL;
    }
    while (pool->sockets)
        drop_socket(pool, pool->sockets);
    (void)curl_multi_cleanup(pool->multi);
    while (pool->sockets)
        drop_socket(pool, pool->sockets);
}

void pr_connection_pool_reset(struct pr_connection_pool *pool, const char *failure)
{
    for (struct pr_exchange *exchange = pool->exchanges; exchange; exchange = exchange->next)
        pr_exchange_end(exchange, failure);
    close_multi(pool);
    open_multi(pool);
}

void pr_connection_pool_heard(struct pr_exchange *exchange)
{
    struct pr_connection_pool *pool = exchange->pool;

    pool->heard = pr_clock_steady();
    if (exchange->answered && pool->heard - exchange->heard < HEARD_PRECISION)
        return;
    exchange->answered = true;
    for (struct pr_exchange *other = pool->exchanges; other; other = other->next)
        if (other->port == exchange->port)
            other->heard = pool->heard;
}

static bool is_silent(const struct pr_exchange *exchange)
{
    return !exchange->ended &&
           pr_clock_steady() - exchange->heard >= exchange->client->silence_limit * 2 / 3;
}

/* A probe that times out resets the connection pool, as any exchange does. One that is answered
 * vouches for its own connection only: a stream on another (HTTP/1.1, or after GOAWAY) is ended, to
 * be resumed. */
static void on_probed(void *context, const struct pr_api_reply *reply PR_UNUSED)
{
    struct pr_connection_pool *pool = context;

    pool->probe = NULL;
    for (struct pr_exchange *exchange = pool->exchanges; exchange; exchange = exchange->next)
        if (exchange->opened && exchange->request.resumable && is_silent(exchange))
            pr_exchange_end(exchange, NULL);
}

/* libcurl does not tell whether an HTTP/2 PING was answered, so a cheap request stands in. */
static void on_health_check(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_connection_pool *pool = context;
    const struct pr_api_request probe = {
        .path = "/version",
        .pool = pool->name,
        .timeout = pool->client->silence_limit / 3,
        .done = on_probed,
        .context = pool,
    };

    for (struct pr_exchange *exchange = pool->exchanges; exchange; exchange = exchange->next)
        if (!pool->probe && is_silent(exchange))
            pool->probe = pr_client_send(pool->client, &probe);
    pr_timer_after(pool->read_again, 0);
    if (pool->exchanges)
        pr_timer_after(pool->health_check, pool->client->silence_limit / HEALTH_CHECKS_PER_LIMIT);
}

struct pr_connection_pool *pr_connection_pool_named(struct pr_client *client, const char *name)
{
    struct pr_connection_pool *pool = client->pools;

    while (pool && strcmp(pool->name, name) != 0)
        pool = pool->next;
    if (pool)
        return pool;
    pool = pr_alloc(sizeof(*pool));
    pool->client = client;
    pool->name = pr_strdup(name);
    pool->timer = pr_timer_create(client->base, on_timer, pool);
    pool->health_check = pr_timer_create(client->base, on_health_check, pool);
    pool->read_again = pr_timer_create(client->base, on_read_again, pool);
    pool->rest = pr_timer_create(client->base, on_rested, pool);
    open_multi(pool);
    LL_PREPEND(client->pools, pool);
    return pool;
}

void pr_connection_pool_destroy(struct pr_connection_pool *pool)
{
    close_multi(pool);
    event_free(pool->timer);
    event_free(pool->health_check);
    event_free(pool->read_again);
    event_free(pool->rest);
    free(pool->name);
    free(pool);
}

void pr_connection_pool_add(struct pr_exchange *exchange)
{
    struct pr_connection_pool *pool = exchange->pool;
    CURLMcode code = curl_multi_add_handle(pool->multi, exchange->easy);

    DL_APPEND(pool->exchanges, exchange);
    exchange->in_pool = true;
    exchange->started = exchange->heard = pr_clock_steady();
    if (code != CURLM_OK)
        pr_exchange_end(exchange, curl_multi_strerror(code));
    if (!evtimer_pending(pool->health_check, NULL))
        pr_timer_after(pool->health_check, pool->client->silence_limit / HEALTH_CHECKS_PER_LIMIT);
}

void pr_connection_pool_remove(struct pr_exchange *exchange)
{
    struct pr_connection_pool *pool = exchange->pool;

    if (exchange->easy)
        (void)curl_multi_remove_handle(pool->multi, exchange->easy);
    DL_DELETE(pool->exchanges, exchange);
    watch_sockets(pool);
    pr_timer_after(pool->read_again, pool->exchanges ? READ_AGAIN_DELAY : PR_NEVER);
}
