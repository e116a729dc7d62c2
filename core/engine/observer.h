/* How a method of holding booked room follows the engine, and what it may ask of it. */
#ifndef PR_ENGINE_OBSERVER_H
#define PR_ENGINE_OBSERVER_H

#include "engine/engine.h"
#include "requests/holding.h"

/* Any of these may be NULL. */
struct pr_observer {
    /* Before the model takes it in; not for requests. One that is `gone` may lack its spec. */
    void (*see)(void *state, enum pr_kind kind, const json_t *object, bool gone);
    void (*end_list)(void *state, enum pr_kind kind, uint64_t began);
    /* The node or its bookings have changed. Only take note: the ledger is in mid-update. */
    void (*review_node)(void *state, pr_node_id node);
    void (*permit)(void *state, struct pr_permit *permit);
    void (*update_metrics)(void *state, pr_millis wall);
    /* After the requests' work, while the engine may write. Returns when to call it again. */
    pr_millis (*run)(void *state);
    void (*destroy)(void *state); /* with the engine */
};

struct pr_observation {
    const struct pr_observer *observer;
    void *state;
    struct pr_observation *next;
};

/* Each observer at most once. */
void pr_engine_observe(struct pr_engine *engine, const struct pr_observer *observer, void *state);
void *pr_engine_observer_state(const struct pr_engine *engine, const struct pr_observer *observer);

#define PR_NOTIFY(engine, event, ...)                                                              \
    for (const struct pr_observation *each = (engine)->observations; each; each = each->next)      \
        if (each->observer->event)                                                                 \
    each->observer->event(each->state, __VA_ARGS__)

void pr_engine_read_clock(struct pr_engine *engine);
uint64_t pr_engine_random(struct pr_engine *engine);
struct pr_requests *pr_requests_of(const struct pr_engine *engine);
bool pr_engine_is_sole_leader(const struct pr_engine *engine);
/* Sets `not_after` to the end of the lease. */
void pr_engine_write(struct pr_engine *engine, struct pr_write write);

#endif
