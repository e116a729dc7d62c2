#include "kube/watch.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "kube/clock.h"
#include "kube/exchange.h"
#include "kube/rejects.h"
#include "kube/splitter.h"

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
    PATIENCE = 1000,
    /* A resumed watch has caught up once it has been quiet for this long. */
    SETTLE_TIME = 100,
    QUICK_RETRIES = 60,
};

struct pr_watch {
    struct pr_watch *prev, *next;
    struct pr_client *client;
    struct pr_watch_calls calls;
    void *context;
    char *name, *path, *label_selector, *field_selector;
    bool once, busy, never_resumes, protobuf;
    enum pr_kind kind;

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
    bool stopped; /* it is freed from the loop, since a callback may be on the stack */
    unsigned calling, failures, expiries;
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

static void free_watch(struct pr_watch *watch)
{
    event_free(watch->next_try);
    event_free(watch->settle);
    pr_splitter_free(&watch->splitter);
    pr_rejects_free(&watch->rejects);
    pr_buffer_free(&watch->version);
    free(watch->next_page);
    free(watch->name);
    free(watch->path);
    free(watch->label_selector);
    free(watch->field_selector);
    free(watch);
}

/* Every way in from the loop is wrapped in these two, as the owner may stop the watch meanwhile. */
static struct pr_watch *enter(void *context)
{
    struct pr_watch *watch = context;

