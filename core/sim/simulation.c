#include "sim/simulation.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "model/template_node.h"
#include "sim/store.h"

/* Far more than any real work at one instant: past it, a plugin is asking to be called for ever. */
#define MAX_ROUNDS 2000000

/* The engine's lead starts at a steady time of 0, which must be in the past. */
#define STEADY_START PR_DAY

struct arrival {
    pr_millis time;
    size_t order;
    enum pr_kind kind;
    json_t *object;
};

struct reply {
    pr_write_done *done;
    uint64_t ticket;
    enum pr_write_result result;
    struct pr_store_event event;
    char *message;
};

struct pr_simulation {
    struct pr_simulation_settings settings;
    struct pr_instant now;
    pr_millis next_work; /* steady */
    struct pr_engine *engine;
    struct pr_provider *provider;
    struct pr_store *store; /* of requests and Reservations: the rest is in the engine alone */
    struct arrival *arrivals;
    size_t arrival_count, arrived;
    struct reply *replies;
    size_t reply_count;
};

static bool is_stored(enum pr_kind kind)
{
    return pr_kind_info(kind)->is_request;
}

static struct pr_instant read_clock(void *context)
{
    return ((const struct pr_simulation *)context)->now;
}

static int64_t read_micros(void *context)
{
    return read_clock(context).steady * 1000;
}

static void notify_stored(const struct pr_simulation *simulation, enum pr_kind kind, json_t *object)
{
    const struct pr_simulation_observer *observer = &simulation->settings.observer;

    if (observer->stored)
        observer->stored(observer->context, kind, object);
}

static void notify_transition(void *context, const struct pr_transition *transition)
{
    const struct pr_simulation *simulation = context;
    const struct pr_simulation_observer *observer = &simulation->settings.observer;

    if (observer->transition)
        observer->transition(observer->context, simulation->now.wall, transition);
}

/* The reply is queued, since the engine is not re-entrant. */
static void take_write(void *context, const struct pr_write *write)
{
    struct pr_simulation *simulation = context;
    struct reply reply = { .done = write->done, .ticket = write->ticket };
    struct pr_error err = { 0 };

    reply.result = pr_store_apply(simulation->store, write, &reply.event, &err);
    reply.message = pr_strdup(err.text);
    PR_APPEND(simulation->replies, simulation->reply_count) = reply;
}

struct pr_simulation *pr_simulation_create(const struct pr_simulation_settings *settings)
{
    struct pr_simulation *simulation = pr_alloc(sizeof *simulation);
    struct pr_engine_io io = {
        .context = simulation,
        .now = read_clock,
        .micros = read_micros,
        .write = take_write,
        .transition = notify_transition,
    };

    simulation->settings = *settings;
    simulation->now = (struct pr_instant){ .wall = settings->now, .steady = STEADY_START };
    simulation->store = pr_store_create();
    simulation->engine = pr_engine_create(&simulation->settings.engine, &io);
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        pr_engine_begin_list(simulation->engine, kind);
    return simulation;
}

static void free_replies(struct reply *replies, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        json_decref(replies[i].event.object);
        free(replies[i].message);
    }
    free(replies);
}

void pr_simulation_destroy(struct pr_simulation *simulation)
{
    if (!simulation)
        return;
    pr_provider_stop(simulation->provider);
    pr_engine_destroy(simulation->engine);
    pr_store_destroy(simulation->store);
    for (size_t i = 0; i < simulation->arrival_count; i++)
        json_decref(simulation->arrivals[i].object);
    free(simulation->arrivals);
    free_replies(simulation->replies, simulation->reply_count);
    free(simulation);
}

void pr_simulation_saw_version(struct pr_simulation *simulation, const char *version)
{
    uint64_t number = version ? strtoull(version, NULL, 10) : 0;

    pr_store_advance(simulation->store, PR_MIN(number, INT64_MAX / 2));
}

