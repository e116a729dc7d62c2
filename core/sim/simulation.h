/* An engine with a simulated API server and clock around it. Time stands still while there is work
 * to do, and then jumps to the next timer. */
#ifndef PR_SIM_SIMULATION_H
#define PR_SIM_SIMULATION_H

#include "engine/engine.h"
#include "providers/registry.h"

struct pr_simulation;

/* Each may be NULL. None may call the simulation or its engine. */
struct pr_simulation_observer {
    void *context;
    /* A request or Reservation was added or written. A reference to it is a snapshot. */
    void (*stored)(void *context, enum pr_kind kind, json_t *object);
    void (*transition)(void *context, pr_millis time, const struct pr_transition *transition);
};

struct pr_simulation_settings {
    struct pr_engine_settings engine;
    const struct pr_groups_settings *groups; /* borrowed; simulated ones, or NULL */
    pr_millis now;
    bool late_arrivals; /* objects created after `now` come at their time, rather than at once */
    struct pr_simulation_observer observer;
};

struct pr_simulation *pr_simulation_create(const struct pr_simulation_settings *settings);
void pr_simulation_destroy(struct pr_simulation *simulation); /* may be NULL */

/* Before the start. It replaces an object of the same name. The object gets a resourceVersion and,
 * if it is a request, a creationTimestamp, where it has none. */
int pr_simulation_add(struct pr_simulation *simulation, enum pr_kind kind, json_t *object,
                      struct pr_error *err);

/* The same for an object of a real cluster, which needs nothing added and is there at once. Tell
 * of its lists' resourceVersions too; `version` may be NULL. */
int pr_simulation_copy(struct pr_simulation *simulation, enum pr_kind kind, const json_t *object,
                       struct pr_error *err);
void pr_simulation_saw_version(struct pr_simulation *simulation, const char *version);

/* Does all that is due now. Unless it may `decide`, the engine only looks on, as a standby. */
int pr_simulation_start(struct pr_simulation *simulation, bool decide, struct pr_error *err);

/* After a start as a standby: changes to the cluster, and then the engine's turn to decide. The
 * node is a template (model/template_node.h) with a name and a hostname. */
void pr_simulation_put(struct pr_simulation *simulation, enum pr_kind kind, json_t *object);
void pr_simulation_put_node(struct pr_simulation *simulation, const json_t *node);
int pr_simulation_decide(struct pr_simulation *simulation, struct pr_error *err);

/* The wall time of the next thing to happen, or PR_NEVER. */
pr_millis pr_simulation_next(const struct pr_simulation *simulation);

/* Runs the clock on to this wall time, and does all that falls due. */
int pr_simulation_run_to(struct pr_simulation *simulation, pr_millis time, struct pr_error *err);

pr_millis pr_simulation_now(const struct pr_simulation *simulation);

/* Borrowed. The provider may be NULL. */
struct pr_engine *pr_simulation_engine(const struct pr_simulation *simulation);
const struct pr_provider *pr_simulation_provider(const struct pr_simulation *simulation);

#endif
