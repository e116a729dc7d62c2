#include "kube/informers.h"

#include <stdlib.h>

#include "base/log.h"
#include "kube/reflector.h"
#include "model/wire.h"
#include "os/clock.h"

/* A server that is starting says 403 and 404 for a moment, about objects that are still there. */
#define VANISH_TIME (15 * PR_SECOND)
/* How long everybody waits for a failing kind that only some requests need. */
#define FAILURE_TIME (5 * PR_SECOND)

enum {
    ONCE_RETRIES = 5
};

struct informer {
    struct pr_informers *informers;
    enum pr_kind kind;
    const struct pr_kind_info *info;
    enum pr_kind_state state;
    struct pr_reflector *reflector;
    const char *version;
    bool current;
    bool served;            /* its last list was a real one */
    bool absent;            /* it has been listed as empty */
    size_t versions_failed; /* in a row */
    unsigned failures;
    pr_millis denied_since, failing_since; /* or 0 */
    int logged_status;
    char *trouble; /* or NULL */
};

struct pr_informers {
    struct pr_engine *engine;
    const struct pr_informers_reader *once; /* NULL while it watches */
    struct informer sources[PR_KIND_COUNT];
    pr_kind_mask wanted;
    const char *fatal; /* for `once`: a source's trouble */
};

static char *path_of(const struct informer *source)
{
    return pr_api_path(source->info->group, source->version, NULL, source->info->plural, NULL);
}

static void list_next(struct informer *source)
{
    char *path = path_of(source);

    pr_reflector_set_path(source->reflector, path);
    free(path);
}

static void on_begin_list(void *context)
{
    struct informer *source = context;

    source->current = source->absent = false;
    if (!source->informers->once)
        pr_engine_begin_list(source->informers->engine, source->kind);
}

static void set_stale(struct informer *source, bool stale)
{
    source->current = !stale;
    if (!source->informers->once)
        pr_engine_set_stale(source->informers->engine, source->kind, stale);
}

static bool is_dispensable(const struct informer *source)
{
    return source->info->needed_by != PR_NEEDED_BY_ALL;
}

static void set_state(struct informer *source, enum pr_kind_state state)
{
    if (source->state == state || !is_dispensable(source))
        return;
    source->state = state;
    pr_engine_set_kind_state(source->informers->engine, source->kind, state);
}

static void end_list(struct informer *source, const char *version)
{
    const struct pr_informers_reader *once = source->informers->once;

    if (once)
        once->end_list(once->context, version);
    else
        pr_engine_end_list(source->informers->engine, source->kind, version);
    set_stale(source, false);
    set_state(source, PR_KIND_READABLE);
}

/* Kinds that were denied while this one was may have been so only because the server was starting.
 */
static void doubt_absences(struct pr_informers *informers)
{
    for (struct informer *source = informers->sources; source < informers->sources + PR_KIND_COUNT;
         source++) {
        if (!source->absent)
            continue;
        source->absent = false;
        set_stale(source, true);
        pr_reflector_relist(source->reflector);
    }
}

static void recover(struct informer *source)
{
    if (source->logged_status)
        pr_log(PR_INFO, "%s can be read now", source->info->plural);
    free(source->trouble);
    source->trouble = NULL;
    source->denied_since = source->failing_since = source->logged_status = 0;
    source->versions_failed = 0;
}

static void on_end_list(void *context, const char *version)
{
    struct informer *source = context;

    if (source->denied_since && !source->served)
        doubt_absences(source->informers);
    source->served = true;
    recover(source);
    end_list(source, version);
}

static void on_stale(void *context, bool stale)
{
    struct informer *source = context;

    if (!source->absent)
        set_stale(source, stale);
    if (!stale) {
        recover(source);
        set_state(source, PR_KIND_READABLE);
    }
}

static void on_put(void *context, json_t *object)
{
    struct informer *source = context;
    const struct pr_informers_reader *once = source->informers->once;
    struct pr_error why;
    int rc = once ? once->put(once->context, source->kind, object, &why)
                  : pr_engine_put(source->informers->engine, source->kind, object, &why);

    if (rc != 0)
        pr_reflector_reject(source->reflector, object, why.text);
}

static void on_remove(void *context, json_t *object)
{
    struct informer *source = context;

    pr_engine_remove(source->informers->engine, source->kind, object);
}

/* Returns whether the next version is worth a try before anything is said. */
static bool switch_version(struct informer *source)
{
    const char *const *old = source->info->old_versions;
    bool untried = ++source->versions_failed <= (old[1] ? 2 : 1);

    if (source->version == source->info->version)
        source->version = old[0];
    else
        source->version = source->version == old[0] && old[1] ? old[1] : source->info->version;
    list_next(source);
    if (untried)
        pr_reflector_relist(source->reflector);
    return untried;
}

static char *trouble_text(const struct informer *source, const struct pr_api_reply *reply)
{
    const struct pr_kind_info *info = source->info;
    const char *dot = *info->group ? "." : "";

    if (reply->status == PR_HTTP_FORBIDDEN)
        return pr_format("no permission to list and watch %s%s%s: " PR_RBAC_REMEDY " (%s)",
                         info->plural, dot, info->group, reply->message);
    if (reply->status == PR_HTTP_NOT_FOUND && info->crd)
        return pr_format("the CRD %s.%s is not installed: kubectl apply %s", info->plural,
                         info->group, info->crd);
    if (pr_api_is_cut_off(reply))
        return pr_strdup(reply->message);
    return pr_format("cannot read %s%s%s: %s", info->plural, dot, info->group, reply->message);
}

