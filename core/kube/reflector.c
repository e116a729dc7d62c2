#include "kube/reflector.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "kube/exchange.h"
#include "kube/rejects.h"
#include "kube/splitter.h"
#include "os/clock.h"

#define PROTOBUF_FIRST "application/vnd.kubernetes.protobuf, application/json"
/* Pages are streamed, so their size costs us nothing, while each one costs the server a scan. */
#define PROTOBUF_PAGE "20000"
#define JSON_PAGE "2000"
#define PAGE_TIME (5 * PR_MINUTE)
#define SHORTEST_WATCH (5 * PR_MINUTE)
#define OUTAGE_TIME (2 * PR_SECOND) /* no control plane is restored in less */
#define OPEN_TIME (65 * PR_SECOND)  /* the server gives up after 60 s */

enum {
    /* A watch that takes this long to open, or to catch up, is no longer waited for. */
    TIMEOUT = 1000,
    /* A resumed watch has caught up once it has been quiet for this long. */
    SETTLE_TIME = 100,
    QUICK_RETRIES = 60,
};

struct pr_reflector {
    struct pr_reflector *prev, *next;
    struct pr_client *client;
    struct pr_reflector_spec spec; /* its strings are not kept here, but below */
    char *name, *path, *label_selector;

    struct event *next_try, *settle;
    struct pr_exchange *exchange;
    struct pr_splitter splitter;
    struct pr_rejects rejects;
    struct pr_buffer version; /* to resume from; empty when a list is due */
    uint64_t reached;         /* what `version` was before the list, as a number; or 0 */
    /* When a broken watch stops being resumed. 0 while it works; PR_NEVER once that has passed. */
    pr_millis resume_until;
    char *next_page;
    pr_millis opened_at; /* 0 until the reply begins */
    bool begun, listed, stale, unpaged;
    unsigned failures, expiries;
    int logged_status;
    int error_status; /* with `error`: what ended the stream from within */
    struct pr_error error;
};

static const struct pr_metric watch_errors = {
    .name = "provreq_watch_errors_total",
    .help = "Failed lists and watches, by HTTP status; 0 means no usable reply.",
    .type = PR_COUNTER,
    .labels = { "resource", "code" },
};

static const struct pr_metric lists = {
    .name = "provreq_lists_total",
    .help = "Complete lists read from the API server.",
    .type = PR_COUNTER,
    .labels = { "resource" },
};

static void set_stale(struct pr_reflector *reflector, bool stale)
{
    if (!reflector->listed || reflector->stale == stale)
        return;
    reflector->stale = stale;
    reflector->spec.calls.stale(reflector->spec.context, stale);
}

static void start_over(struct pr_reflector *reflector)
{
    if (reflector->version.length)
        reflector->reached = strtoull(reflector->version.data, NULL, 10);
    pr_buffer_free(&reflector->version);
    free(reflector->next_page);
    reflector->next_page = NULL;
}

static void advance(struct pr_reflector *reflector, const struct pr_frame *frame,
                    const json_t *object)
{
    const json_t *text = pr_json_at(object, "metadata.resourceVersion");
    struct pr_span version = { json_string_value(text), json_string_length(text) };

    if (!version.length)
        version = pr_frame_version(frame);
    if (version.length) {
        reflector->version.length = 0;
        pr_buffer_add(&reflector->version, version.bytes, version.length);
    }
}

static void deliver(struct pr_reflector *reflector, const struct pr_frame *frame)
{
    struct pr_error why;
    enum pr_kind kind = reflector->spec.protobuf ? reflector->spec.kind : PR_KIND_COUNT;
    json_t *object = pr_frame_decode(frame, kind, &why);
    bool readable = object != NULL;
    unsigned rejected = reflector->rejects.total;

    if (reflector->splitter.is_watch)
        advance(reflector, frame, object);
    if (!readable)
        object = pr_frame_identity(frame);
    if (frame->type == PR_FRAME_DELETED)
        reflector->spec.calls.remove(reflector->spec.context, object);
    else if (frame->type == PR_FRAME_PUT && !readable)
        pr_rejects_add(&reflector->rejects, object, why.text);
    else if (frame->type == PR_FRAME_PUT)
        reflector->spec.calls.put(reflector->spec.context, object);
    if (rejected == reflector->rejects.total)
        pr_rejects_remove(&reflector->rejects, object);
    json_decref(object);
}

