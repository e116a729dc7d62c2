/* The fleet's API server, and the way to it and back. */
#include "base/hash.h"
#include "fleet_private.h"

/* What core/kube/writer.c asks of the server: apply a write within this time, or never. */
static const pr_millis SERVER_TIMEOUT = 10 * PR_SECOND;

enum news {
    PUT,
    REMOVE,
    BEGIN_LIST,
    ITEM,
    END_LIST
};

struct message {
    struct message *prev, *next;
    pr_millis at;
    enum news news;
    json_t *object;
    uint64_t version;
};

/* A write. Each time is PR_NEVER while that step is not to come. */
struct flight {
    struct flight *prev, *next;
    struct instance *from;
    unsigned serial;
    struct author author;
    struct pr_write write;
    char *namespace_name, *name;
    pr_millis leaves, lands, answered;
    enum pr_write_result result;
    bool unsure;
};

static struct flight *flights;
static struct pr_store *leases; /* kept as if they were Nodes */

static pr_millis delay(void)
{
    const struct weather *weather = &fleet.weather;

    return roll((uint32_t)(roll(1000) < weather->stalls ? weather->stall : weather->delay) + 1);
}

static void post(struct stream *stream, pr_millis at, enum news news, json_t *object)
{
    struct message *message = pr_alloc(sizeof *message);

    *message = (struct message){ .at = at,
                                 .news = news,
                                 .object = json_incref(object),
                                 .version = pr_store_version(fleet.store) };
    DL_APPEND(stream->messages, message);
}

static void drop_first(struct stream *stream)
{
    struct message *message = stream->messages;

    DL_DELETE(stream->messages, message);
    json_decref(message->object);
    free(message);
}

void network_drop(struct stream *stream)
{
    while (stream->messages)
        drop_first(stream);
}

void network_relist(struct instance *instance, size_t stream)
{
    network_drop(&instance->streams[stream]);
    instance->streams[stream].stuck_until = 0;
    instance->streams[stream].list_at = fleet.now + delay();
}

static void take_list(struct stream *stream, size_t kind)
{
    json_t *objects = kind == FLEET_LEASES ? pr_store_list(leases, PR_KIND_NODE)
                                           : pr_store_list(fleet.store, (enum pr_kind)kind);
    size_t count = json_array_size(objects), first = roll((uint32_t)count + 1);
    pr_millis at = fleet.now + delay();

    stream->list_at = PR_NEVER;
    post(stream, at, BEGIN_LIST, NULL);
    for (size_t i = 0; i < count; i++)
        post(stream, at, ITEM, json_array_get(objects, (first + i) % count));
    post(stream, at + delay(), END_LIST, NULL);
    json_decref(objects);
}

static void broadcast(size_t kind, json_t *object, bool removed, const struct author *author)
{
    if (kind != FLEET_LEASES && fleet.stored)
        fleet.stored((enum pr_kind)kind, object, removed, author);
    for (struct instance *to = fleet.instances; to < fleet.instances + FLEET_SIZE; to++)
        if (to->engine && to->streams[kind].list_at == PR_NEVER)
            post(&to->streams[kind], fleet.now + delay(), removed ? REMOVE : PUT, object);
}

void fleet_put(enum pr_kind kind, json_t *object)
{
    if (!pr_json_text(object, "metadata.creationTimestamp"))
        with(object, "'metadata':{'creationTimestamp':'%s'}", pr_time_text(fleet.now).text);
    broadcast(kind, pr_store_put(fleet.store, kind, object), false, NULL);
    json_decref(object);
}

void fleet_remove(enum pr_kind kind, const char *name)
{
    json_t *last =
        pr_store_remove(fleet.store, kind, pr_kind_info(kind)->namespaced ? "default" : "", name);

    if (last)
        broadcast(kind, last, true, NULL);
    json_decref(last);
}