/* Pods keep their own versions, because stored records refer to those. */
int pr_simulation_copy(struct pr_simulation *simulation, enum pr_kind kind, const json_t *object,
                       struct pr_error *err)
{
    pr_simulation_saw_version(simulation, pr_json_text(object, "metadata.resourceVersion"));
    if (!is_stored(kind))
        return pr_engine_put(simulation->engine, kind, object, err);
    notify_stored(simulation, kind, pr_store_put(simulation->store, kind, object));
    return 0;
}

int pr_simulation_add(struct pr_simulation *simulation, enum pr_kind kind, json_t *object,
                      struct pr_error *err)
{
    const char *stamp = pr_json_text(object, "metadata.creationTimestamp");
    pr_millis now = simulation->now.wall;
    pr_millis created = simulation->settings.late_arrivals ? pr_time_parse_or(stamp, now) : now;

    if (!stamp && is_stored(kind))
        pr_json_set_text(json_object_get(object, "metadata"), "creationTimestamp",
                         pr_time_text(now).text);
    if (kind == PR_KIND_POD && !pr_json_text(object, "metadata.resourceVersion"))
        pr_admit_written_pod(pr_engine_cluster(simulation->engine), object);
    if (!pr_json_text(object, "metadata.resourceVersion"))
        pr_store_stamp(simulation->store, object);
    if (created <= now)
        return pr_simulation_copy(simulation, kind, object, err);
    struct arrival arrival = { created, simulation->arrival_count, kind, json_incref(object) };
    PR_APPEND(simulation->arrivals, simulation->arrival_count) = arrival;
    return 0;
}

/* As in a cluster, a bad object does not stop the others. */
static void put_in_engine(struct pr_simulation *simulation, enum pr_kind kind, const json_t *object)
{
    struct pr_error err;

    if (pr_engine_put(simulation->engine, kind, object, &err) != 0)
        pr_log(PR_WARNING, "%s %s: %s", pr_kind_info(kind)->name,
               pr_json_text_or(object, "metadata.name", ""), err.text);
}

void pr_simulation_put(struct pr_simulation *simulation, enum pr_kind kind, json_t *object)
{
    if (is_stored(kind)) {
        json_t *older = pr_store_remove(simulation->store, kind,
                                        pr_json_text_or(object, "metadata.namespace", ""),
                                        pr_json_text_or(object, "metadata.name", ""));

        if (older)
            pr_engine_remove(simulation->engine, kind, older);
        json_decref(older);
        object = pr_store_put(simulation->store, kind, object);
        notify_stored(simulation, kind, object);
    } else {
        pr_store_stamp(simulation->store, object);
    }
    put_in_engine(simulation, kind, object);
}

static bool deliver_replies(struct pr_simulation *simulation)
{
    struct reply *replies = simulation->replies;
    size_t count = simulation->reply_count;

    simulation->replies = NULL;
    simulation->reply_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct pr_store_event *event = &replies[i].event;

        pr_engine_written(
            simulation->engine, replies[i].done, replies[i].ticket,
            &(struct pr_write_reply){ .result = replies[i].result, .message = replies[i].message });
        if (event->removed) {
            pr_engine_remove(simulation->engine, event->kind, event->object);
        } else if (event->object) {
            notify_stored(simulation, event->kind, event->object);
            put_in_engine(simulation, event->kind, event->object);
        }
    }
    free_replies(replies, count);
    return count > 0;
}

static int settle(struct pr_simulation *simulation, struct pr_error *err)
{
    for (; simulation->arrived < simulation->arrival_count; simulation->arrived++) {
        struct arrival *arrival = &simulation->arrivals[simulation->arrived];

        if (arrival->time > simulation->now.wall)
            break;
        pr_simulation_put(simulation, arrival->kind, arrival->object);
    }
    for (long round = 0; round < MAX_ROUNDS; round++) {
        (void)pr_provider_run(simulation->provider);
        pr_millis engine_next = pr_engine_run(simulation->engine);
        bool wrote = deliver_replies(simulation);
        pr_millis provider_next = pr_provider_run(simulation->provider);

        simulation->next_work = PR_MIN(engine_next, provider_next);
        if (!wrote && simulation->next_work > simulation->now.steady)
            return 0;
    }
    return pr_fail(err,
                   "the plan does not come to rest at %s; does a plugin always ask to be "
                   "called again at once?",
                   pr_time_text(simulation->now.wall).text);
}

