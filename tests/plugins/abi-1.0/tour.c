/* Makes every host call of ABI 1.0, and writes what it learns into the request's details. Like the
 * header beside it, this file never changes. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <provreq/plugin.h>

#define DETAIL(key, ...)                                                                           \
    do {                                                                                           \
        char text[256];                                                                            \
        (void)snprintf(text, sizeof text, __VA_ARGS__);                                            \
        host->set_detail(call, key, text);                                                         \
    } while (0)

struct options {
    const char *node;
    int64_t size;
    double ratio;
    int on;
    provreq_millis wait;
};

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    struct options *options = calloc(1, sizeof *options);

    if (!options)
        return host->reject(cls, NULL, "out of memory");
    host->option_text(cls, host->option_member(cls, "nodes", 0), &options->node);
    host->option_integer(cls, "size", 0, 9, &options->size);
    host->option_number(cls, "ratio", &options->ratio);
    host->option_flag(cls, "on", &options->on);
    host->option_duration(cls, "wait", &options->wait);
    *state = options;
    return host->wake(cls, "nobody");
}

static int32_t is_named(const struct provreq_host *host, provreq_call *call, provreq_node node,
                        const void *name)
{
    return strcmp(host->node_name(call, node), name) == 0;
}

static int filter(const struct provreq_host *host, provreq_call *call, void *state)
{
    const char *name = ((const struct options *)state)->node;

    host->rank(call, is_named, name, strlen(name) + 1);
    return host->narrow(call, is_named, name, strlen(name) + 1);
}

static void report(const struct provreq_host *host, provreq_call *call)
{
    const struct provreq_request *request = host->request(call);
    provreq_node node = host->next_node(call, PROVREQ_NO_NODE);
    int64_t size = 0;
    provreq_millis wait = 0;

    host->parameter_integer(call, "size", 0, 9, &size);
    host->parameter_duration(call, "wait", &wait);
    DETAIL("request", "%s/%s %s %zu %s %s %s %d %d", request->namespace_name, request->name,
           request->class_name, request->pod_set_count, host->parameter(call, "word"),
           host->label(call, "team"), host->annotation(call, "note"), (int)size, (int)wait);
    DETAIL("pods", "%d %d %d", (int)host->pod_set(call, 0)->count,
           (int)host->pod_set(call, 0)->bound, (int)host->pod_amount(call, 0, "cpu"));
    DETAIL("node", "%s %s %d %d", host->node_name(call, node), host->node_label(call, node, "rack"),
           (int)host->node_room(call, node, "cpu", PROVREQ_ROOM_ALLOCATABLE),
           (int)host->placed(call, 0, node));
    DETAIL("bookings", "%zu %s %d %d", host->booking_count(call), host->booking(call, 0)->name,
           host->booking(call, 0)->standing, (int)host->booking_amount(call, 0, "cpu"));
    DETAIL("delivery", "%zu %d", host->delivery(call)->nodes, (int)host->booking_time(call));
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const struct options *options = state;
    provreq_millis due = host->request(call)->created + options->wait;

    if (host->now(call) < due) {
        host->set_detail(call, "waited", "yes");
        host->call_again_at(call, due);
        return host->grow(call, PROVREQ_PARTIAL) == PROVREQ_OK ? PROVREQ_PENDING : PROVREQ_REFUSED;
    }
    host->release(call);
    if (!host->detail(call, "waited") || host->place(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return PROVREQ_FAILED;
    host->set_booking_time(call, 300000);
    DETAIL("options", "%s %d %g %d %d", options->node, (int)options->size, options->ratio,
           options->on, (int)options->wait);
    report(host, call);
    host->count(call, "tours", 1);
    host->log(host->class_of(call), PROVREQ_LOG_DEBUG, "toured");
    host->set_reason(call, "Toured");
    host->set_message(call, "The tour is %s.", "over");
    return PROVREQ_GRANTED;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "tour",
    .init = init,
    .fini = free,
    .filter = filter,
    .book = book,
};
