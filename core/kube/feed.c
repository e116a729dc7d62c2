#include "kube/feed.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "kube/clock.h"
#include "kube/watch.h"
#include "model/wire.h"

#define OLD_REQUEST_VERSION "v1beta1"
/* A server that is starting says 403 and 404 for a moment, about objects that are still there. */
#define VANISH_TIME (15 * PR_SECOND)

enum {
    ONCE_RETRIES = 5
};

struct source {
    struct pr_feed *feed;
    enum pr_kind kind;
    struct pr_watch *watch;
    const char *version;
    bool current;
    bool served;       /* its last list was a real one */
    bool absent;       /* it has been listed as empty */
    bool other_failed; /* its other version is not served either */
    unsigned failures;
    pr_millis denied_since; /* or 0 */
    int logged_status;
    char *trouble; /* or NULL */
};

struct pr_feed {
    struct pr_feed_sink sink;
    struct source sources[PR_KIND_COUNT];
    bool once;
    bool reservations_wanted;
    const char *fatal; /* for `once`: a source's trouble */
};

static char *path_of(const struct source *source)
{
    const struct pr_kind_info *info = pr_kind_info(source->kind);

    return pr_api_path(info->group, source->version, NULL, info->plural, NULL);
}

static void list_next(struct source *source)
{
    char *path = path_of(source);

    pr_watch_set_path(source->watch, path);
    free(path);
}

static void on_begin_list(void *context)
{
    struct source *source = context;
    const struct pr_feed_sink *sink = &source->feed->sink;

    source->current = source->absent = false;
    if (sink->begin_list)
        sink->begin_list(sink->context, source->kind);
}

static void set_stale(struct source *source, bool stale)
{
    const struct pr_feed_sink *sink = &source->feed->sink;

    source->current = !stale;
    if (sink->set_stale)
        sink->set_stale(sink->context, source->kind, stale);
}

static void end_list(struct source *source, const char *version)
{
    const struct pr_feed_sink *sink = &source->feed->sink;

    if (sink->end_list)
        sink->end_list(sink->context, source->kind, version);
    set_stale(source, false);
}

/* Kinds that were denied while this one was may have been so only because the server was starting.
 */
static void doubt_absences(struct pr_feed *feed)
{
    for (struct source *source = feed->sources; source < feed->sources + PR_KIND_COUNT; source++) {
        if (!source->absent)
            continue;
        source->absent = false;
        set_stale(source, true);
        pr_watch_relist(source->watch);
    }
}

static void recover(struct source *source)
{
    if (source->logged_status)
        pr_log(PR_INFO, "%s can be read now", pr_kind_info(source->kind)->plural);
    free(source->trouble);
    source->trouble = NULL;
    source->denied_since = source->logged_status = 0;
    source->other_failed = false;
}

static void on_end_list(void *context, const char *version)
{
    struct source *source = context;

    if (source->denied_since && !source->served)
        doubt_absences(source->feed);
    source->served = true;
    recover(source);
    end_list(source, version);
}

static void on_stale(void *context, bool stale)
{
    struct source *source = context;

    if (!stale)
        recover(source);
    if (!source->absent)
        set_stale(source, stale);
}

static void on_put(void *context, json_t *object)
{
    struct source *source = context;
    const struct pr_feed_sink *sink = &source->feed->sink;
    struct pr_error why;

    if (sink->put(sink->context, source->kind, object, &why) != 0)
        pr_watch_reject(source->watch, object, why.text);
}

static void on_remove(void *context, json_t *object)
{
    struct source *source = context;
    const struct pr_feed_sink *sink = &source->feed->sink;

    if (sink->remove)
        sink->remove(sink->context, source->kind, object);
}

/* Returns whether the other version is worth a try before anything is said. */
static bool switch_version(struct source *source)
{
    const char *preferred = pr_kind_info(source->kind)->version;
    bool first = !source->other_failed;

    source->version = strcmp(source->version, preferred) ? preferred : OLD_REQUEST_VERSION;
    source->other_failed = true;
    list_next(source);
    if (first)
        pr_watch_relist(source->watch);
    return first;
}

static char *trouble_text(const struct source *source, const struct pr_api_reply *reply)
{
    const struct pr_kind_info *info = pr_kind_info(source->kind);
    const char *dot = *info->group ? "." : "";

    if (reply->status == PR_HTTP_FORBIDDEN)
        return pr_format("no permission to list and watch %s%s%s: " PR_RBAC_REMEDY " (%s)",
                         info->plural, dot, info->group, reply->message);
    if (reply->status == PR_HTTP_NOT_FOUND && source->kind >= PR_KIND_REQUEST)
        return pr_format(
            "the CRD %s.%s is not installed: kubectl apply %s", info->plural, info->group,
            source->kind == PR_KIND_REQUEST ? "-k conf/deploy/crds"
                                            : "-f conf/deploy/components/reservations/crd.yaml");
    if (pr_api_is_cut_off(reply))
        return pr_strdup(reply->message);
    return pr_format("cannot read %s%s%s: %s", info->plural, dot, info->group, reply->message);
}

