#include "rig.h"

#include "base/log.h"
#include "base/metrics.h"
#include "holds/scale_down.h"

enum {
    MAX_ROUNDS = 10000 /* at one instant */
};

struct rig rig;

struct queued {
    struct pr_write write;
    char *namespace_name, *name;
};

static struct queued *queue;
static size_t queued;
static pr_millis next_work;

static struct pr_instant tell_time(void *context PR_UNUSED)
{
    return rig.now;
}

static int64_t tell_micros(void *context PR_UNUSED)
{
    return rig.now.steady * 1000;
}

static void take_write(void *context PR_UNUSED, const struct pr_write *write)
{
    struct queued entry = { *write, pr_strdup(write->namespace_name),
                            pr_strdup(write->name ? write->name : "") };

    entry.write.namespace_name = entry.namespace_name;
    entry.write.name = entry.name;
    json_incref(write->body);
    PR_APPEND(queue, queued) = entry;
    rig.writes[write->kind] += !write->resource;
}

static void take_transition(void *context PR_UNUSED, const struct pr_transition *transition)
{
    pr_buffer_printf(&rig.transitions, "%s %s %s\n", transition->name, transition->condition,
                     transition->reason);
}

static void take_log(void *context PR_UNUSED, enum pr_log_level level PR_UNUSED,
                     const char *message)
{
    pr_buffer_printf(&rig.log, "%s\n", message);
}

static void show(enum pr_kind kind, const json_t *object)
{
    struct pr_error err;

    if (pr_engine_put(rig.engine, kind, object, &err) != 0)
        pr_log(PR_WARNING, "%s", err.text);
}

static void answer_query(const struct pr_write *write)
{
    struct pr_write_reply reply = { PR_WRITE_DONE, 200, "", write->body };
    const char *refusal = write->dry_run ? rig.admit(write->body) : NULL;

    if (!write->dry_run)
        reply.object = pr_store_get(rig.store, write->kind, write->namespace_name, write->name);
    if (!reply.object)
        refusal = "HTTP 404: not found";
    if (refusal)
        reply = (struct pr_write_reply){ PR_WRITE_REJECTED,
                                         (int)strtol(refusal + strlen("HTTP "), NULL, 10), refusal,
                                         NULL };
    pr_engine_written(rig.engine, write->done, write->ticket, &reply);
}

enum pr_write_result rig_apply(const struct pr_write *write, struct pr_store_event *event,
                               struct pr_error *err)
{
    const json_t *stored = pr_store_get(rig.store, write->kind, write->namespace_name, write->name);

    *event = (struct pr_store_event){ .kind = write->kind };
    if ((write->verb == PR_WRITE_CREATE && stored) ||
        (write->verb == PR_WRITE_BIND && pr_json_at(stored, "spec.nodeName"))) {
        pr_fail(err, "%s has been modified", write->name);
        return PR_WRITE_STALE;
    }
    if (write->verb == PR_WRITE_CREATE) {
        event->object = json_incref(pr_store_put(rig.store, write->kind, write->body));
        event->changed = true;
        return PR_WRITE_DONE;
    }
    if (write->verb != PR_WRITE_BIND)
        return pr_store_apply(rig.store, write, event, err);
    struct pr_write patch = *write;
    json_t *body = json_pack("{s:O, s:{s:O}}", "metadata", json_object_get(write->body, "metadata"),
                             "spec", "nodeName", pr_json_at(write->body, "target.name"));

    patch.verb = PR_WRITE_PATCH;
    patch.body = body;
    enum pr_write_result result = pr_store_apply(rig.store, &patch, event, err);

    json_decref(body);
    return result;
}

static void answer(const struct pr_write *write)
{
    enum pr_write_result result = rig.intercept ? rig.intercept(write) : PR_WRITE_DONE;
    struct pr_store_event event = { 0 };
    struct pr_error err = { "intercepted" };

    if (result == PR_WRITE_DONE)
        result =
            rig.now.steady > write->not_after ? PR_WRITE_UNSENT : rig_apply(write, &event, &err);
    pr_engine_written(rig.engine, write->done, write->ticket,
                      &(struct pr_write_reply){ .result = result, .message = err.text });
    if (event.removed)
        pr_engine_remove(rig.engine, event.kind, event.object);
    else if (event.changed)
        show(event.kind, event.object);
    json_decref(event.object);
}

static void answer_unwatched(const struct pr_write *write)
{
    struct pr_write_reply reply = rig.serve(write);

    pr_engine_written(rig.engine, write->done, write->ticket, &reply);
}

static void empty_queue(bool answered)
{
    for (size_t i = 0; i < queued; i++) {
        if (answered && queue[i].write.resource)
            answer_unwatched(&queue[i].write);
        else if (answered && (queue[i].write.dry_run || queue[i].write.verb == PR_WRITE_GET))
            answer_query(&queue[i].write);
        else if (answered)
            answer(&queue[i].write);
        json_decref(queue[i].write.body);
        free(queue[i].namespace_name);
        free(queue[i].name);
    }
    free(queue);
    queue = NULL;
    queued = 0;
}

void rig_relist(enum pr_kind kind)
{
    json_t *objects = pr_store_list(rig.store, kind);
    char *version = pr_format("%ju", (uintmax_t)pr_store_version(rig.store));

    pr_engine_begin_list(rig.engine, kind);
    for (size_t i = 0; i < json_array_size(objects); i++)
        show(kind, json_array_get(objects, i));
    pr_engine_end_list(rig.engine, kind, version);
    free(version);
    json_decref(objects);
}

