/* The accessors of the engine's state, its clock, its random numbers and its observers. */
#include "engine/internal.h"

void pr_engine_read_clock(struct pr_engine *engine)
{
    engine->now = engine->io.now(engine->io.context);
}

/* SplitMix64, mixed with the time so that instances and runs differ. Not for secrets. */
uint64_t pr_engine_random(struct pr_engine *engine)
{
    uint64_t x = engine->random += UINT64_C(0x9e3779b97f4a7c15) + (uint64_t)engine->now.wall;

    x = (x ^ x >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    x = (x ^ x >> 27) * UINT64_C(0x94d049bb133111eb);
    return (x ^ x >> 31) | 1;
}

struct pr_cluster *pr_engine_cluster(const struct pr_engine *engine)
{
    return engine->cluster;
}

struct pr_ledger *pr_engine_ledger(const struct pr_engine *engine)
{
    return engine->ledger;
}

struct pr_supply *pr_engine_supply(const struct pr_engine *engine)
{
    return engine->supply;
}

struct pr_requests *pr_requests_of(const struct pr_engine *engine)
{
    return engine->requests;
}

bool pr_engine_is_sole_leader(const struct pr_engine *engine)
{
    return engine->sole_leader_since != 0;
}

void pr_engine_write(struct pr_engine *engine, struct pr_write write)
{
    write.not_after = engine->lead_until;
    engine->io.write(engine->io.context, &write);
}

void pr_engine_observe(struct pr_engine *engine, const struct pr_observer *observer, void *state)
{
    struct pr_observation *added = pr_alloc(sizeof *added);

    *added = (struct pr_observation){ observer, state, engine->observations };
    engine->observations = added;
}

void *pr_engine_observer_state(const struct pr_engine *engine, const struct pr_observer *observer)
{
    const struct pr_observation *found = NULL;

    LL_SEARCH_SCALAR(engine->observations, found, observer, observer);
    return found->state;
}