static void apply_node(struct pr_simulation *simulation, const json_t *node, bool gone)
{
    json_t *objects = pr_template_node_objects(node), *object;
    size_t i;

    pr_json_append(objects, json_incref((json_t *)node));
    json_array_foreach (objects, i, object) {
        enum pr_kind kind =
            pr_kind_named(pr_json_text(object, "apiVersion"), pr_json_text(object, "kind"));

        if (gone)
            pr_engine_remove(simulation->engine, kind, object);
        else
            put_in_engine(simulation, kind, object);
    }
    json_decref(objects);
}

void pr_simulation_put_node(struct pr_simulation *simulation, const json_t *node)
{
    apply_node(simulation, node, false);
}

static void put_node(void *context, const json_t *node)
{
    apply_node(context, node, false);
}

static void remove_node(void *context, const json_t *node)
{
    apply_node(context, node, true);
}

static int start_provider(struct pr_simulation *simulation, struct pr_error *err)
{
    struct pr_provider_host host = {
        .supply = pr_engine_supply(simulation->engine),
        .context = simulation,
        .now = read_clock,
        .put_node = put_node,
        .remove_node = remove_node,
    };

    if (!simulation->settings.groups)
        return 0;
    return pr_provider_start(simulation->settings.groups, &host, &simulation->provider, err);
}

static void end_lists(struct pr_simulation *simulation)
{
    char *version = pr_format("%" PRIu64, pr_store_version(simulation->store));

    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++) {
        json_t *objects = pr_store_list(simulation->store, kind);

        for (size_t i = 0; i < json_array_size(objects); i++)
            put_in_engine(simulation, kind, json_array_get(objects, i));
        json_decref(objects);
        pr_engine_end_list(simulation->engine, kind, version);
    }
    free(version);
}

static int by_time(const void *a, const void *b)
{
    const struct arrival *x = a, *y = b;

    if (x->time != y->time)
        return x->time < y->time ? -1 : 1;
    return (x->order > y->order) - (x->order < y->order);
}

int pr_simulation_start(struct pr_simulation *simulation, bool decide, struct pr_error *err)
{
    if (simulation->arrivals)
        qsort(simulation->arrivals, simulation->arrival_count, sizeof(struct arrival), by_time);
    if (start_provider(simulation, err) != 0)
        return -1;
    end_lists(simulation);
    return decide ? pr_simulation_decide(simulation, err) : settle(simulation, err);
}

int pr_simulation_decide(struct pr_simulation *simulation, struct pr_error *err)
{
    pr_engine_set_sole_leader(simulation->engine, true);
    pr_engine_lead_until(simulation->engine, PR_NEVER);
    return settle(simulation, err);
}

pr_millis pr_simulation_next(const struct pr_simulation *simulation)
{
    pr_millis next;

    if (simulation->next_work == PR_NEVER ||
        __builtin_add_overflow(simulation->now.wall, simulation->next_work - simulation->now.steady,
                               &next))
        next = PR_NEVER;
    if (simulation->arrived < simulation->arrival_count)
        next = PR_MIN(next, simulation->arrivals[simulation->arrived].time);
    return next;
}

int pr_simulation_run_to(struct pr_simulation *simulation, pr_millis time, struct pr_error *err)
{
    while (simulation->now.wall < time) {
        pr_millis next = pr_simulation_next(simulation);
        pr_millis step = PR_MIN(next, time) - simulation->now.wall;

        simulation->now.wall += step;
        simulation->now.steady += step;
        if (settle(simulation, err) != 0)
            return -1;
    }
    return 0;
}

pr_millis pr_simulation_now(const struct pr_simulation *simulation)
{
    return simulation->now.wall;
}

struct pr_engine *pr_simulation_engine(const struct pr_simulation *simulation)
{
    return simulation->engine;
}

const struct pr_provider *pr_simulation_provider(const struct pr_simulation *simulation)
{
    return simulation->provider;
}