    watch->calling++;
    return watch;
}

static void leave(struct pr_watch *watch)
{
    if (--watch->calling == 0 && watch->stopped)
        free_watch(watch);
}

static void set_stale(struct pr_watch *watch, bool stale)
{
    if (!watch->listed || watch->stale == stale)
        return;
    watch->stale = stale;
    if (watch->calls.stale)
        watch->calls.stale(watch->context, stale);
}

static void start_over(struct pr_watch *watch)
{
    if (watch->version.length)
        watch->reached = strtoull(watch->version.data, NULL, 10);
    pr_buffer_free(&watch->version);
    free(watch->next_page);
    watch->next_page = NULL;
}

static void advance(struct pr_watch *watch, const struct pr_frame *frame, const json_t *object)
{
    const json_t *text = pr_json_at(object, "metadata.resourceVersion");
    struct pr_span version = { json_string_value(text), json_string_length(text) };

    if (!version.length)
        version = pr_frame_version(frame);
    if (version.length) {
        watch->version.length = 0;
        pr_buffer_add(&watch->version, version.bytes, version.length);
    }
}

static void deliver(struct pr_watch *watch, const struct pr_frame *frame)
{
    struct pr_error why;
    json_t *object = pr_frame_decode(frame, watch->kind, &why);
    bool readable = object != NULL;
    unsigned rejected = watch->rejects.total;

    if (watch->splitter.watch)
        advance(watch, frame, object);
    if (!readable)
        object = pr_frame_identity(frame);
    if (frame->type == PR_FRAME_DELETED && watch->calls.remove)
        watch->calls.remove(watch->context, object);
    else if (frame->type == PR_FRAME_PUT && !readable)
        pr_rejects_add(&watch->rejects, object, why.text);
    else if (frame->type == PR_FRAME_PUT && watch->calls.put)
        watch->calls.put(watch->context, object);
    if (rejected == watch->rejects.total)
        pr_rejects_remove(&watch->rejects, object);
    json_decref(object);
}

static bool on_frame(void *context, const struct pr_frame *frame)
{
    struct pr_watch *watch = context;

    if (frame->type == PR_FRAME_ERROR) {
        watch->error_status = pr_status_read(frame->object, &watch->error);
        if (watch->error_status < PR_HTTP_BAD_REQUEST)
            watch->error_status = PR_HTTP_SERVER_ERROR;
        return false;
    }
    if (frame->type == PR_FRAME_BOOKMARK)
        advance(watch, frame, NULL);
    else
        deliver(watch, frame);
    return watch->exchange != NULL;
}

static bool on_data(void *context, const char *bytes, size_t length)
{
    struct pr_watch *watch = enter(context);
    struct pr_error why;

    if (watch->stale && watch->splitter.watch && pr_clock_steady() < watch->opened_at + PATIENCE)
        pr_timer_after(watch->settle, SETTLE_TIME);
    bool good = pr_splitter_feed(&watch->splitter, bytes, length, &why) == 0;
    if (!good && !watch->error_status)
        watch->error = why;
    if (!good)
        pr_timer_after(watch->settle, PR_NEVER);
    leave(watch);
    return good;
}

static void on_opened(void *context)
{
    struct pr_watch *watch = enter(context);

    watch->opened_at = pr_clock_steady();
    pr_timer_after(watch->settle, watch->splitter.watch ? SETTLE_TIME : PR_NEVER);
    if (!watch->splitter.watch && !watch->next_page) {
        watch->begun = true;
        watch->rejects.list++;
        if (watch->calls.begin_list)
            watch->calls.begin_list(watch->context);
    }
    leave(watch);
}

static void on_settle(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_watch *watch = enter(context);

    if (watch->opened_at)
        watch->resume_until = watch->failures = watch->expiries = watch->logged_status = 0;
    set_stale(watch, !watch->opened_at);
    leave(watch);
}

static pr_millis pause_after(struct pr_watch *watch, const struct pr_api_reply *reply)
{
    pr_millis longest = 2 * PR_SECOND;

    if (reply->status == PR_HTTP_GONE)
        return pr_backoff(watch->expiries++, 30 * PR_SECOND);
    if (reply->status == PR_HTTP_NOT_FOUND || reply->status == PR_HTTP_FORBIDDEN)
        longest = 5 * PR_SECOND;
    else if (watch->failures > QUICK_RETRIES)
        longest = 10 * PR_SECOND;
    /* A list that breaks off has cost the server real work. */
    if (!watch->splitter.watch && watch->opened_at)
        longest = 30 * PR_SECOND;
    return reply->retry_after + pr_backoff(++watch->failures, longest);
}

static void fail(struct pr_watch *watch, const struct pr_api_reply *reply)
{
    const char *action = watch->splitter.watch ? "watch" : "list";
    bool garbled = !watch->error_status && *watch->error.text;
    bool expired = reply->status == PR_HTTP_GONE;
    char *code = pr_format("%d", reply->status);

    /* Asking for a collection that may not exist is no error. */
    if (reply->status != PR_HTTP_NOT_FOUND)
        pr_metric_add(&watch_errors, PR_LABELS(watch->name, code), 1);
    free(code);
    watch->unpaged |= expired && watch->next_page;
    /* A 504 says that the server has not reached our version, as after a restore of etcd. */
    if (!watch->splitter.watch || watch->never_resumes || expired || garbled ||
        reply->status == PR_HTTP_GATEWAY_TIMEOUT)
        start_over(watch);
    else if (!watch->resume_until && (!reply->status || reply->status >= PR_HTTP_SERVER_ERROR))
        watch->resume_until = pr_clock_steady() + OUTAGE_TIME;
    pr_timer_after(watch->settle, PR_NEVER);
    pr_timer_after(watch->next_try, pause_after(watch, reply));
    set_stale(watch, true);
    if (watch->calls.failed && watch->calls.failed(watch->context, reply))
        return;
    bool news = garbled || (!pr_api_is_cut_off(reply) && watch->logged_status != reply->status);
    watch->logged_status = reply->status;
    pr_log(news && !expired ? PR_WARNING : PR_DEBUG, "cannot %s %s: %s", action, watch->name,
           reply->message);
}

static void check_for_restore(struct pr_watch *watch)
{
    uint64_t version = strtoull(watch->splitter.version, NULL, 10);

    if (!version || version >= watch->reached)
        return;
    pr_log(PR_WARNING,
           "%s went back from version %" PRIu64 " to %" PRIu64
           ", as after a restore of etcd: listing everything again",
           watch->name, watch->reached, version);
    for (struct pr_watch *other = watch->client->watches; other; other = other->next) {
        if (other != watch && !other->once) {
            pr_watch_relist(other);
            /* Its owner hears that it is stale in this turn of the loop, but not in this call. */
            other->opened_at = 0;
            event_active(other->settle, EV_TIMEOUT, 0);
        }
        other->reached = 0;
    }
}

static void end_page(struct pr_watch *watch)
{
    free(watch->next_page);
    watch->next_page = *watch->splitter.next_page ? pr_strdup(watch->splitter.next_page) : NULL;
    if (watch->next_page || !watch->once)
        pr_timer_after(watch->next_try, 0);
    if (watch->next_page)
        return;
    check_for_restore(watch);
    pr_buffer_puts(&watch->version, watch->splitter.version);
    watch->listed = true;
    watch->stale = watch->unpaged = false;
    pr_rejects_sweep(&watch->rejects);
    pr_metric_add(&lists, PR_LABELS(watch->name), 1);
    if (watch->calls.end_list)
        watch->calls.end_list(watch->context, watch->splitter.version);
}

static void on_done(void *context, const struct pr_api_reply *reply)
{
    struct pr_watch *watch = enter(context);
    struct pr_api_reply inner = { .message = watch->error.text, .body = "" };
    bool answered = pr_api_succeeded(reply);

    watch->exchange = NULL;
    if (*watch->error.text || (answered && !watch->splitter.watch &&
                               pr_splitter_finish(&watch->splitter, &watch->error) != 0)) {
        inner.status = watch->error_status;
        fail(watch, &inner);
    } else if (!answered) {
        fail(watch, reply);
    } else if (!watch->splitter.watch) {
        end_page(watch);
    } else if (pr_clock_steady() - watch->opened_at < PATIENCE) {
        inner.message = "the watch ended at once";
        inner.retry_after = PATIENCE / 2;
        fail(watch, &inner);
    } else {
        pr_timer_after(watch->next_try, 0);
    }
    leave(watch);
}

/* The first list of pods or nodes may come from the server's cache, as the scheduler's does: that
 * is several times quicker, and no older than what a watch on that server shows. Any other list
 * names no resourceVersion, and so is of current data. */
static bool may_use_cache(const struct pr_watch *watch)
{
    return watch->protobuf && !watch->once && !watch->begun;
}

static char *request_path(const struct pr_watch *watch, pr_millis watch_time)
{
    struct pr_buffer path = { 0 };

    pr_buffer_puts(&path, watch->path);
    if (watch->label_selector)
        pr_api_add_query(&path, "labelSelector", watch->label_selector);
    if (watch->field_selector)
        pr_api_add_query(&path, "fieldSelector", watch->field_selector);
    if (watch->version.length) {
        pr_api_add_query(&path, "resourceVersion", watch->version.data);
        pr_buffer_printf(&path, "&watch=true&allowWatchBookmarks=true&timeoutSeconds=%" PRId64,
                         watch_time / PR_SECOND);
    } else if (!watch->unpaged) {
        pr_api_add_query(&path, "limit", watch->protobuf ? PROTOBUF_PAGE : JSON_PAGE);
    }
    if (may_use_cache(watch))
        pr_api_add_query(&path, "resourceVersion", "0");
    if (watch->next_page)
        pr_api_add_query(&path, "continue", watch->next_page);
    return pr_buffer_take(&path);
}

static void on_next_try(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_watch *watch = context;

    if (watch->resume_until && pr_clock_steady() >= watch->resume_until) {
        watch->resume_until = PR_NEVER;
        start_over(watch);
    }
    bool resuming = watch->version.length > 0;
    pr_millis watch_time = SHORTEST_WATCH + (pr_millis)pr_random_below(SHORTEST_WATCH);
    char *path = request_path(watch, watch_time);
    const struct pr_api_request request = {
        .path = path,
        .accept = watch->protobuf ? PROTOBUF_FIRST : NULL,
        .lane = watch->busy ? watch->name : "watches",
        .timeout = resuming ? pr_client_silence_limit(watch->client) : OPEN_TIME,
        .stream_time = resuming ? watch_time + 30 * PR_SECOND : PAGE_TIME,
        .resumable = resuming,
        .bulky = !resuming,
        .data = on_data,
        .opened = on_opened,
        .done = on_done,
        .context = watch,
    };

    pr_splitter_free(&watch->splitter);
    watch->splitter = (struct pr_splitter){ .watch = resuming, .take = on_frame, .context = watch };
    watch->opened_at = watch->error_status = 0;
    watch->error.text[0] = '\0';
    watch->exchange = pr_client_send(watch->client, &request);
    free(path);
    pr_timer_after(watch->settle, PATIENCE);
}

struct pr_watch *pr_watch_start(struct pr_client *client, const struct pr_watch_spec *spec)
{
    struct pr_watch *watch = pr_alloc(sizeof(*watch));

