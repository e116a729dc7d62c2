/* A request's transition as a Kubernetes Event. Pure. */
#ifndef PR_KUBE_EVENTS_H
#define PR_KUBE_EVENTS_H

#include "engine/engine.h"

/* A transition that is kept for later, in one block of `size` bytes, to be freed with free(). */
struct pr_pending_event {
    struct pr_transition transition;
    pr_millis wall;
    size_t size;
    char texts[];
};

struct pr_pending_event *pr_pending_event_create(const struct pr_transition *transition,
                                                 pr_millis wall);

/* A new events.k8s.io/v1 Event. `api_version` is the request's; `serial` makes the name unique. */
json_t *pr_event_create(const struct pr_transition *transition, const char *api_version,
                        const char *instance, pr_millis wall, uint64_t serial);

#endif
