/* Joins a libcurl multi handle to the event loop, and finds connections that have gone silent. */
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "kube/clock.h"
#include "kube/exchange.h"

enum {
    PATROLS_PER_LIMIT = 15,
    HEARD_PRECISION = 100,
    NUDGE_DELAY = 20,
};

struct pr_lane_socket {
    struct pr_lane_socket *next;
    struct event *event;
    curl_socket_t fd;
    int wanted, watched; /* CURL_POLL flags */
};

static void on_ready(evutil_socket_t fd, short what, void *lane);

/* libcurl changes its mind several times within a call; only its last word goes to the kernel. */
static void watch_sockets(struct pr_lane *lane)
{
    for (struct pr_lane_socket *socket = lane->sockets; socket; socket = socket->next) {
        int events = EV_PERSIST | (socket->wanted & CURL_POLL_IN ? EV_READ : 0) |
                     (socket->wanted & CURL_POLL_OUT ? EV_WRITE : 0);

        if (socket->wanted == socket->watched || lane->resting)
            continue;
        if (socket->event)
            event_free(socket->event);
        socket->event = event_new(lane->client->base, socket->fd, (short)events, on_ready, lane);
        if (!socket->event || event_add(socket->event, NULL) != 0)
            pr_out_of_memory();
        socket->watched = socket->wanted;
    }
}

static void on_rested(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_lane *lane = context;

    lane->resting = false;
    watch_sockets(lane);
}

void pr_client_rest(struct pr_client *client, pr_millis time)
{
    for (struct pr_lane *lane = client->lanes; lane; lane = lane->next) {
        for (struct pr_lane_socket *socket = lane->sockets; socket; socket = socket->next) {
            if (socket->event && event_del(socket->event) != 0)
                pr_out_of_memory();
            socket->watched = CURL_POLL_NONE;
        }
        lane->resting = true;
        pr_timer_after(lane->rest, time);
    }
}

static void act(struct pr_lane *lane, curl_socket_t fd, int flags)
{
    int count = 0;
    CURLMcode code = curl_multi_socket_action(lane->multi, fd, flags, &count);

    if (code != CURLM_OK) {
        pr_lane_reset(lane, curl_multi_strerror(code));
        return;
    }
    for (CURLMsg *message; (message = curl_multi_info_read(lane->multi, &count));) {
        char *exchange = NULL;

        if (message->msg != CURLMSG_DONE ||
            curl_easy_getinfo(message->easy_handle, CURLINFO_PRIVATE, &exchange) != CURLE_OK)
            continue;
        pr_transfer_note_result((struct pr_exchange *)exchange, message->data.result);
        pr_exchange_finish((struct pr_exchange *)exchange);
    }
    watch_sockets(lane);
}

static void on_ready(evutil_socket_t fd, short what, void *lane)
{
    act(lane, fd,
        (what & EV_READ ? CURL_CSELECT_IN : 0) | (what & EV_WRITE ? CURL_CSELECT_OUT : 0));
}

static void on_timer(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *lane)
{
    act(lane, CURL_SOCKET_TIMEOUT, 0);
}

static int set_timer(CURLM *multi PR_UNUSED, long delay, void *context)
{
    struct pr_lane *lane = context;

    pr_timer_after(lane->timer, delay < 0 ? PR_NEVER : delay);
    return 0;
}

static void drop_socket(struct pr_lane *lane, struct pr_lane_socket *socket)
{
    LL_DELETE(lane->sockets, socket);
    if (socket->event)
        event_free(socket->event);
    free(socket);
}

static int set_socket(CURL *easy PR_UNUSED, curl_socket_t fd, int what, void *context,
                      void *assigned PR_UNUSED)
{
    struct pr_lane *lane = context;
    struct pr_lane_socket *socket = NULL;

    LL_SEARCH_SCALAR(lane->sockets, socket, fd, fd);
    if (what == CURL_POLL_REMOVE || what == CURL_POLL_NONE) {
        if (socket)
            drop_socket(lane, socket);
        return 0;
    }
    if (!socket) {
        socket = pr_alloc(sizeof(*socket));
        socket->fd = fd;
        LL_PREPEND(lane->sockets, socket);
    }
    socket->wanted = what;
    return 0;
}

/* Bytes of one stream can be left in libcurl's or TLS's buffers by another that ends. The socket
 * will not report them again, so libcurl is made to look. */
static void on_nudge(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_lane *lane = context;

    if (lane->resting)
        pr_timer_after(lane->nudge, NUDGE_DELAY);
    for (struct pr_lane_socket *socket = lane->sockets; socket; socket = socket->next)
        if (socket->watched == CURL_POLL_IN)
            event_active(socket->event, EV_READ, 0);
}

static void open_multi(struct pr_lane *lane)
{
    lane->multi = curl_multi_init();
    if (!lane->multi || curl_multi_setopt(lane->multi, CURLMOPT_SOCKETFUNCTION, set_socket) ||
        curl_multi_setopt(lane->multi, CURLMOPT_SOCKETDATA, lane) ||
        curl_multi_setopt(lane->multi, CURLMOPT_TIMERFUNCTION, set_timer) ||
        curl_multi_setopt(lane->multi, CURLMOPT_TIMERDATA, lane))
        pr_out_of_memory();
}