void rig_restart(pr_millis down_time)
{
    const struct pr_engine_io io = {
        .now = tell_time,
        .micros = tell_micros,
        .write = take_write,
        .transition = take_transition,
        .has_admission = rig.admit != NULL,
        .relist = rig.relist,
        .watches_lag = rig.relist != NULL,
    };

    empty_queue(false);
    pr_engine_destroy(rig.engine);
    rig.now.wall += down_time;
    rig.now.steady += down_time;
    rig.engine = pr_engine_create(&rig.settings, &io);
    pr_scale_down_protect(rig.engine);
    if (rig.started)
        rig.started();
    /* Pods come last, since one may be matched with a Reservation as it arrives. */
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (kind != PR_KIND_POD)
            rig_relist(kind);
    rig_relist(PR_KIND_POD);
    pr_engine_set_sole_leader(rig.engine, !rig.shared);
    pr_engine_lead_until(rig.engine, PR_NEVER);
}

void rig_start(const struct pr_class_settings *classes, size_t count)
{
    struct pr_class_settings standard = a_class("check-capacity.", "check-capacity");

    rig = (struct rig){
        .settings = { .classes = count ? load_classes(classes, count) : load_classes(&standard, 1),
                      .serve_reservations = true,
                      .reservation_class = CHECK_CAPACITY,
                      .reservation_keep_time = PR_DAY },
        .now = { .wall = RIG_EPOCH, .steady = PR_HOUR },
        .store = pr_store_create(),
    };
    pr_log_to(take_log, NULL, PR_WARNING);
    rig_restart(0);
}

void rig_stop(void)
{
    empty_queue(false);
    pr_engine_destroy(rig.engine);
    pr_classes_destroy(rig.settings.classes);
    pr_store_destroy(rig.store);
    pr_buffer_free(&rig.log);
    pr_buffer_free(&rig.transitions);
    pr_metrics_free();
    rig = (struct rig){ 0 };
    ck_assert_uint_eq(pr_intern_count(), 0);
}

void rig_reconfigure(const struct pr_class_settings *classes, size_t count)
{
    struct pr_classes *former = count ? rig.settings.classes : NULL;

    if (count)
        rig.settings.classes = load_classes(classes, count);
    pr_engine_reconfigure(rig.engine, &rig.settings);
    pr_classes_destroy(former);
}

static const char *namespace_of(enum pr_kind kind)
{
    return pr_kind_info(kind)->namespaced ? "default" : "";
}

void rig_put(enum pr_kind kind, json_t *object)
{
    if (!pr_json_text(object, "metadata.creationTimestamp"))
        with(object, "'metadata':{'creationTimestamp':'%s'}", pr_time_text(rig.now.wall).text);
    show(kind, pr_store_put(rig.store, kind, object));
    json_decref(object);
}

void rig_furnish(bool shared)
{
    rig_put(PR_KIND_NODE, a_node("n1", 4));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("small", 1));
    rig_put(PR_KIND_POD_TEMPLATE, a_template("large", 2));
    rig.shared = shared;
    rig_restart(0);
}

void rig_ask(const char *name, int count, const char *parameters)
{
    rig_put(PR_KIND_REQUEST,
            with(a_request(name, "small", count), "'spec':{'parameters':{%s}}", parameters));
}

void rig_patch(enum pr_kind kind, const char *name, const char *patch, ...)
{
    json_t *stored = pr_store_get(rig.store, kind, namespace_of(kind), name);
    va_list args;

    ck_assert_msg(stored, "there is no %s to patch", name);
    va_start(args, patch);
    char *fields = pr_vformat(patch, args);
    va_end(args);
    rig_put(kind, with(json_copy(stored), "%s", fields));
    free(fields);
}

void rig_remove(enum pr_kind kind, const char *name)
{
    json_t *last = pr_store_remove(rig.store, kind, namespace_of(kind), name);

    ck_assert_msg(last, "there is no %s to remove", name);
    pr_engine_remove(rig.engine, kind, last);
    json_decref(last);
}

void rig_settle(void)
{
    for (int round = 0; round < MAX_ROUNDS; round++) {
        pr_millis hook_due = rig.run ? rig.run() : PR_NEVER;
        pr_millis due = pr_engine_run(rig.engine);
        pr_millis hook_due_after = rig.run ? rig.run() : PR_NEVER;

        next_work = PR_MIN(due, PR_MIN(hook_due, hook_due_after));
        if (queued && !rig.writes_wait)
            empty_queue(true);
        else if (next_work > rig.now.steady)
            return;
    }
    ck_abort_msg("the engine does not come to rest");
}

void rig_advance(pr_millis time)
{
    pr_millis end = rig.now.steady + time;

    for (rig_settle(); rig.now.steady < end; rig_settle()) {
        pr_millis step = PR_MIN(next_work, end) - rig.now.steady;

        rig.now.wall += step;
        rig.now.steady += step;
    }
}

json_t *rig_get(enum pr_kind kind, const char *name)
{
    rig_settle();
    return pr_store_get(rig.store, kind, namespace_of(kind), name);
}

json_t *rig_request(const char *name)
{
    json_t *request = rig_get(PR_KIND_REQUEST, name);

    return request ? request : pr_store_get(rig.store, PR_KIND_RESERVATION, "", name);
}

int64_t rig_held(const char *node)
{
    const struct pr_cluster *cluster = pr_engine_cluster(rig.engine);
    int64_t held = 0;

    rig_settle();
    PR_BITMAP_EACH (id, pr_ledger_booked_nodes(pr_engine_ledger(rig.engine)))
        if (!node || strcmp(node, pr_node_name(cluster, id)) == 0)
            held += pr_node_room(cluster, id, "cpu").held;
    return held / 1000;
}