static bool may_be_absent(const struct source *source, int status)
{
    if (source->kind == PR_KIND_RESERVATION)
        return true;
    if (status != PR_HTTP_NOT_FOUND)
        return false;
    if (source->kind == PR_KIND_REQUEST)
        return source->feed->once;
    return *pr_kind_info(source->kind)->group != '\0';
}

static void list_as_empty(struct source *source)
{
    list_next(source);
    if (source->absent)
        return;
    on_begin_list(source);
    source->absent = true;
    source->served = false;
    end_list(source, NULL);
}

static void on_denied(struct source *source, int status)
{
    struct pr_feed *feed = source->feed;
    bool optional = may_be_absent(source, status);
    bool wanted = source->kind == PR_KIND_RESERVATION && feed->reservations_wanted;
    pr_millis now = pr_clock_steady();

    if (!source->denied_since)
        source->denied_since = now;
    if (optional && (!source->served || now - source->denied_since >= VANISH_TIME))
        list_as_empty(source);
    if (feed->once && !optional) {
        feed->fatal = source->trouble;
    } else if (source->logged_status != status &&
               (!optional || wanted || status == PR_HTTP_FORBIDDEN)) {
        pr_log(optional && !wanted ? PR_WARNING : PR_ERROR, "%s%s",
               optional ? "Reservations are not counted: " : "", source->trouble);
        source->logged_status = status;
    }
}

static bool on_failed(void *context, const struct pr_api_reply *reply)
{
    struct source *source = context;
    struct pr_feed *feed = source->feed;

    if (feed->fatal)
        return true;
    if (reply->status == PR_HTTP_NOT_FOUND && source->kind == PR_KIND_REQUEST &&
        switch_version(source))
        return true;
    free(source->trouble);
    source->trouble = trouble_text(source, reply);
    if (reply->status == PR_HTTP_NOT_FOUND || reply->status == PR_HTTP_FORBIDDEN) {
        on_denied(source, reply->status);
        return true;
    }
    if (feed->once && (pr_api_is_cut_off(reply) || ++source->failures > ONCE_RETRIES))
        feed->fatal = source->trouble;
    return feed->once;
}

static struct pr_feed *start(struct pr_client *client, const struct pr_feed_sink *sink, bool once)
{
    struct pr_feed *feed = pr_alloc(sizeof(*feed));

    feed->sink = *sink;
    feed->once = once;
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++) {
        struct source *source = &feed->sources[kind];

        *source = (struct source){ feed, kind, .version = pr_kind_info(kind)->version };
        char *path = path_of(source);
        const struct pr_watch_spec spec = {
            .name = pr_kind_info(kind)->plural,
            .path = path,
            .once = once,
            .busy = kind == PR_KIND_POD || kind == PR_KIND_REQUEST,
            .protobuf = pr_wire_knows(kind),
            .kind = kind,
            .calls = { on_begin_list, on_end_list, on_put, on_remove, on_stale, on_failed },
            .context = source,
        };
        source->watch = pr_watch_start(client, &spec);
        free(path);
    }
    return feed;
}

struct pr_feed *pr_feed_start(struct pr_client *client, const struct pr_feed_sink *sink)
{
    return start(client, sink, false);
}

void pr_feed_stop(struct pr_feed *feed)
{
    for (size_t i = 0; feed && i < PR_KIND_COUNT; i++) {
        pr_watch_stop(feed->sources[i].watch);
        free(feed->sources[i].trouble);
    }
    free(feed);
}

int pr_feed_once(struct pr_client *client, const struct pr_feed_sink *sink, struct pr_error *err)
{
    struct pr_feed *feed = start(client, sink, true);
    int rc = 0;

    pr_client_set_quiet(client, true);
    while (rc == 0 && pr_feed_trouble(feed)) {
        if (event_base_loop(pr_client_base(client), EVLOOP_ONCE) != 0)
            rc = pr_fail(err, "the event loop failed");
        else if (feed->fatal)
            rc = pr_fail(err, "%s", feed->fatal);
    }
    pr_client_set_quiet(client, false);
    pr_feed_stop(feed);
    return rc;
}

void pr_feed_relist(struct pr_feed *feed, enum pr_kind kind)
{
    /* So that a kind which is not served is listed again too, as empty. */
    feed->sources[kind].absent = false;
    pr_watch_relist(feed->sources[kind].watch);
}

void pr_feed_want_reservations(struct pr_feed *feed, bool wanted)
{
    feed->reservations_wanted = wanted;
}

const char *pr_feed_version(const struct pr_feed *feed, enum pr_kind kind)
{
    return feed->sources[kind].version;
}

const char *pr_feed_trouble(const struct pr_feed *feed)
{
    const char *trouble = NULL;

    for (size_t i = 0; i < PR_KIND_COUNT; i++) {
        const struct source *source = &feed->sources[i];

        if (!source->current && source->trouble)
            return source->trouble;
        if (!source->current)
            trouble = "the cluster is being listed";
    }
    return trouble;
}
