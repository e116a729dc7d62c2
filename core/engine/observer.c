#include "engine/observer.h"

#include <stdlib.h>

#include "engine/internal.h"

static struct pr_observation *find(const struct pr_engine *engine,
                                   const struct pr_observer *observer)
{
    struct pr_observation *found = NULL;

    LL_SEARCH_SCALAR(engine->observations, found, observer, observer);
    return found;
}

void pr_engine_observe(struct pr_engine *engine, const struct pr_observer *observer, void *state)
{
    struct pr_observation *added = pr_alloc(sizeof *added);

    *added = (struct pr_observation){ observer, state, engine->observations };
    engine->observations = added;
}

void pr_engine_unobserve(struct pr_engine *engine, const struct pr_observer *observer)
{
    struct pr_observation *found = find(engine, observer);

    LL_DELETE(engine->observations, found);
    free(found);
}

void *pr_engine_observer_state(const struct pr_engine *engine, const struct pr_observer *observer)
{
    return find(engine, observer)->state;
}

pr_millis pr_observers_run(struct pr_engine *engine)
{
    pr_millis again = PR_NEVER;

    for (const struct pr_observation *each = engine->observations; each; each = each->next) {
        pr_millis due = each->observer->run ? each->observer->run(each->state) : PR_NEVER;

        again = PR_MIN(again, due);
    }
    return again;
}

void pr_observers_destroy(struct pr_engine *engine)
{
    while (engine->observations) {
        struct pr_observation last = *engine->observations;

        pr_engine_unobserve(engine, last.observer);
        if (last.observer->destroy)
            last.observer->destroy(last.state);
    }
}
