/* The requests whose searches go on in the background: which run, which are queued, and
 * the results that they come back for. */
#include "engine/searches.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/metrics.h"
#include "engine/internal.h"
#include "requests/queueing.h"

enum {
    /* Each search takes a core and copies the pages that it changes. Two let short ones pass a long
     * one. */
    MAX_RUNNING = 2,
    SEARCH_MICROS = 20000,
    /* A refusal from an outdated state is tried again after this many times its cost. */
    PAUSE_FACTOR = 10,
    MAX_PAUSE_DOUBLINGS = 6,
};

/* A result that its request has not come back for by then is outdated. */
static const pr_millis RESULT_TIMEOUT = 10 * PR_SECOND;
static const pr_millis FAILURE_PAUSE = 5 * PR_SECOND;
/* Longer than the dearest search, so only one that keeps failing lets other requests pass. */
static const pr_millis BLOCK_TIMEOUT = 10 * PR_SECOND;
/* That time starts when the search may run. Only hung searches keep it waiting this long. */
static const pr_millis SLOT_TIMEOUT = PR_MINUTE;

static const struct pr_metric SEARCH_TIME = {
    "provreq_background_search_seconds",
    "Time taken by the searches that were too long for one turn of the loop.",
    PR_HISTOGRAM,
    { NULL },
};

struct pr_long_search {
    struct pr_background background; /* first, so that each points to the other */
    struct pr_engine *engine;
    char *uid;
    enum {
        WOKEN,
        QUEUED,
        RUNNING,
    } state;
    pr_millis since; /* steady: when the state began; for QUEUED it may lie ahead */
    pr_millis took;
    pr_millis blocks_until; /* steady, or 0: see pr_searches_block_queue() */
    bool had_slot;
    uint64_t key;
    uint64_t changes; /* the engine's, when its oldest result was begun */
    void *handle;
    UT_hash_handle hh;
};

static struct pr_long_search *search_of(struct pr_background *background)
{
    return (struct pr_long_search *)(void *)background;
}

static void destroy(struct pr_long_search *search)
{
    struct pr_engine *engine = search->engine;

    if (search->state == RUNNING)
        engine->io.cancel_search(search->handle);
    /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
    HASH_DEL(engine->searches, search);
    pr_background_clear(&search->background);
    free(search->uid);
    free(search);
}

static void enter(struct pr_long_search *search, int state)
{
    search->state = state;
    search->since = search->engine->io.now(search->engine->io.context).steady;
    search->background.busy = state != WOKEN;
}

static size_t count_running(const struct pr_engine *engine)
{
    size_t count = 0;

    for (const struct pr_long_search *search = engine->searches; search; search = search->hh.next)
        count += search->state == RUNNING;
    return count;
}

static void start(struct pr_background *background, uint64_t key, pr_background_fn *function,
                  void *data)
{
    struct pr_long_search *search = search_of(background);
    struct pr_engine *engine = search->engine;
    bool has_slot = count_running(engine) < MAX_RUNNING;

    if (has_slot && !search->had_slot && search->blocks_until)
        search->blocks_until = engine->now.steady + BLOCK_TIMEOUT;
    search->had_slot |= has_slot;
    enter(search, function && has_slot ? RUNNING : QUEUED);
    if (search->state == QUEUED)
        return;
    search->key = key;
    if (!background->result_count)
        search->changes = engine->changes;
    search->handle = engine->io.start_search(engine->io.context, search, function, data);
}

static void requeue(struct pr_long_search *search)
{
    struct pr_request *request = pr_request_find(search->engine->requests, search->uid);

    enter(search, WOKEN);
    if (request)
        pr_recheck(search->engine->requests, request);
}

void pr_engine_searched(struct pr_long_search *search, const char *failure, const char *output,
                        size_t length)
{
    pr_millis began = search->since;

    if (failure) {
        const struct pr_request *request = pr_request_find(search->engine->requests, search->uid);

        if (request)
            pr_log(PR_WARNING, "%s: its background search %s, and will be tried again",
                   pr_request_title(request).text, failure);
        enter(search, QUEUED);
        search->since += FAILURE_PAUSE;
        return;
    }
    pr_background_store(&search->background, search->key, output, length);
    requeue(search);
    search->took += search->since - began;
    pr_metric_add(&SEARCH_TIME, NULL, (double)(search->since - began) / PR_SECOND);
}