    *watch = (struct pr_watch){
        .client = client,
        .calls = spec->calls,
        .context = spec->context,
        .name = pr_strdup(spec->name),
        .path = pr_strdup(spec->path),
        .label_selector = spec->label_selector ? pr_strdup(spec->label_selector) : NULL,
        .field_selector = spec->field_selector ? pr_strdup(spec->field_selector) : NULL,
        .once = spec->once,
        .busy = spec->busy,
        .never_resumes = spec->never_resumes,
        .protobuf = spec->protobuf,
        .kind = spec->protobuf ? spec->kind : PR_KIND_COUNT,
        .next_try = pr_timer_create(pr_client_base(client), on_next_try, watch),
        .settle = pr_timer_create(pr_client_base(client), on_settle, watch),
    };
    watch->rejects.name = watch->name;
    DL_APPEND(client->watches, watch);
    pr_timer_after(watch->next_try, 0);
    return watch;
}

static void halt(struct pr_watch *watch)
{
    pr_exchange_cancel(watch->exchange);
    watch->exchange = NULL;
    pr_timer_after(watch->settle, PR_NEVER);
}

void pr_watch_stop(struct pr_watch *watch)
{
    if (!watch)
        return;
    halt(enter(watch));
    DL_DELETE(watch->client->watches, watch);
    watch->calls = (struct pr_watch_calls){ 0 };
    watch->stopped = true;
    leave(watch);
}

void pr_watch_relist(struct pr_watch *watch)
{
    halt(watch);
    start_over(watch);
    pr_timer_after(watch->next_try, 0);
}

void pr_watch_set_path(struct pr_watch *watch, const char *path)
{
    free(watch->path);
    watch->path = pr_strdup(path);
    start_over(watch);
}

void pr_watch_reject(struct pr_watch *watch, const json_t *object, const char *why)
{
    pr_rejects_add(&watch->rejects, object, why);
}
