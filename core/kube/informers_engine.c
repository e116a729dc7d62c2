/* Connects the informers to the engine's event handlers. */
#include "kube/informers.h"

static int put(void *engine, enum pr_kind kind, const json_t *object, struct pr_error *err)
{
    return pr_engine_put(engine, kind, object, err);
}

static void remove_object(void *engine, enum pr_kind kind, const json_t *object)
{
    pr_engine_remove(engine, kind, object);
}

static void begin_list(void *engine, enum pr_kind kind)
{
    pr_engine_begin_list(engine, kind);
}

static void end_list(void *engine, enum pr_kind kind, const char *version)
{
    pr_engine_end_list(engine, kind, version);
}

static void set_stale(void *engine, enum pr_kind kind, bool stale)
{
    pr_engine_set_stale(engine, kind, stale);
}

static void set_state(void *engine, enum pr_kind kind, enum pr_kind_state state)
{
    pr_engine_set_kind_state(engine, kind, state);
}

struct pr_informers_sink pr_informers_engine_sink(struct pr_engine *engine)
{
    return (struct pr_informers_sink){ engine,   put,       remove_object, begin_list,
                                       end_list, set_stale, set_state };
}
