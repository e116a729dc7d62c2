/* approval: holds free room until somebody outside says yes. It asks by writing UID.asked into a
 * folder, and the answer is a file UID.yes or UID.no. The folder may be a slow shared mount, so
 * only the plugin's own thread touches it. Tickets are a cache: after a restart the next turn makes
 * a new one, the answer is still in the folder, and the deadline is in the request's details.
 *
 *     options = { folder = "/var/lib/approvals"; patience = "1h"; poll = "1s"; };
 */
#ifndef _GNU_SOURCE
#define _POSIX_C_SOURCE 200809L
#endif
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include <provreq/plugin.h>

struct ticket {
    struct ticket *next;
    char uid[128];
    char subject[512];
    int asked;
    atomic_int answer; /* pending, granted or failed */
    atomic_int ended;
};

struct gate {
    const struct provreq_host *host;
    provreq_class *cls;
    const char *folder;
    provreq_millis patience;
    provreq_millis poll;
    pthread_t thread;
    atomic_int stopping;
    pthread_mutex_t lock; /* for the links; turns only prepend, and only the thread removes */
    struct ticket *tickets;
};

static const char *path_of(const struct gate *gate, const struct ticket *ticket, const char *ending)
{
    static _Thread_local char path[4096];
    int length = snprintf(path, sizeof path, "%s/%s.%s", gate->folder, ticket->uid, ending);

    return length < (int)sizeof path ? path : "";
}

static void attend(const struct gate *gate, struct ticket *ticket)
{
    if (!ticket->asked) {
        FILE *file = fopen(path_of(gate, ticket, "asked"), "w");
        int written = file && fputs(ticket->subject, file) >= 0;

        if (!file || fclose(file) != 0 || !written)
            gate->host->log(gate->cls, PROVREQ_LOG_WARNING, "cannot write in %s", gate->folder);
        ticket->asked = 1;
    }
    if (access(path_of(gate, ticket, "no"), F_OK) == 0)
        ticket->answer = PROVREQ_FAILED;
    else if (access(path_of(gate, ticket, "yes"), F_OK) == 0)
        ticket->answer = PROVREQ_GRANTED;
    if (ticket->answer != PROVREQ_PENDING)
        gate->host->wake(gate->cls, ticket->uid);
}

static void attend_all(struct gate *gate)
{
    pthread_mutex_lock(&gate->lock);
    for (struct ticket **link = &gate->tickets, *ticket; (ticket = *link);) {
        int ended = ticket->ended;

        if (ended)
            *link = ticket->next;
        else
            link = &ticket->next;
        pthread_mutex_unlock(&gate->lock);
        if (ended) {
            (void)unlink(path_of(gate, ticket, "asked")); /* it may be gone already */
            free(ticket);
        } else if (ticket->answer == PROVREQ_PENDING) {
            attend(gate, ticket);
        }
        pthread_mutex_lock(&gate->lock);
    }
    pthread_mutex_unlock(&gate->lock);
}

static void *run(void *state)
{
    static const struct timespec TICK = { .tv_nsec = 10L * 1000 * 1000 };
    struct gate *gate = state;

    while (!gate->stopping) {
        for (provreq_millis slept = 0; slept <= gate->poll && !gate->stopping; slept += 10)
            (void)nanosleep(&TICK, NULL);
        attend_all(gate);
    }
    return NULL;
}

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    struct gate *gate = malloc(sizeof *gate);

    if (!gate)
        return host->reject(cls, NULL, "out of memory");
    *gate = (struct gate){ .host = host, .cls = cls, .patience = 3600000, .poll = 1000 };
    host->option_text(cls, "folder", &gate->folder);
    host->option_duration(cls, "patience", &gate->patience);
    host->option_duration(cls, "poll", &gate->poll);
    const char *problem = gate->folder ? "cannot start a thread" : "the option folder is required";
    if (!gate->folder || pthread_mutex_init(&gate->lock, NULL) != 0 ||
        pthread_create(&gate->thread, NULL, run, gate) != 0) {
        free(gate);
        return host->reject(cls, NULL, "%s", problem);
    }
    *state = gate;
    return PROVREQ_OK;
}

static void fini(void *state)
{
    struct gate *gate = state;

    gate->stopping = 1;
    pthread_join(gate->thread, NULL);
    for (struct ticket *ticket; (ticket = gate->tickets); free(ticket))
        gate->tickets = ticket->next;
    pthread_mutex_destroy(&gate->lock);
    free(gate);
}

/* Finds or makes the request's ticket, says whether it has ended, and returns its answer. */
static int present(struct gate *gate, const struct provreq_request *request, int ended)
{
    if (strlen(request->uid) >= sizeof gate->tickets->uid || strchr(request->uid, '/'))
        return PROVREQ_FAILED;
    pthread_mutex_lock(&gate->lock);
    struct ticket *ticket = gate->tickets;
    while (ticket && strcmp(ticket->uid, request->uid) != 0)
        ticket = ticket->next;
    if (!ticket && (ticket = malloc(sizeof *ticket))) {
        *ticket = (struct ticket){ .next = gate->tickets, .answer = PROVREQ_PENDING };
        (void)snprintf(ticket->uid, sizeof ticket->uid, "%s", request->uid);
        (void)snprintf(ticket->subject, sizeof ticket->subject, "%s/%s\n", request->namespace_name,
                       request->name);
        gate->tickets = ticket;
    }
    if (ticket)
        ticket->ended = ended;
    int answer = ticket ? ticket->answer : PROVREQ_FAILED;
    pthread_mutex_unlock(&gate->lock);
    return answer;
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    struct gate *gate = state;
    const char *stored = host->detail(call, "approvalDeadline");
    long long deadline = stored ? strtoll(stored, NULL, 10) : host->now(call) + gate->patience;
    char text[24];

    if (host->place(call, PROVREQ_WHOLE) != PROVREQ_OK)
        return PROVREQ_REFUSED;
    int answer = present(gate, host->request(call), 0);
    if (answer == PROVREQ_GRANTED)
        return answer;
    if (answer == PROVREQ_FAILED || host->now(call) >= deadline) {
        host->set_reason(call, "NotApproved");
        host->set_message(call, answer == PROVREQ_FAILED ? "It was denied." : "Nobody answered.");
        return PROVREQ_FAILED;
    }
    (void)snprintf(text, sizeof text, "%lld", deadline);
    host->set_detail(call, "approvalDeadline", text);
    host->call_again_at(call, deadline);
    host->set_reason(call, "WaitingForApproval");
    host->set_message(call, "Waiting for %s/%s.yes", gate->folder, host->request(call)->uid);
    return PROVREQ_PENDING;
}

static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    (void)ending;
    present(state, host->request(call), 1);
    return PROVREQ_OK;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "approval",
    .summary = "Holds free room until a file says yes or no",
    .init = init,
    .fini = fini,
    .book = book,
    .expire = expire,
};