struct pr_budget pr_searches_budget(const struct pr_engine *engine)
{
    return (struct pr_budget){ .context = engine->io.context,
                               .micros = engine->io.micros,
                               .limit = SEARCH_MICROS };
}

void pr_searches_defer(struct pr_engine *engine, const struct pr_request *request)
{
    struct pr_long_search *search;

    HASH_FIND_STR(engine->searches, request->booking.uid, search);
    if (!search)
        return;
    search->background.deferred = true;
    if (!search->background.busy)
        enter(search, QUEUED);
}

struct pr_background *pr_searches_begin(struct pr_engine *engine, const struct pr_request *request)
{
    struct pr_long_search *search;

    if (!engine->io.searches_in_background)
        return NULL;
    HASH_FIND_STR(engine->searches, request->booking.uid, search);
    if (!search) {
        search = pr_alloc(sizeof *search);
        search->engine = engine;
        search->uid = pr_strdup(request->booking.uid);
        search->background.start = start;
        HASH_ADD_KEYPTR(hh, engine->searches, search->uid, strlen(search->uid), search);
    }
    search->background.deferred = false;
    search->background.budget = pr_searches_budget(engine);
    return &search->background;
}

bool pr_searches_end(struct pr_background *background)
{
    if (background && !background->deferred) {
        destroy(search_of(background));
        return false;
    }
    return background != NULL;
}

void pr_searches_block_queue(struct pr_background *background)
{
    struct pr_long_search *search = search_of(background);

    if (search && !search->blocks_until)
        search->blocks_until = search->engine->now.steady + SLOT_TIMEOUT;
}

void pr_searches_unblock_queue(struct pr_engine *engine, const struct pr_request *request)
{
    struct pr_long_search *search;

    HASH_FIND_STR(engine->searches, request->booking.uid, search);
    if (search && search->blocks_until)
        destroy(search);
}

pr_millis pr_searches_block_until(const struct pr_engine *engine, const struct pr_request *head)
{
    for (const struct pr_long_search *search = engine->searches; search; search = search->hh.next)
        if (search->blocks_until > engine->now.steady && pr_asks_for_room(head))
            return search->blocks_until;
    return 0;
}

pr_millis pr_searches_retry_at(struct pr_background *background, unsigned refusals)
{
    const struct pr_long_search *search = search_of(background);

    if (!background || !background->result_count || search->changes == search->engine->changes)
        return PR_NEVER;
    pr_millis pause = PR_MAX(PAUSE_FACTOR * search->took, PR_SECOND);

    return search->engine->now.steady + (pause << PR_MIN(refusals, (unsigned)MAX_PAUSE_DOUBLINGS));
}

pr_millis pr_searches_run(struct pr_engine *engine)
{
    struct pr_long_search *search, *next;
    pr_millis now = engine->now.steady, again = PR_NEVER;
    size_t active = 0, running = 0;

    HASH_ITER (hh, engine->searches, search, next) {
        const struct pr_request *request = pr_request_find(engine->requests, search->uid);

        if (!request || request->deleted || pr_stage_is_final(request->stored.state.stage) ||
            (search->state == WOKEN && search->since + RESULT_TIMEOUT <= now)) {
            if (search->blocks_until)
                again = now;
            destroy(search);
        } else {
            active += search->state != QUEUED;
            running += search->state == RUNNING;
        }
    }
    for (search = engine->searches; search; search = search->hh.next) {
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
        if (search->state == QUEUED && search->since <= now &&
            /* A blocking search does not count woken ones, which may wait in the queue that it
               blocks: that would deadlock. */
            (search->blocks_until ? running : active) < MAX_RUNNING) {
            requeue(search);
            active++;
            running++;
            again = now;
        }
        if (search->state == WOKEN)
            again = PR_MIN(again, search->since + RESULT_TIMEOUT);
        else if (search->since > now)
            again = PR_MIN(again, search->since);
    }
    return again;
}

void pr_searches_free(struct pr_engine *engine)
{
    struct pr_long_search *search, *next;

    HASH_ITER (hh, engine->searches, search, next)
        destroy(search);
}