static bool on_frame(void *context, const struct pr_frame *frame)
{
    struct pr_reflector *reflector = context;

    if (frame->type == PR_FRAME_ERROR) {
        reflector->error_status = pr_status_read(frame->object, &reflector->error);
        if (reflector->error_status < PR_HTTP_BAD_REQUEST)
            reflector->error_status = PR_HTTP_SERVER_ERROR;
        return false;
    }
    if (frame->type == PR_FRAME_BOOKMARK)
        advance(reflector, frame, NULL);
    else
        deliver(reflector, frame);
    return reflector->exchange != NULL;
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct pr_reflector *reflector = context;
    struct pr_error why;

    if (reflector->stale && reflector->splitter.is_watch &&
        pr_clock_steady() < reflector->opened_at + TIMEOUT)
        pr_timer_after(reflector->settle, SETTLE_TIME);
    bool good = pr_splitter_feed(&reflector->splitter, bytes, length, &why) == 0;
    if (!good && !reflector->error_status)
        reflector->error = why;
    if (!good)
        pr_timer_after(reflector->settle, PR_NEVER);
    return good;
}

static void on_opened(void *context)
{
    struct pr_reflector *reflector = context;

    reflector->opened_at = pr_clock_steady();
    pr_timer_after(reflector->settle, reflector->splitter.is_watch ? SETTLE_TIME : PR_NEVER);
    if (!reflector->splitter.is_watch && !reflector->next_page) {
        reflector->begun = true;
        reflector->rejects.list++;
        reflector->spec.calls.begin_list(reflector->spec.context);
    }
}

static void on_settle(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_reflector *reflector = context;

    if (reflector->opened_at)
        reflector->resume_until = reflector->failures = reflector->expiries =
            reflector->logged_status = 0;
    set_stale(reflector, !reflector->opened_at);
}

static pr_millis pause_after(struct pr_reflector *reflector, const struct pr_api_reply *reply)
{
    pr_millis longest = 2 * PR_SECOND;

    if (reply->status == PR_HTTP_GONE)
        return pr_backoff(reflector->expiries++, 30 * PR_SECOND);
    if (reply->status == PR_HTTP_NOT_FOUND || reply->status == PR_HTTP_FORBIDDEN)
        longest = 5 * PR_SECOND;
    else if (reflector->failures > QUICK_RETRIES)
        longest = 10 * PR_SECOND;
    /* A list that breaks off has cost the server real work. */
    if (!reflector->splitter.is_watch && reflector->opened_at)
        longest = 30 * PR_SECOND;
    return reply->retry_after + pr_backoff(++reflector->failures, longest);
}

static void fail(struct pr_reflector *reflector, const struct pr_api_reply *reply)
{
    const char *action = reflector->splitter.is_watch ? "watch" : "list";
    bool garbled = !reflector->error_status && *reflector->error.text;
    bool expired = reply->status == PR_HTTP_GONE;
    char *code = pr_format("%d", reply->status);

    /* Asking for a collection that may not exist is no error. */
    if (reply->status != PR_HTTP_NOT_FOUND)
        pr_metric_add(&watch_errors, PR_LABELS(reflector->name, code), 1);
    free(code);
    reflector->unpaged |= expired && reflector->next_page;
    /* A 504 says that the server has not reached our version, as after a restore of etcd. */
    if (!reflector->splitter.is_watch || reflector->spec.never_resumes || expired || garbled ||
        reply->status == PR_HTTP_GATEWAY_TIMEOUT)
        start_over(reflector);
    else if (!reflector->resume_until && (!reply->status || reply->status >= PR_HTTP_SERVER_ERROR))
        reflector->resume_until = pr_clock_steady() + OUTAGE_TIME;
    pr_timer_after(reflector->settle, PR_NEVER);
    pr_timer_after(reflector->next_try, pause_after(reflector, reply));
    set_stale(reflector, true);
    if (reflector->spec.calls.failed(reflector->spec.context, reply))
        return;
    bool warns =
        garbled || (!pr_api_is_cut_off(reply) && reflector->logged_status != reply->status);
    reflector->logged_status = reply->status;
    pr_log(warns && !expired ? PR_WARNING : PR_DEBUG, "cannot %s %s: %s", action, reflector->name,
           reply->message);
}