static bool may_be_absent(const struct informer *source, int status)
{
    if (status == PR_HTTP_FORBIDDEN)
        return source->info->empty_if_forbidden;
    /* A command that only reads has no need of our CRD. */
    return !source->info->must_be_served || (source->informers->once && source->info->crd);
}

static void list_as_empty(struct informer *source)
{
    list_next(source);
    if (!source->absent) {
        on_begin_list(source);
        source->absent = true;
        source->served = false;
        end_list(source, NULL);
    }
    set_state(source, PR_KIND_READABLE);
}

static void on_denied(struct informer *source, int status)
{
    struct pr_informers *informers = source->informers;
    bool optional = may_be_absent(source, status);
    bool wanted = informers->wanted & PR_KIND_BIT(source->kind);
    pr_millis now = pr_clock_steady();

    if (!source->denied_since)
        source->denied_since = now;
    if (optional && (!source->served || now - source->denied_since >= VANISH_TIME))
        list_as_empty(source);
    else if (!optional)
        set_state(source, status == PR_HTTP_FORBIDDEN ? PR_KIND_FORBIDDEN : PR_KIND_FAILING);
    if (informers->once && !optional && !is_dispensable(source)) {
        informers->fatal = source->trouble;
    } else if (source->logged_status != status &&
               (!optional || wanted || status == PR_HTTP_FORBIDDEN)) {
        if (optional)
            pr_log(wanted ? PR_ERROR : PR_WARNING, "%ss are not counted: %s", source->info->name,
                   source->trouble);
        else if (is_dispensable(source))
            pr_log(informers->once && source->info->needed_by == PR_NEEDED_BY_NONE ? PR_DEBUG
                                                                                   : PR_WARNING,
                   "going on without %s: %s", source->info->plural, source->trouble);
        else
            pr_log(PR_ERROR, "%s", source->trouble);
        source->logged_status = status;
    }
}

static bool on_failed(void *context, const struct pr_api_reply *reply)
{
    struct informer *source = context;
    struct pr_informers *informers = source->informers;

    if (informers->fatal)
        return true;
    if (reply->status == PR_HTTP_NOT_FOUND && source->info->old_versions[0] &&
        switch_version(source))
        return true;
    free(source->trouble);
    source->trouble = trouble_text(source, reply);
    if (reply->status == PR_HTTP_NOT_FOUND || reply->status == PR_HTTP_FORBIDDEN) {
        on_denied(source, reply->status);
        return true;
    }
    if (!source->failing_since)
        source->failing_since = pr_clock_steady();
    if (!pr_api_is_cut_off(reply) && pr_clock_steady() - source->failing_since >= FAILURE_TIME)
        set_state(source, PR_KIND_FAILING);
    if (informers->once && (pr_api_is_cut_off(reply) || ++source->failures > ONCE_RETRIES))
        informers->fatal = source->trouble;
    return informers->once != NULL;
}

static struct pr_informers *start(struct pr_client *client, struct pr_engine *engine,
                                  const struct pr_informers_reader *once)
{
    struct pr_informers *informers = pr_alloc(sizeof(*informers));

    informers->engine = engine;
    informers->once = once;
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++) {
        struct informer *source = &informers->sources[kind];

        *source = (struct informer){ informers, kind, pr_kind_info(kind),
                                     .version = pr_kind_info(kind)->version };
        char *path = path_of(source);
        const struct pr_reflector_spec spec = {
            .name = source->info->plural,
            .path = path,
            .once = once != NULL,
            .busy = source->info->busy,
            .protobuf = pr_wire_knows(kind),
            .kind = kind,
            .calls = { on_begin_list, on_end_list, on_put, on_remove, on_stale, on_failed },
            .context = source,
        };
        source->reflector = pr_reflector_start(client, &spec);
        free(path);
    }
    return informers;
}

struct pr_informers *pr_informers_start(struct pr_client *client, struct pr_engine *engine)
{
    return start(client, engine, NULL);
}

void pr_informers_stop(struct pr_informers *informers)
{
    for (size_t i = 0; informers && i < PR_KIND_COUNT; i++) {
        pr_reflector_stop(informers->sources[i].reflector);
        free(informers->sources[i].trouble);
    }
    free(informers);
}

int pr_informers_once(struct pr_client *client, struct pr_engine *engine,
                      const struct pr_informers_reader *reader, struct pr_error *err)
{
    struct pr_informers *informers = start(client, engine, reader);
    int rc = 0;

    while (rc == 0 && pr_informers_trouble(informers)) {
        if (event_base_loop(pr_client_base(client), EVLOOP_ONCE) != 0)
            rc = pr_fail(err, "the event loop failed");
        else if (informers->fatal)
            rc = pr_fail(err, "%s", informers->fatal);
    }
    pr_informers_stop(informers);
    return rc;
}

void pr_informers_relist(struct pr_informers *informers, enum pr_kind kind)
{
    /* So that a kind which is not served is listed again too, as empty. */
    informers->sources[kind].absent = false;
    pr_reflector_relist(informers->sources[kind].reflector);
}

void pr_informers_want(struct pr_informers *informers, pr_kind_mask kinds)
{
    informers->wanted = kinds;
}

const char *pr_informers_version(const struct pr_informers *informers, enum pr_kind kind)
{
    return informers->sources[kind].version;
}

const char *pr_informers_trouble(const struct pr_informers *informers)
{
    const char *trouble = NULL;

    for (size_t i = 0; i < PR_KIND_COUNT; i++) {
        const struct informer *source = &informers->sources[i];

        if (source->current || source->state != PR_KIND_READABLE)
            continue;
        if (source->trouble)
            return source->trouble;
        trouble = "the cluster is being listed";
    }
    return trouble;
}
