#include "kube/writer.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "base/metrics.h"
#include "kube/events.h"
#include "kube/pace.h"
#include "os/clock.h"

#define SERVER_TIMEOUT (10 * PR_SECOND)
/* A dry run must outlast a webhook that times out and is then ignored, as a real pod does. */
#define QUERY_TIMEOUT (34 * PR_SECOND)
#define WARNING_INTERVAL PR_MINUTE

enum {
    VERDICTS_IN_FLIGHT = 40, /* each costs about 30 KiB in libcurl */
    OTHERS_IN_FLIGHT = 4,
    QUIET_TIME = 50,
    EVENT_QUEUE_BYTES = 2 << 20,
    EVENT_TRIES = 3,
};

/* next_job() gives their precedence. */
enum rank {
    QUERY, /* a get or a dry run, which a verdict waits for; the engine sends few at once */
    VERDICT,
    BACKGROUND,
    EVENT,
    RANKS,
};

struct job {
    struct job *prev, *next;
    struct pr_writer *writer;
    enum rank rank;
    pr_write_done *done;
    uint64_t ticket;
    bool returns_object, dry_run;
    const char *method, *resource;
    char *path, *body;
    struct pr_pending_event *event; /* or NULL */
    pr_millis not_after, sent;
    unsigned tries;
    struct pr_exchange *exchange;
};

struct pr_writer {
    struct pr_client *client;
    const struct pr_informers *informers;
    char *instance;
    struct pr_engine *engine;
    struct event *dispatch;
    struct job *waiting[RANKS], *flying;
    size_t in_flight[RANKS];
    size_t event_bytes;
    uint64_t event_serial;
    pr_millis until, successor;
    pr_millis paused_until, quiet_from;
    struct pr_pace pace;
    pr_millis next_warning[RANKS];
    unsigned failures;
};

static const struct pr_metric writes = {
    .name = "provreq_writes_total",
    .help = "Writes to the API server that it accepted.",
    .type = PR_COUNTER,
    .labels = { "resource" },
};

static const struct pr_metric write_errors = {
    .name = "provreq_write_errors_total",
    .help = "Failed writes, by HTTP status; 0 means no reply.",
    .type = PR_COUNTER,
    .labels = { "resource", "code" },
};

static const struct pr_metric dropped_events = {
    .name = "provreq_events_dropped_total",
    .help = "Events that were given up, as the queue was full or the server refused them.",
    .type = PR_COUNTER,
};

void pr_count_write(const char *resource, const struct pr_api_reply *reply)
{
    if (pr_api_succeeded(reply)) {
        pr_metric_add(&writes, PR_LABELS(resource), 1);
        return;
    }
    char *code = pr_format("%d", reply->status);
    pr_metric_add(&write_errors, PR_LABELS(resource, code), 1);
    free(code);
}

static void free_job(struct job *job)
{
    if (job->rank == EVENT)
        job->writer->event_bytes -= job->event->size;
    free(job->event);
    free(job->path);
    free(job->body);
    free(job);
}

enum pr_write_result pr_write_result_of(const struct pr_api_reply *reply)
{
    switch (reply->status) {
    case 0:
        return reply->unsent ? PR_WRITE_UNSENT : PR_WRITE_UNSURE;
    case PR_HTTP_NOT_FOUND:
    case PR_HTTP_CONFLICT:
        return PR_WRITE_STALE;
    case PR_HTTP_UNAUTHORIZED:
    case PR_HTTP_FORBIDDEN:
    case PR_HTTP_TOO_MANY_REQUESTS:
        return PR_WRITE_UNSENT;
    case PR_HTTP_REQUEST_TIMEOUT:
        return PR_WRITE_UNSURE;
    default:
        if (pr_api_succeeded(reply))
            return PR_WRITE_DONE;
        return reply->status / 100 == 4 ? PR_WRITE_REJECTED : PR_WRITE_UNSURE;
    }
}

/* Only what concerns the whole server holds up other writes: a webhook may fail one object for
 * ever. */