static void check_for_restore(struct pr_reflector *reflector)
{
    uint64_t version = strtoull(reflector->splitter.version, NULL, 10);

    if (!version || version >= reflector->reached)
        return;
    pr_log(PR_WARNING,
           "%s went back from version %" PRIu64 " to %" PRIu64
           ", as after a restore of etcd: listing everything again",
           reflector->name, reflector->reached, version);
    for (struct pr_reflector *other = reflector->client->watches; other; other = other->next) {
        if (other != reflector && !other->spec.once) {
            pr_reflector_relist(other);
            /* The reflector's owner hears that it is stale in this loop iteration, but not in this
             * call. */
            other->opened_at = 0;
            event_active(other->settle, EV_TIMEOUT, 0);
        }
        other->reached = 0;
    }
}

static void end_page(struct pr_reflector *reflector)
{
    free(reflector->next_page);
    reflector->next_page =
        *reflector->splitter.next_page ? pr_strdup(reflector->splitter.next_page) : NULL;
    if (reflector->next_page || !reflector->spec.once)
        pr_timer_after(reflector->next_try, 0);
    if (reflector->next_page)
        return;
    check_for_restore(reflector);
    pr_buffer_puts(&reflector->version, reflector->splitter.version);
    reflector->listed = true;
    reflector->stale = reflector->unpaged = false;
    pr_rejects_sweep(&reflector->rejects);
    pr_metric_add(&lists, PR_LABELS(reflector->name), 1);
    reflector->spec.calls.end_list(reflector->spec.context, reflector->splitter.version);
}

static void on_done(void *context, const struct pr_api_reply *reply)
{
    struct pr_reflector *reflector = context;
    struct pr_api_reply inner = { .message = reflector->error.text, .body = "" };
    bool answered = pr_api_succeeded(reply);

    reflector->exchange = NULL;
    if (*reflector->error.text ||
        (answered && !reflector->splitter.is_watch &&
         pr_splitter_finish(&reflector->splitter, &reflector->error) != 0)) {
        inner.status = reflector->error_status;
        fail(reflector, &inner);
    } else if (!answered) {
        fail(reflector, reply);
    } else if (!reflector->splitter.is_watch) {
        end_page(reflector);
    } else if (pr_clock_steady() - reflector->opened_at < TIMEOUT) {
        inner.message = "the watch ended at once";
        inner.retry_after = TIMEOUT / 2;
        fail(reflector, &inner);
    } else {
        pr_timer_after(reflector->next_try, 0);
    }
}

/* The first list of pods or nodes may come from the server's cache, as the scheduler's does: that
 * is several times quicker, and no older than what a watch on that server shows. Any other list
 * names no resourceVersion, and so is of current data. */
static bool may_use_cache(const struct pr_reflector *reflector)
{
    return reflector->spec.protobuf && !reflector->spec.once && !reflector->begun;
}