static void tell_election(struct instance *to, const struct message *message)
{
    pr_millis steady = fleet.now + to->offset.steady;

    if (message->news == BEGIN_LIST)
        pr_election_begin_list(to->election);
    else if (message->news == END_LIST)
        pr_election_end_list(to->election, steady);
    else
        pr_election_put(to->election, message->object, steady);
}

static void tell_engine(struct instance *to, enum pr_kind kind, const struct message *message)
{
    struct pr_error err;

    if (message->news == BEGIN_LIST) {
        pr_engine_begin_list(to->engine, kind);
    } else if (message->news == END_LIST) {
        char *version = pr_format("%ju", (uintmax_t)message->version);

        pr_engine_end_list(to->engine, kind, version);
        pr_engine_set_stale(to->engine, kind, false);
        free(version);
    } else if (message->news == REMOVE) {
        pr_engine_remove(to->engine, kind, message->object);
    } else if (pr_engine_put(to->engine, kind, message->object, &err) != 0) {
        ck_abort_msg("%s", err.text);
    }
    if (kind == PR_KIND_POD && message->news != BEGIN_LIST && message->news != ITEM)
        to->pods_seen = message->version;
}

static pr_millis reads_from(const struct instance *to, const struct stream *stream)
{
    return PR_MAX(to->paused_until, stream->stuck_until);
}

/* Unless the network is instant, the engine may run with more of a watch still to be read. */
static void deliver(struct instance *to, size_t kind)
{
    struct stream *stream = &to->streams[kind];
    bool reads = reads_from(to, stream) <= fleet.now;

    if (stream->list_at <= fleet.now)
        take_list(stream, kind);
    while (reads && stream->messages && stream->messages->at <= fleet.now) {
        reads = !fleet.weather.delay || roll(8);
        if (kind == FLEET_LEASES)
            tell_election(to, stream->messages);
        else
            tell_engine(to, (enum pr_kind)kind, stream->messages);
        drop_first(stream);
        to->run_at = fleet.now;
    }
}

/* A write that is sent again rests on what its writer knew the first time. */
static uint64_t pods_seen_for(struct instance *from, const struct pr_write *write)
{
    const char *version = pr_json_text(write->body, "metadata.resourceVersion");

    if (write->verb != PR_WRITE_STATUS || !write->ticket)
        return from->pods_seen;
    if (!json_object_get(from->first_seen, version))
        pr_json_set(from->first_seen, version, json_integer((json_int_t)from->pods_seen));
    return (uint64_t)json_integer_value(json_object_get(from->first_seen, version));
}

void network_send(struct instance *from, const struct pr_write *write)
{
    struct flight *flight = pr_alloc(sizeof *flight);

    *flight = (struct flight){
        .from = from,
        .serial = from->serial,
        .author = { from->prefix, from->reservations, pods_seen_for(from, write) },
        .write = *write,
        .namespace_name = pr_strdup(write->namespace_name),
        .name = pr_strdup(write->name),
        .leaves = fleet.now + delay(),
        .lands = PR_NEVER,
        .answered = PR_NEVER,
    };
    flight->write.namespace_name = flight->namespace_name;
    flight->write.name = flight->name;
    json_incref(write->body);
    DL_APPEND(flights, flight);
}

static void free_flight(struct flight *flight)
{
    DL_DELETE(flights, flight);
    json_decref(flight->write.body);
    free(flight->namespace_name);
    free(flight->name);
    free(flight);
}

static void leave(struct flight *flight)
{
    const struct pr_lease_timing *timing = &fleet_lease_timing;
    pr_millis steady = fleet.now + flight->from->offset.steady;
    pr_millis lead_until = flight->from->step.lead_until;
    pr_millis successor = lead_until + timing->duration - timing->renew_deadline;
    bool is_lease = !flight->write.ticket, fails = roll(1000) < fleet.weather.faults;
    pr_millis timeout = is_lease ? PR_MINUTE : PR_MIN(SERVER_TIMEOUT, (successor - steady) * 4 / 5);
    pr_millis way = delay() + (is_lease ? 0 : fleet.weather.write_lag);

    flight->leaves = PR_NEVER;
    flight->result = PR_WRITE_UNSENT;
    flight->answered = fleet.now + delay();
    if ((!is_lease && steady > PR_MIN(flight->write.not_after, lead_until)) || (fails && !roll(3)))
        return;
    /* An unsure write may land before its answer comes, or after, or never. */
    flight->unsure = fails || way > timeout;
    if (way <= timeout && (!fails || roll(2)))
        flight->lands = fleet.now + way;
    if (!flight->unsure)
        flight->answered += way;
}

