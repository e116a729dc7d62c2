/* The unusable objects of one collection, so that each is logged once and not at every update. */
#ifndef PR_KUBE_REJECTS_H
#define PR_KUBE_REJECTS_H

#include <jansson.h>

/* Start from { 0 } with a name, which is borrowed. */
struct pr_rejects {
    const char *name;
    json_t *last_lists; /* by object: `list` when it was last added */
    unsigned list;      /* counts the lists */
    unsigned total;     /* counts the calls of pr_rejects_add() */
};

void pr_rejects_add(struct pr_rejects *rejects, const json_t *object, const char *why);
void pr_rejects_remove(struct pr_rejects *rejects, const json_t *object);

/* Forgets those that were not added since `list` was last raised. */
void pr_rejects_sweep(struct pr_rejects *rejects);
void pr_rejects_free(struct pr_rejects *rejects);

#endif
