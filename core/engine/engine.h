/* The controller without its I/O: objects go in, writes come out. `serve`, `plan` and the tests
 * each supply a clock and a writer. */
#ifndef PR_ENGINE_ENGINE_H
#define PR_ENGINE_ENGINE_H

#include "fit/background.h"
#include "requests/settings.h"
#include "requests/write.h"
#include "supply/supply.h"

struct pr_engine;
struct pr_long_search;

/* None of these may call into the engine before it returns. Those that the flags below do not
 * rule out must be set, but an engine that never leads neither writes nor reports. */
struct pr_engine_io {
    void *context;
    struct pr_instant (*now)(void *context);
    int64_t (*micros)(void *context); /* a steady clock, for metrics and to bound a run */
    /* Must be answered by one pr_engine_written(). What it stores must also come as an object. */
    void (*write)(void *context, const struct pr_write *write);
    void (*transition)(void *context, const struct pr_transition *transition);
    void (*relist)(void *context, enum pr_kind kind); /* list it afresh, from current data */
    /* Runs the function on a copy of the present state. Must be answered by one
     * pr_engine_searched(), unless the handle that it returns is cancelled. */
    void *(*start_search)(void *context, struct pr_long_search *search, pr_background_fn *function,
                          void *data);
    void (*cancel_search)(void *handle);

    bool has_admission; /* `write` reaches an API server, which can try a pod in a dry run */
    bool watches_lag;   /* objects can come late, or be missed. Else `relist` is never called. */
    /* Else every search runs to its end at once, and no answer depends on `micros`. */
    bool searches_in_background;
};

struct pr_engine *pr_engine_create(const struct pr_engine_settings *settings,
                                   const struct pr_engine_io *io);
void pr_engine_destroy(struct pr_engine *engine);

/* Routes every request again. Bookings stay. class_prefix must be the same. */
void pr_engine_reconfigure(struct pr_engine *engine, const struct pr_engine_settings *settings);

/* Objects, in the order of their kind's watch. A failure concerns that object alone. Nothing is
 * decided until every kind has been listed, nor during a list; a kind that is not served is
 * listed as empty. `version` is the list's resourceVersion, or NULL. */
int pr_engine_put(struct pr_engine *engine, enum pr_kind kind, const json_t *object,
                  struct pr_error *err);
void pr_engine_remove(struct pr_engine *engine, enum pr_kind kind, const json_t *object);
void pr_engine_begin_list(struct pr_engine *engine, enum pr_kind kind);
void pr_engine_end_list(struct pr_engine *engine, enum pr_kind kind, const char *version);

/* A kind's watch broke, or works again. Nothing is decided on a cache known to be stale. */
void pr_engine_set_stale(struct pr_engine *engine, enum pr_kind kind, bool stale);

/* A kind that not all requests need cannot be read, or can again. Meanwhile it holds up only the
 * requests that need it, whether or not it is listed or stale. */
void pr_engine_set_kind_state(struct pr_engine *engine, enum pr_kind kind,
                              enum pr_kind_state state);

/* Whether all caches are synced. */
bool pr_engine_is_ready(const struct pr_engine *engine);

/* The engine writes only until this steady time. It starts at 0, as a standby. */
void pr_engine_lead_until(struct pr_engine *engine, pr_millis until);

/* While no other instance can decide, a grant takes one write instead of two. After switching
 * this off, let others start only once pr_engine_has_direct_writes() is false. */
void pr_engine_set_sole_leader(struct pr_engine *engine, bool sole_leader);
bool pr_engine_has_direct_writes(const struct pr_engine *engine);

/* `done` and `ticket` are those of the write. */
void pr_engine_written(struct pr_engine *engine, pr_write_done *done, uint64_t ticket,
                       const struct pr_write_reply *reply);

/* `failure` is NULL, or says why there is no output: "was killed by signal 9". */
void pr_engine_searched(struct pr_long_search *search, const char *failure, const char *output,
                        size_t length);

/* Does a bounded amount of work. Call it after anything above, when the classes' wake descriptor
 * is readable, and at the steady time that it returns, which may be now or PR_NEVER. */
pr_millis pr_engine_run(struct pr_engine *engine);

/* Sets the gauges, before the metrics are rendered. */
void pr_engine_update_metrics(const struct pr_engine *engine);

/* Borrowed. */
struct pr_cluster *pr_engine_cluster(const struct pr_engine *engine);
struct pr_ledger *pr_engine_ledger(const struct pr_engine *engine);
struct pr_supply *pr_engine_supply(const struct pr_engine *engine);

#endif