static enum pr_write_result store_lease(const struct flight *flight)
{
    const json_t *lease = flight->write.body;
    const json_t *stored = pr_store_get(leases, PR_KIND_NODE, "provreq", flight->name);

    if (!pr_same_text(pr_json_text(stored, "metadata.resourceVersion"),
                      pr_json_text(lease, "metadata.resourceVersion")))
        return PR_WRITE_STALE;
    broadcast(FLEET_LEASES, pr_store_put(leases, PR_KIND_NODE, lease), false, NULL);
    return PR_WRITE_DONE;
}

static void land(struct flight *flight)
{
    struct pr_store_event event = { 0 };
    struct pr_error err = { "" };

    flight->lands = PR_NEVER;
    flight->result = flight->write.ticket
                         ? pr_store_apply(fleet.store, &flight->write, &event, &err)
                         : store_lease(flight);
    if (flight->result == PR_WRITE_REJECTED)
        ck_abort_msg("the server rejects a write: %s", err.text);
    if (event.changed)
        broadcast(event.kind, event.object, event.removed, &flight->author);
    json_decref(event.object);
}

static void answer(struct flight *flight)
{
    enum pr_write_result result = flight->unsure ? PR_WRITE_UNSURE : flight->result;

    flight->answered = PR_NEVER;
    flight->from->run_at = fleet.now;
    if (flight->write.ticket)
        pr_engine_written(flight->from->engine, flight->write.done, flight->write.ticket,
                          &(struct pr_write_reply){ .result = result, .message = "" });
    else
        pr_election_written(flight->from->election, result == PR_WRITE_DONE);
}

static void fly(struct flight *flight)
{
    bool awake = flight->from->paused_until <= fleet.now;

    if (!flight->from->engine || flight->from->serial != flight->serial)
        flight->leaves = flight->answered = PR_NEVER;
    if (awake && flight->leaves <= fleet.now)
        leave(flight);
    if (flight->lands <= fleet.now)
        land(flight);
    if (awake && flight->answered <= fleet.now)
        answer(flight);
    if (flight->leaves == PR_NEVER && flight->lands == PR_NEVER && flight->answered == PR_NEVER)
        free_flight(flight);
}

void network_run(void)
{
    struct flight *flight = NULL, *next = NULL;

    DL_FOREACH_SAFE (flights, flight, next)
        fly(flight);
    for (struct instance *to = fleet.instances; to < fleet.instances + FLEET_SIZE; to++)
        for (size_t kind = 0; to->engine && kind <= FLEET_LEASES; kind++)
            deliver(to, kind);
}

pr_millis network_next(void)
{
    pr_millis next = PR_NEVER;

    for (const struct flight *flight = flights; flight; flight = flight->next) {
        pr_millis own = PR_MIN(flight->leaves, flight->answered);

        next = PR_MIN(next, PR_MIN(flight->lands, PR_MAX(own, flight->from->paused_until)));
    }
    for (const struct instance *to = fleet.instances; to < fleet.instances + FLEET_SIZE; to++) {
        for (size_t kind = 0; to->engine && kind <= FLEET_LEASES; kind++) {
            const struct stream *stream = &to->streams[kind];

            next = PR_MIN(next, stream->list_at);
            if (stream->messages)
                next = PR_MIN(next, PR_MAX(stream->messages->at, reads_from(to, stream)));
        }
    }
    return next;
}

void network_start(void)
{
    leases = pr_store_create();
}

void network_stop(void)
{
    while (flights)
        free_flight(flights);
    pr_store_destroy(leases);
}
