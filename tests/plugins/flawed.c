/* A sound plugin with one flaw, named by -DFLAW=, for check-plugin to find. It waits ten minutes,
 * then grants up to `limit` requests at a time. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <provreq/plugin.h>

enum flaw {
    NONE,
    INIT_FAILS,
    INIT_CRASHES,
    FINI_CRASHES,
    BOOK_CRASHES,
    BOOK_EXITS,
    BOOK_HANGS,
    GRANTS_WITHOUT_PLACING,
    FILTER_PLACES,
    FILTER_COUNTS,
    SECOND_EXPIRE_CRASHES,
    SECOND_EXPIRE_COUNTS,
    EXPIRE_NEVER_ENDS,
    DEADLINE_IN_MEMORY,
    NEEDS_MEMORY_AFTER_RESTART,
    DELETION_CRASHES,
    DELETION_LEAKS,
    GLOBAL_OPTIONS,
    GLOBAL_FREED,
};

#ifndef FLAW
#define FLAW NONE
#endif

static const enum flaw flaw = FLAW;

struct tracked {
    char uid[64];
    provreq_millis due;
    int inside;
    int expired;
};

struct limiter {
    int64_t limit;
    int64_t inside; /* kept for the flaws; the sound plugin counts the host's bookings */
    struct tracked requests[32];
};

static struct limiter *latest;

static struct tracked *tracked_of(struct limiter *limiter, const char *uid)
{
    struct tracked *tracked = limiter->requests;

    while (*tracked->uid && strcmp(tracked->uid, uid) != 0)
        tracked++;
    (void)snprintf(tracked->uid, sizeof tracked->uid, "%s", uid);
    return tracked;
}

static void crash_if(int condition)
{
    if (condition)
        abort();
}

static int init(const struct provreq_host *host, provreq_class *cls, void **state)
{
    crash_if(flaw == INIT_CRASHES);
    if (flaw == INIT_FAILS)
        return host->reject(cls, NULL, "no licence");
    *state = latest = calloc(1, sizeof *latest);
    if (!latest)
        return PROVREQ_FAILED;
    latest->limit = 2;
    host->option_integer(cls, "limit", 1, 100, &latest->limit);
    return PROVREQ_OK;
}

static void fini(void *state)
{
    crash_if(flaw == FINI_CRASHES);
    if (flaw == GLOBAL_OPTIONS)
        return;
    latest = NULL;
    free(state);
}

static int filter(const struct provreq_host *host, provreq_call *call, void *state)
{
    static int calls;

    (void)state;
    if (flaw == FILTER_PLACES)
        host->place(call, PROVREQ_WHOLE);
    return flaw == FILTER_COUNTS && ++calls % 4 == 0 ? PROVREQ_REFUSED : PROVREQ_OK;
}

static int is_due(const struct provreq_host *host, provreq_call *call, struct tracked *tracked)
{
    const char *stored = host->detail(call, "due");
    char text[24];

    crash_if(flaw == NEEDS_MEMORY_AFTER_RESTART && stored && !tracked->due);
    if (stored && flaw != DEADLINE_IN_MEMORY)
        tracked->due = strtoll(stored, NULL, 10);
    if (!tracked->due)
        tracked->due = host->now(call) + 600000;
    (void)snprintf(text, sizeof text, "%lld", (long long)tracked->due);
    host->set_detail(call, "due", text);
    if (host->now(call) < tracked->due)
        host->call_again_at(call, tracked->due);
    return host->now(call) >= tracked->due;
}

static int book(const struct provreq_host *host, provreq_call *call, void *state)
{
    struct limiter *limiter = state;
    struct tracked *tracked = tracked_of(limiter, host->request(call)->uid);
    int tallies = flaw == SECOND_EXPIRE_COUNTS || flaw == DELETION_LEAKS;
    int64_t others =
        tallies ? limiter->inside - tracked->inside : (int64_t)host->booking_count(call);

    crash_if(flaw == BOOK_CRASHES || (flaw == GLOBAL_FREED && !latest));
    if (flaw == BOOK_EXITS)
        _exit(0);
    while (flaw == BOOK_HANGS)
        pause();
    if (!is_due(host, call, tracked))
        return PROVREQ_PENDING;
    if (others >= (flaw == GLOBAL_OPTIONS ? latest : limiter)->limit ||
        (flaw != GRANTS_WITHOUT_PLACING && host->place(call, PROVREQ_WHOLE) != PROVREQ_OK))
        return PROVREQ_REFUSED;
    limiter->inside += !tracked->inside;
    tracked->inside = 1;
    return PROVREQ_GRANTED;
}

static int expire(const struct provreq_host *host, provreq_call *call, void *state, int ending)
{
    struct limiter *limiter = state;
    struct tracked *tracked = tracked_of(limiter, host->request(call)->uid);

    crash_if(flaw == DELETION_CRASHES && host->now(call) < tracked->due);
    crash_if(flaw == SECOND_EXPIRE_CRASHES && tracked->expired);
    if (!tracked->inside && !tracked->expired)
        return flaw == EXPIRE_NEVER_ENDS ? PROVREQ_PENDING : PROVREQ_OK;
    if (flaw == DELETION_LEAKS && ending == PROVREQ_END_DELETED)
        return PROVREQ_OK;
    limiter->inside -= flaw == SECOND_EXPIRE_COUNTS ? 1 : tracked->inside;
    tracked->inside = 0;
    tracked->expired = 1;
    return PROVREQ_OK;
}

const struct provreq_plugin provreq_descriptor = {
    .abi = PROVREQ_ABI,
    .name = "flawed",
    .init = init,
    .fini = fini,
    .filter = filter,
    .book = book,
    .expire = expire,
};