static void pause_if_asked(struct pr_writer *writer, const struct pr_api_reply *reply)
{
    pr_millis now = pr_clock_steady();

    if (pr_api_succeeded(reply))
        writer->failures = 0;
    if (!reply->retry_after && !pr_api_is_cut_off(reply) &&
        reply->status != PR_HTTP_TOO_MANY_REQUESTS && reply->status != PR_HTTP_UNAVAILABLE)
        return;
    writer->failures += now >= writer->paused_until;
    pr_millis pause = PR_MAX(reply->retry_after, pr_backoff(writer->failures, 2 * PR_SECOND));
    writer->paused_until = PR_MAX(writer->paused_until, now + pause);
}

static void log_failure(struct job *job, const struct pr_api_reply *reply)
{
    pr_millis *next = &job->writer->next_warning[job->rank], now = pr_clock_steady();
    bool warns =
        now >= *next && !pr_api_is_cut_off(reply) && pr_write_result_of(reply) != PR_WRITE_STALE;
    bool by_role = reply->status == PR_HTTP_FORBIDDEN && strstr(reply->message, "\" cannot ");

    if (warns)
        *next = now + WARNING_INTERVAL;
    pr_log(warns ? PR_WARNING : PR_DEBUG, "cannot %s %s: %s%s", job->method, job->path,
           reply->message, by_role ? "; " PR_RBAC_REMEDY " and of the components in use" : "");
}

static void answer(const struct job *job, const struct pr_api_reply *reply)
{
    json_t *object = job->returns_object ? pr_api_json(reply) : NULL;

    pr_engine_written(job->writer->engine, job->done, job->ticket,
                      &(struct pr_write_reply){ pr_write_result_of(reply), reply->status,
                                                reply->message, object });
    json_decref(object);
}

static void on_reply(void *context, const struct pr_api_reply *reply)
{
    struct job *job = context;
    struct pr_writer *writer = job->writer;
    enum pr_write_result result = pr_write_result_of(reply);

    DL_DELETE(writer->flying, job);
    writer->in_flight[job->rank]--;
    if (job->rank == VERDICT) {
        pr_millis now = pr_clock_steady();

        writer->quiet_from = now + QUIET_TIME;
        pr_pace_note_reply(&writer->pace, now - job->sent);
    }
    event_active(writer->dispatch, EV_TIMEOUT, 0);
    /* A query writes nothing, and its refusal is an answer, for which a webhook picks the code. */
    if (job->rank != QUERY) {
        pr_count_write(job->resource, reply);
        pause_if_asked(writer, reply);
        if (result != PR_WRITE_DONE)
            log_failure(job, reply);
    }
    if (job->rank != EVENT) {
        answer(job, reply);
    } else if (result == PR_WRITE_UNSENT && reply->status != PR_HTTP_FORBIDDEN &&
               ++job->tries < EVENT_TRIES) {
        DL_PREPEND(writer->waiting[EVENT], job);
        return;
    } else if (result != PR_WRITE_DONE) {
        pr_metric_add(&dropped_events, NULL, 1);
    }
    free_job(job);
}

static char *api_version_of(const struct pr_writer *writer, enum pr_kind kind)
{
    const char *group = pr_kind_info(kind)->group;

    return pr_format("%s%s%s", group, *group ? "/" : "",
                     pr_informers_version(writer->informers, kind));
}

/* The Event is formatted only when it is sent, so that a burst of verdicts does not pay for it. */
static void encode_event(struct pr_writer *writer, struct job *job)
{
    const struct pr_pending_event *pending = job->event;
    char *api_version = api_version_of(writer, pending->transition.kind);
    json_t *event = pr_event_create(&pending->transition, api_version, writer->instance,
                                    pending->wall, writer->event_serial++);

    job->path = pr_api_path("events.k8s.io", "v1", pr_json_text(event, "metadata.namespace"),
                            "events", NULL);
    job->body = pr_json_dump(event);
    json_decref(event);
    free(api_version);
}

