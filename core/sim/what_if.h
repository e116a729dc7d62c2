/* Changes to a simulated cluster that a user asks about: more nodes like one, and drains. */
#ifndef PR_SIM_WHAT_IF_H
#define PR_SIM_WHAT_IF_H

#include "sim/simulation.h"

/* Start from { 0 }. The JSON objects are keyed by node name, and NULL while empty. */
struct pr_what_if {
    json_t *drained;
    json_t *copies; /* how many */
    json_t *nodes;  /* the Node objects of both */
    json_t *pods;   /* the pods on them, by uid */
    json_t *moved;  /* an array: the pods that replace evicted ones */
    int64_t added, evicted, without_room;
};

void pr_what_if_drain(struct pr_what_if *what_if, const char *node);
void pr_what_if_copy(struct pr_what_if *what_if, const char *node, int64_t count);
void pr_what_if_free(struct pr_what_if *what_if);

static inline bool pr_what_if_is_asked(const struct pr_what_if *what_if)
{
    return what_if->drained || what_if->copies;
}

/* Show it every object that the simulation gets. */
void pr_what_if_see(struct pr_what_if *what_if, enum pr_kind kind, const json_t *object);

/* Between the simulation's start and its decisions. Fails for a node that does not exist. */
int pr_what_if_apply(struct pr_what_if *what_if, struct pr_simulation *simulation,
                     struct pr_error *err);

#endif
