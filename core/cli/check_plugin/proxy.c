#include "cli/check_plugin/proxy.h"

#include <errno.h>
#include <fcntl.h>
#include <provreq/plugin.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

static struct {
    const struct pr_conformance *conformance;
    struct pr_conformance_report *report;
    const struct provreq_plugin *real;
    atomic_bool has_problem;
} subject;

void pr_conformance_problem(const char *problem)
{
    if (!atomic_exchange(&subject.has_problem, true))
        (void)snprintf(subject.report->problem, sizeof subject.report->problem, "%s", problem);
}

static void note_fault(const char *fault)
{
    char *problem = pr_format("it %s", fault);

    pr_conformance_problem(problem);
    free(problem);
}

static void note(const char *doing)
{
    (void)snprintf(subject.report->doing, sizeof subject.report->doing, "%s", doing);
    subject.report->calls++;
}

static int leave(int result)
{
    note("between calls");
    subject.report->may_wake |= result == PROVREQ_PENDING;
    return result;
}

void pr_conformance_begin(const struct pr_conformance *conformance,
                          struct pr_conformance_report *report)
{
    subject.conformance = conformance;
    subject.report = report;
    pr_plugin_on_fault(note_fault);
}

size_t pr_conformance_request_named(const char *name)
{
    size_t index = 0;

    while (index + 1 < PR_CONFORMANCE_REQUESTS &&
           strcmp(pr_conformance_requests[index].name, name) != 0)
        index++;
    return index;
}

static struct pr_conformance_result *outcome_of(const struct provreq_host *host, provreq_call *call)
{
    return &subject.report->outcomes[pr_conformance_request_named(host->request(call)->name)];
}

static int filter(const struct provreq_host *host, provreq_call *call, void *state)
{
    struct pr_conformance_result *outcome = outcome_of(host, call);
    int result = PROVREQ_OK;

    note("in filter");
    for (int left = subject.conformance->injected == PR_FAULT_FILTER_AGAIN ? 4 : 1; left > 0;
         left--)
        result = subject.real->filter(host, call, state);
    if (result != PROVREQ_OK)
        outcome->answer = result;
    return leave(result);
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    struct pr_conformance_result *outcome = outcome_of(host, call);

    note("in book");
    outcome->answer = subject.real->book(host, call, state);
    outcome->answers++;
    outcome->pods = host->placed(call, 0, PROVREQ_NO_NODE);
    outcome->booking_time = host->booking_time(call);
    return leave(outcome->answer);
}

static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    struct pr_conformance_result *outcome = outcome_of(host, call);

    note("in expire");
    int result = subject.real->expire(host, call, state, ending);
    if (result == PROVREQ_OK && subject.conformance->injected == PR_FAULT_EXPIRE_AGAIN) {
        note("in a second expire");
        int again = subject.real->expire(host, call, state, ending);

        result = again == PROVREQ_PENDING ? result : again;
    }
    outcome->expiring = result == PROVREQ_PENDING;
    return leave(result);
}

/* The loader keeps one set of statics for each file, so a new set takes a copy. The copy stays
 * open, which keeps its path unlike those of later ones. */
static char *copy_file(const char *path, struct pr_error *err)
{
    int from = open(path, O_RDONLY | O_CLOEXEC);
    int to = from < 0 ? -1 : memfd_create("plugin", MFD_CLOEXEC);
    ssize_t sent = to < 0 ? -1 : 1;

    while (sent > 0)
        sent = sendfile(to, from, NULL, 1 << 20);
    if (sent < 0)
        pr_fail(err, "cannot copy %s: %s", path, strerror(errno));
    if (from >= 0)
        (void)close(from);
    return sent < 0 ? NULL : pr_format("/proc/self/fd/%d", to);
}

/* Unloading an earlier copy needs its own fini, so each proxy is kept to the end. */
static void interpose(struct pr_class *class)
{
    const struct provreq_plugin *real = pr_class_plugin(class);
    struct provreq_plugin *proxy = pr_alloc(sizeof *proxy);

    *proxy = (struct provreq_plugin){
        .abi = real->abi,
        .name = real->name,
        .fini = real->fini,
        .filter = real->filter ? filter : NULL,
        .book = book,
        .expire = real->expire ? expire : NULL,
    };
    subject.real = real;
    pr_class_interpose(class, proxy);
}

struct pr_classes *pr_conformance_load(enum pr_conformance_loading loading)
{
    struct pr_class_settings settings = loading == PR_LOAD_NEIGHBOUR
                                            ? *subject.conformance->neighbour
                                            : *subject.conformance->class;
    struct pr_error err;
    char *copy = NULL;

    if (loading == PR_LOAD_AFRESH)
        settings.plugin = copy = copy_file(settings.plugin, &err);
    note("while loading, or in init");
    struct pr_classes *classes = settings.plugin ? pr_classes_load(&settings, 1, NULL, &err) : NULL;
    leave(PROVREQ_OK);
    free(copy);
    if (!classes)
        pr_conformance_problem(err.text);
    else if (loading != PR_LOAD_NEIGHBOUR)
        interpose(pr_classes_at(classes, 0));
    return classes;
}

void pr_conformance_unload(struct pr_classes *classes)
{
    note("in fini");
    pr_classes_destroy(classes);
    leave(PROVREQ_OK);
}
