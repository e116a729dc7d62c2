/* gpu-budget: limits the GPUs that one namespace has booked or runs pods on.
 *
 *     options = {
 *       budget = 8;                      # for namespaces that are not listed; default 0
 *       namespaces = { research = 32; };
 *       resource = "nvidia.com/gpu";     # the default
 *     };
 */
#include <stdlib.h>
#include <string.h>

#include <provreq/plugin.h>

#define MAX_GPUS 1000000000

struct budget {
    const char *namespace_name;
    int64_t gpus;
};

struct budgets {
    const char *resource;
    int64_t fallback;
    size_t count;
    struct budget listed[];
};

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    size_t count = 0;

    while (host->option_member(cls, "namespaces", count))
        count++;
    struct budgets *budgets = calloc(1, sizeof *budgets + count * sizeof(struct budget));
    if (!budgets)
        return host->reject(cls, NULL, "out of memory");
    *state = budgets;

    /* The host remembers a bad option, and then calls fini and reports it. */
    budgets->resource = "nvidia.com/gpu";
    host->option_text(cls, "resource", &budgets->resource);
    host->option_integer(cls, "budget", 0, MAX_GPUS, &budgets->fallback);
    for (const char *path; (path = host->option_member(cls, "namespaces", budgets->count));) {
        struct budget *budget = &budgets->listed[budgets->count++];

        budget->namespace_name = path + strlen("namespaces.");
        host->option_integer(cls, path, 0, MAX_GPUS, &budget->gpus);
    }
    return PROVREQ_OK;
}

static int64_t budget_of(const struct budgets *budgets, const char *namespace_name)
{
    for (size_t i = 0; i < budgets->count; i++)
        if (strcmp(budgets->listed[i].namespace_name, namespace_name) == 0)
            return budgets->listed[i].gpus;
    return budgets->fallback;
}

/* Keeps no tally: the host's bookings are right after a restart, and include other shards'. */
static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    const struct budgets *budgets = state;
    const struct provreq_request *request = host->request(call);
    double budget = (double)budget_of(budgets, request->namespace_name);
    double wanted = 0; /* users choose the factors, so an integer could overflow */
    double taken = (double)host->namespace_amount(call, request->namespace_name, budgets->resource);

    for (size_t i = 0; i < request->pod_set_count; i++)
        wanted += (double)host->pod_set(call, i)->count *
                  (double)host->pod_amount(call, i, budgets->resource);
    for (size_t i = 0; i < host->booking_count(call); i++)
        if (strcmp(host->booking(call, i)->namespace_name, request->namespace_name) == 0)
            taken += (double)host->booking_amount(call, i, budgets->resource);

    if (wanted > 0 && taken + wanted > budget) {
        host->count(call, "over_budget", 1);
        host->set_reason(call, "OverBudget");
        host->set_message(call,
                          "It needs %.0f %s, and its namespace uses or has booked %.0f of %.0f.",
                          wanted, budgets->resource, taken, budget);
        return PROVREQ_REFUSED;
    }
    return host->place(call, PROVREQ_WHOLE) == PROVREQ_OK ? PROVREQ_GRANTED : PROVREQ_REFUSED;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "gpu-budget",
    .summary = "Books free room, up to a number of GPUs for each namespace",
    .init = init,
    .fini = free,
    .book = book,
};