static char *request_path(const struct pr_reflector *reflector, pr_millis watch_time)
{
    struct pr_buffer path = { 0 };

    pr_buffer_puts(&path, reflector->path);
    if (reflector->label_selector)
        pr_api_add_query(&path, "labelSelector", reflector->label_selector);
    if (reflector->version.length) {
        pr_api_add_query(&path, "resourceVersion", reflector->version.data);
        pr_buffer_printf(&path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64,
                         watch_time / PR_SECOND);
    } else if (!reflector->unpaged) {
        pr_api_add_query(&path, "limit", reflector->spec.protobuf ? PROTOBUF_PAGE : JSON_PAGE);
    }
    if (may_use_cache(reflector))
        pr_api_add_query(&path, "resourceVersion", "0");
    if (reflector->next_page)
        pr_api_add_query(&path, "continue", reflector->next_page);
    return pr_buffer_take(&path);
}

static void on_next_try(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_reflector *reflector = context;

    if (reflector->resume_until && pr_clock_steady() >= reflector->resume_until) {
        reflector->resume_until = PR_NEVER;
        start_over(reflector);
    }
    bool resuming = reflector->version.length > 0;
    pr_millis watch_time = SHORTEST_WATCH + (pr_millis)pr_random_below(SHORTEST_WATCH);
    char *path = request_path(reflector, watch_time);
    const struct pr_api_request request = {
        .path = path,
        .accept = reflector->spec.protobuf ? PROTOBUF_FIRST : NULL,
        .pool = reflector->spec.busy ? reflector->name : "watches",
        .timeout = resuming ? reflector->client->silence_limit : OPEN_TIME,
        .stream_time = resuming ? watch_time + 30 * PR_SECOND : PAGE_TIME,
        .resumable = resuming,
        .bulky = !resuming,
        .data = on_data,
        .opened = on_opened,
        .done = on_done,
        .context = reflector,
    };

    pr_splitter_free(&reflector->splitter);
    reflector->splitter =
        (struct pr_splitter){ .is_watch = resuming, .take = on_frame, .context = reflector };
    reflector->opened_at = reflector->error_status = 0;
    reflector->error.text[0] = '\0';
    reflector->exchange = pr_client_send(reflector->client, &request);
    free(path);
    pr_timer_after(reflector->settle, TIMEOUT);
}

struct pr_reflector *pr_reflector_start(struct pr_client *client,
                                        const struct pr_reflector_spec *spec)
{
    struct pr_reflector *reflector = pr_alloc(sizeof(*reflector));

    *reflector = (struct pr_reflector){
        .client = client,
        .spec = *spec,
        .name = pr_strdup(spec->name),
        .path = pr_strdup(spec->path),
        .label_selector = spec->label_selector ? pr_strdup(spec->label_selector) : NULL,
        .next_try = pr_timer_create(pr_client_base(client), on_next_try, reflector),
        .settle = pr_timer_create(pr_client_base(client), on_settle, reflector),
    };
    reflector->rejects.name = reflector->name;
    DL_APPEND(client->watches, reflector);
    pr_timer_after(reflector->next_try, 0);
    return reflector;
}

static void halt(struct pr_reflector *reflector)
{
    pr_exchange_cancel(reflector->exchange);
    reflector->exchange = NULL;
    pr_timer_after(reflector->settle, PR_NEVER);
}

void pr_reflector_stop(struct pr_reflector *reflector)
{
    if (!reflector)
        return;
    halt(reflector);
    DL_DELETE(reflector->client->watches, reflector);
    event_free(reflector->next_try);
    event_free(reflector->settle);
    pr_splitter_free(&reflector->splitter);
    pr_rejects_free(&reflector->rejects);
    pr_buffer_free(&reflector->version);
    free(reflector->next_page);
    free(reflector->name);
    free(reflector->path);
    free(reflector->label_selector);
    free(reflector);
}

void pr_reflector_relist(struct pr_reflector *reflector)
{
    halt(reflector);
    start_over(reflector);
    pr_timer_after(reflector->next_try, 0);
}

void pr_reflector_set_path(struct pr_reflector *reflector, const char *path)
{
    free(reflector->path);
    reflector->path = pr_strdup(path);
    start_over(reflector);
}

void pr_reflector_reject(struct pr_reflector *reflector, const json_t *object, const char *why)
{
    pr_rejects_add(&reflector->rejects, object, why);
}
