#include "http/connections.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/log.h"
#include "os/clock.h"

#define RESUME_INTERVAL PR_SECOND

enum phase {
    ARRIVING, /* evhttp has not been seen to take it yet */
    IDLE,
    READING,
    HANDLING,
    WRITING,
};

struct connection {
    struct pr_connections *all;
    struct bufferevent *stream; /* a reference of our own */
    struct evhttp_connection *http;
    struct evbuffer_cb_entry *on_input;
    struct event *timer;
    enum phase phase;
    struct connection *prev, *next;
};

struct pr_connections {
    struct evconnlistener *listener;
    struct pr_http_limits limits;
    struct event *resume;
    struct connection *list; /* by how long they have been in their phase */
    size_t count;
};

static void enter(struct connection *connection, enum phase phase)
{
    const struct pr_http_limits *limits = &connection->all->limits;

    connection->phase = phase;
    DL_DELETE(connection->all->list, connection);
    DL_APPEND(connection->all->list, connection);
    if (phase == HANDLING)
        pr_timer_after(connection->timer, PR_NEVER);
    else
        pr_timer_after(connection->timer, phase == IDLE ? limits->idle_time : limits->request_time);
}

static void forget(struct connection *connection)
{
    DL_DELETE(connection->all->list, connection);
    connection->all->count--;
    (void)evbuffer_remove_cb_entry(bufferevent_get_input(connection->stream), connection->on_input);
    (void)bufferevent_decref(connection->stream);
    event_free(connection->timer);
    free(connection);
}

static void on_close(PR_UNUSED struct evhttp_connection *http, void *connection)
{
    forget(connection);
}

static void close_connection(struct connection *connection)
{
    struct evhttp_connection *http = connection->http;

    evhttp_connection_set_closecb(http, NULL, NULL);
    forget(connection);
    evhttp_connection_free(http);
}

static void resume_listening(struct pr_connections *all)
{
    if (evconnlistener_enable(all->listener) < 0)
        pr_log(PR_ERROR, "cannot accept HTTP connections: %s", strerror(errno));
}

static void pause_listening(struct evconnlistener *listener)
{
    if (evconnlistener_disable(listener) < 0)
        pr_log(PR_ERROR, "cannot pause an HTTP listener: %s", strerror(errno));
}

static void make_room(struct pr_connections *all)
{
    struct connection *connection, *next;

    DL_FOREACH_SAFE (all->list, connection, next) {
        if (all->count <= all->limits.connections)
            break;
        if (connection->phase == IDLE || connection->phase == READING)
            close_connection(connection);
    }
}

/* libevent 2.1 tells of a connection only with its first whole request, which a slow client never
 * sends. But the connection is the argument of the callbacks that evhttp puts on the stream. */
static void adopt(struct connection *connection)
{
    struct pr_connections *all = connection->all;
    void *http = NULL;

    bufferevent_getcb(connection->stream, NULL, NULL, NULL, &http);
    if (http) {
        connection->http = http;
        evhttp_connection_set_closecb(http, on_close, connection);
        enter(connection, READING);
    } else {
        forget(connection);
    }
    make_room(all);
    resume_listening(all);
}

static void on_timer(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct connection *connection = context;

    if (connection->phase == ARRIVING)
        adopt(connection);
    else
        close_connection(connection);
}

static void on_input(PR_UNUSED struct evbuffer *input, const struct evbuffer_cb_info *change,
                     void *context)
{
    struct connection *connection = context;

    if (change->n_added && connection->phase == IDLE)
        enter(connection, READING);
}

void pr_connections_add(struct pr_connections *all, struct bufferevent *stream)
{
    struct connection *connection = pr_alloc(sizeof *connection);

    bufferevent_incref(stream);
    *connection = (struct connection){
        .all = all,
        .stream = stream,
        .on_input = evbuffer_add_cb(bufferevent_get_input(stream), on_input, connection),
        .timer = pr_timer_create(bufferevent_get_base(stream), on_timer, connection),
    };
    if (!connection->on_input)
        pr_out_of_memory();
    event_active(connection->timer, EV_TIMEOUT, 0); /* runs before the stream is first polled */
    DL_APPEND(all->list, connection);
    if (++all->count > all->limits.connections)
        pause_listening(all->listener);
}

/* Does nothing if the client has gone. */
static void move(struct pr_connections *all, struct evhttp_request *request, enum phase phase)
{
    const struct evhttp_connection *http = evhttp_request_get_connection(request);
    struct connection *connection = NULL;

    if (http)
        DL_SEARCH_SCALAR(all->list, connection, http, http);
    if (connection)
        enter(connection, phase);
}

void pr_connections_handling(struct pr_connections *all, struct evhttp_request *request)
{
    move(all, request, HANDLING);
}

static void on_sent(struct evhttp_request *request, void *all)
{
    move(all, request, IDLE);
}

void pr_connections_replying(struct pr_connections *all, struct evhttp_request *request)
{
    evhttp_request_set_on_complete_cb(request, on_sent, all);
    move(all, request, WRITING);
}

/* Out of descriptors, the listener would stay readable and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, PR_UNUSED void *http)
{
    pr_log(PR_WARNING, "cannot accept an HTTP connection: %s", strerror(errno));
    pause_listening(listener);
}

static void on_resume(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_connections *all = context;

    resume_listening(all);
    pr_timer_after(all->resume, RESUME_INTERVAL);
}

struct pr_connections *pr_connections_create(struct evconnlistener *listener,
                                             const struct pr_http_limits *limits)
{
    struct pr_connections *all = pr_alloc(sizeof *all);

    all->listener = listener;
    all->limits = *limits;
    all->resume = pr_timer_create(evconnlistener_get_base(listener), on_resume, all);
    pr_timer_after(all->resume, RESUME_INTERVAL);
    evconnlistener_set_error_cb(listener, on_accept_error);
    return all;
}

void pr_connections_destroy(struct pr_connections *all)
{
    struct connection *connection, *next;

    DL_FOREACH_SAFE (all->list, connection, next)
        forget(connection);
    event_free(all->resume);
    free(all);
}
