/* @NAME@: books free room for a whole job of at most `max_pods` pods (an option). The parameter
 * `zone` keeps the job in that zone. <provreq/plugin.h> describes every call. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include <provreq/plugin.h>

/* One for each entry of `classes` that loads this file, so nothing here is global. */
struct settings {
    int64_t max_pods;
};

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    int64_t max_pods = 100;

    if (host->option_integer(cls, "max_pods", 1, INT32_MAX, &max_pods) != PROVREQ_OK)
        return PROVREQ_FAILED;
    struct settings *settings = malloc(sizeof *settings);
    if (!settings)
        return host->reject(cls, NULL, "out of memory");
    settings->max_pods = max_pods;
    *state = settings;
    return PROVREQ_OK;
}

static void fini(void *state)
{
    free(state);
}

static int32_t is_in_zone(const struct provreq_host *host, provreq_call *call, provreq_node node,
                          const void *zone)
{
    const char *label = host->node_label(call, node, "topology.kubernetes.io/zone");

    return label && strcmp(label, zone) == 0;
}

/* Checks the parameters and chooses nodes. It must change nothing. */
static int filter(const struct provreq_host *host, provreq_call *call, void *state)
{
    const char *zone = host->parameter(call, "zone");

    (void)state;
    return zone ? host->narrow(call, is_in_zone, zone, strlen(zone) + 1) : PROVREQ_OK;
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const struct settings *settings = state;
    int64_t pods = 0;

    for (size_t i = 0; i < host->request(call)->pod_set_count; i++)
        pods += host->pod_set(call, i)->count;
    if (pods > settings->max_pods) {
        host->set_reason(call, "TooManyPods");
        host->set_message(call, "It has %" PRId64 " pods, and this class takes %" PRId64 ".", pods,
                          settings->max_pods);
        return PROVREQ_FAILED;
    }
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

/* Undoes what `book` did outside provreq, which is nothing yet. It may be called twice. */
static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    (void)state;
    host->log(host->class_of(call), PROVREQ_LOG_DEBUG, "%s ended (%d)", host->request(call)->name,
              ending);
    return PROVREQ_OK;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "@NAME@",
    .summary = "Books free room for jobs up to a size",
    .init = init,
    .fini = fini,
    .filter = filter,
    .book = book,
    .expire = expire,
};