static void send_job(struct pr_writer *writer, struct job *job, pr_millis now)
{
    pr_millis timeout = SERVER_TIMEOUT, not_after = 0;

    if (job->event && !job->body)
        encode_event(writer, job);
    if (job->rank == QUERY) {
        timeout = QUERY_TIMEOUT;
    } else if (job->rank != EVENT) {
        /* Late in a term, the server gets less time; a fifth is left for connecting. */
        timeout = PR_MAX(PR_MIN(timeout, (writer->successor - now) * 4 / 5), 1);
        not_after = PR_MIN(PR_MIN(job->not_after, writer->until), writer->successor - timeout);
    }
    /* Looking for unknown fields would only make the server slower. */
    char *path = pr_format("%s%c%s%stimeout=%s", job->path, strchr(job->path, '?') ? '&' : '?',
                           job->dry_run ? "dryRun=All&" : "",
                           strcmp(job->method, "PUT") == 0 ? "fieldValidation=Ignore&" : "",
                           pr_duration_text(timeout).text);
    const struct pr_api_request request = {
        .method = job->method,
        .path = path,
        .body_text = job->body,
        .content_type = strcmp(job->method, "PATCH") == 0 ? PR_MERGE_PATCH : NULL,
        .timeout = timeout + 2 * PR_SECOND,
        .not_after = not_after,
        .done = on_reply,
        .context = job,
    };

    DL_DELETE(writer->waiting[job->rank], job);
    job->sent = now;
    DL_APPEND(writer->flying, job);
    writer->in_flight[job->rank]++;
    job->exchange = pr_client_send(writer->client, &request);
    free(path);
}

/* Answers the writes at the head of a queue that are too late. Returns when the next one will be.
 */
static pr_millis expire(struct pr_writer *writer, enum rank rank, pr_millis now)
{
    for (struct job *job = writer->waiting[rank]; job; job = writer->waiting[rank]) {
        pr_millis limit = PR_MIN(job->not_after, writer->until);

        if (now < limit)
            return limit;
        DL_DELETE(writer->waiting[rank], job);
        answer(job, &(struct pr_api_reply){ .unsent = true, .message = "it was too late to send" });
        free_job(job);
    }
    return PR_NEVER;
}

static struct job *next_job(const struct pr_writer *writer, pr_millis now)
{
    if (now < writer->paused_until)
        return NULL;
    if (writer->waiting[QUERY])
        return writer->waiting[QUERY];
    if (writer->waiting[VERDICT] || writer->in_flight[VERDICT])
        return writer->in_flight[VERDICT] < VERDICTS_IN_FLIGHT ? writer->waiting[VERDICT] : NULL;
    if (now < writer->quiet_from ||
        writer->in_flight[BACKGROUND] + writer->in_flight[EVENT] >= OTHERS_IN_FLIGHT)
        return NULL;
    return writer->waiting[BACKGROUND] ? writer->waiting[BACKGROUND] : writer->waiting[EVENT];
}

static void on_dispatch(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_writer *writer = context;
    pr_millis now = pr_clock_steady(), next = PR_NEVER;

    for (;;) {
        next = PR_NEVER;
        for (enum rank rank = 0; rank < RANKS; rank++) {
            pr_millis limit = rank == EVENT ? PR_NEVER : expire(writer, rank, now);

            next = PR_MIN(next, limit);
        }
        struct job *job = next_job(writer, now);

        if (!job)
            break;
        send_job(writer, job, now);
    }
    pr_millis rest = pr_pace_rest(&writer->pace, writer->in_flight[VERDICT], now);
    if (rest)
        pr_client_rest(writer->client, rest);
    pr_millis resume = now < writer->paused_until ? writer->paused_until : writer->quiet_from;
    pr_timer_at(writer->dispatch, resume > now ? PR_MIN(resume, next) : next);
}

static void enqueue(struct pr_writer *writer, const struct job *filled)
{
    struct job *job = pr_copy_array(filled, 1, sizeof(*job));

    job->writer = writer;
    DL_APPEND(writer->waiting[job->rank], job);
    event_active(writer->dispatch, EV_TIMEOUT, 0);
}

static char *body_text(const struct pr_writer *writer, const struct pr_write *write)
{
    if (write->verb != PR_WRITE_STATUS)
        return write->body ? pr_json_dump(write->body) : NULL;
    json_t *body = json_copy(write->body);
    char *api_version = api_version_of(writer, write->kind);

    pr_json_set_text(body, "apiVersion", api_version);
    pr_json_set_text(body, "kind", pr_kind_info(write->kind)->name);
    char *text = pr_json_dump(body);
    free(api_version);
    json_decref(body);
    return text;
}