static void close_multi(struct pr_lane *lane)
{
    for (struct pr_exchange *exchange = lane->exchanges; exchange; exchange = exchange->next) {
        (void)curl_multi_remove_handle(lane->multi, exchange->easy);
        curl_easy_cleanup(exchange->easy);
        exchange->easy = NULL;
    }
    while (lane->sockets)
        drop_socket(lane, lane->sockets);
    (void)curl_multi_cleanup(lane->multi);
    while (lane->sockets)
        drop_socket(lane, lane->sockets);
}

void pr_lane_reset(struct pr_lane *lane, const char *failure)
{
    for (struct pr_exchange *exchange = lane->exchanges; exchange; exchange = exchange->next)
        pr_exchange_end(exchange, failure);
    close_multi(lane);
    open_multi(lane);
}

void pr_lane_heard(struct pr_exchange *exchange)
{
    struct pr_lane *lane = exchange->lane;

    lane->heard = pr_clock_steady();
    if (exchange->answered && lane->heard - exchange->heard < HEARD_PRECISION)
        return;
    exchange->answered = true;
    for (struct pr_exchange *other = lane->exchanges; other; other = other->next)
        if (other->port == exchange->port)
            other->heard = lane->heard;
}

static bool is_silent(const struct pr_exchange *exchange)
{
    return !exchange->ended &&
           pr_clock_steady() - exchange->heard >= exchange->client->silence_limit * 2 / 3;
}

/* A probe that times out resets the lane, as any exchange does. One that is answered vouches for
 * its own connection only: a stream on another (HTTP/1.1, or after GOAWAY) is ended, to be resumed.
 */
static void on_probed(void *context, const struct pr_api_reply *reply PR_UNUSED)
{
    struct pr_lane *lane = context;

    lane->probe = NULL;
    for (struct pr_exchange *exchange = lane->exchanges; exchange; exchange = exchange->next)
        if (exchange->opened && exchange->request.resumable && is_silent(exchange))
            pr_exchange_end(exchange, NULL);
}

/* libcurl does not tell whether an HTTP/2 PING was answered, so a cheap request stands in. */
static void on_patrol(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_lane *lane = context;
    const struct pr_api_request probe = {
        .path = "/version",
        .lane = lane->name,
        .timeout = lane->client->silence_limit / 3,
        .done = on_probed,
        .context = lane,
    };

    for (struct pr_exchange *exchange = lane->exchanges; exchange; exchange = exchange->next)
        if (!lane->probe && is_silent(exchange))
            lane->probe = pr_client_send(lane->client, &probe);
    pr_timer_after(lane->nudge, 0);
    if (lane->exchanges)
        pr_timer_after(lane->patrol, lane->client->silence_limit / PATROLS_PER_LIMIT);
}

struct pr_lane *pr_lane_named(struct pr_client *client, const char *name)
{
    struct pr_lane *lane = client->lanes;

    while (lane && strcmp(lane->name, name) != 0)
        lane = lane->next;
    if (lane)
        return lane;
    lane = pr_alloc(sizeof(*lane));
    lane->client = client;
    lane->name = pr_strdup(name);
    lane->timer = pr_timer_create(client->base, on_timer, lane);
    lane->patrol = pr_timer_create(client->base, on_patrol, lane);
    lane->nudge = pr_timer_create(client->base, on_nudge, lane);
    lane->rest = pr_timer_create(client->base, on_rested, lane);
    open_multi(lane);
    LL_PREPEND(client->lanes, lane);
    return lane;
}

void pr_lane_destroy(struct pr_lane *lane)
{
    close_multi(lane);
    event_free(lane->timer);
    event_free(lane->patrol);
    event_free(lane->nudge);
    event_free(lane->rest);
    free(lane->name);
    free(lane);
}

void pr_lane_add(struct pr_exchange *exchange)
{
    struct pr_lane *lane = exchange->lane;
    CURLMcode code = curl_multi_add_handle(lane->multi, exchange->easy);

    DL_APPEND(lane->exchanges, exchange);
    exchange->in_lane = true;
    exchange->started = exchange->heard = pr_clock_steady();
    if (code != CURLM_OK)
        pr_exchange_end(exchange, curl_multi_strerror(code));
    if (!evtimer_pending(lane->patrol, NULL))
        pr_timer_after(lane->patrol, lane->client->silence_limit / PATROLS_PER_LIMIT);
}

void pr_lane_remove(struct pr_exchange *exchange)
{
    struct pr_lane *lane = exchange->lane;

    if (exchange->easy)
        (void)curl_multi_remove_handle(lane->multi, exchange->easy);
    DL_DELETE(lane->exchanges, exchange);
    watch_sockets(lane);
    pr_timer_after(lane->nudge, lane->exchanges ? NUDGE_DELAY : PR_NEVER);
}