static struct pr_api_resource resource_of(const struct pr_writer *writer,
                                          const struct pr_write *write)
{
    const struct pr_kind_info *info = pr_kind_info(write->kind);

    if (write->resource)
        return *write->resource;
    return (struct pr_api_resource){ info->group,
                                     pr_informers_version(writer->informers, write->kind),
                                     info->plural };
}

void pr_writer_write(struct pr_writer *writer, const struct pr_write *write)
{
    static const char *const methods[] = {
        [PR_WRITE_STATUS] = "PUT",  [PR_WRITE_PATCH] = "PATCH", [PR_WRITE_DELETE] = "DELETE",
        [PR_WRITE_CREATE] = "POST", [PR_WRITE_GET] = "GET",     [PR_WRITE_BIND] = "POST",
    };
    const struct pr_api_resource resource = resource_of(writer, write);
    const char *subresource = write->verb == PR_WRITE_STATUS ? "/status"
                              : write->verb == PR_WRITE_BIND ? "/binding"
                                                             : "";
    bool creates = write->verb == PR_WRITE_CREATE, gets = write->verb == PR_WRITE_GET;
    enum rank rank = write->background ? BACKGROUND : VERDICT;
    char *object = pr_api_path(resource.group, resource.version, write->namespace_name,
                               resource.plural, creates ? NULL : write->name);
    struct pr_buffer path = { 0 };

    pr_buffer_printf(&path, "%s%s", object, subresource);
    if (write->involved_object) {
        pr_buffer_puts(&path, "?fieldSelector=involvedObject.name%3D");
        pr_api_add_escaped(&path, write->involved_object);
    }
    enqueue(writer, &(struct job){
                        .rank = gets || write->dry_run ? QUERY : rank,
                        .done = write->done,
                        .ticket = write->ticket,
                        .returns_object = gets || write->dry_run,
                        .dry_run = write->dry_run,
                        .method = methods[write->verb],
                        .resource = resource.plural,
                        .path = pr_buffer_take(&path),
                        .body = body_text(writer, write),
                        .not_after = write->not_after,
                    });
    free(object);
}

void pr_writer_record(struct pr_writer *writer, const struct pr_transition *transition)
{
    if (writer->event_bytes >= EVENT_QUEUE_BYTES) {
        pr_metric_add(&dropped_events, NULL, 1);
        return;
    }
    const struct job job = {
        .rank = EVENT,
        .method = "POST",
        .resource = "events",
        .event = pr_pending_event_create(transition, pr_clock_now().wall),
    };

    writer->event_bytes += job.event->size;
    enqueue(writer, &job);
}

void pr_writer_set_term(struct pr_writer *writer, pr_millis until, pr_millis successor)
{
    if (until < writer->until)
        event_active(writer->dispatch, EV_TIMEOUT, 0);
    writer->until = until;
    writer->successor = successor;
}

bool pr_writer_has_writes(const struct pr_writer *writer)
{
    return writer->waiting[VERDICT] || writer->waiting[BACKGROUND] || writer->in_flight[VERDICT] ||
           writer->in_flight[BACKGROUND];
}

bool pr_writer_has_events(const struct pr_writer *writer)
{
    return writer->event_bytes > 0;
}

struct pr_writer *pr_writer_create(struct pr_client *client, const struct pr_informers *informers,
                                   const char *instance, struct pr_engine *engine)
{
    struct pr_writer *writer = pr_alloc(sizeof(*writer));

    *writer = (struct pr_writer){
        .client = client,
        .informers = informers,
        .instance = pr_strdup(instance),
        .engine = engine,
        .dispatch = pr_timer_create(pr_client_base(client), on_dispatch, writer),
        .event_serial = pr_random_below(UINT64_MAX),
    };
    return writer;
}

static void drop_jobs(struct job *jobs, bool flying)
{
    struct job *job, *next;

    DL_FOREACH_SAFE (jobs, job, next) {
        if (flying)
            pr_exchange_cancel(job->exchange);
        free_job(job);
    }
}

void pr_writer_destroy(struct pr_writer *writer)
{
    if (!writer)
        return;
    drop_jobs(writer->flying, true);
    for (size_t rank = 0; rank < RANKS; rank++)
        drop_jobs(writer->waiting[rank], false);
    event_free(writer->dispatch);
    free(writer->instance);
    free(writer);
}
