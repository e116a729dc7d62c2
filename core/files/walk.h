/* A walk through one object of a manifest, and messages that name their place in it:
 * job.yaml:12: Job "train": spec.parallelism: cause. */
#ifndef PR_FILES_WALK_H
#define PR_FILES_WALK_H

#include "files/manifest.h"
#include "files/schema.h"
#include "files/value.h"

/* A value, and the way to it from its object. */
struct pr_path_step {
    const struct pr_path_step *parent;
    const struct pr_value *value;   /* NULL for a field that is absent */
    const struct pr_schema *schema; /* NULL if none describes it */
};

/* All borrowed. */
struct pr_walk {
    const struct pr_manifest_sink *sink;
    json_t *warned; /* the topics of the whole input's warnings */
    const char *default_namespace;
    size_t serial;                  /* of the object in the input, for generateName */
    const char *file, *kind, *name; /* `name` may be NULL */
    struct pr_path_step root;
    bool exported; /* a server made the object, so it may be of a newer Kubernetes */
    bool keep_unread;
    /* The first failure stands, and later ones and warnings are dropped, so a caller may go on and
     * test once. */
    bool failed;
    struct pr_error *err;
};

/* "spec.containers[0].name", and a message up to its cause. The caller frees both. */
char *pr_step_path(const struct pr_path_step *step);
char *pr_walk_place(const struct pr_walk *walk, const struct pr_path_step *step);

void pr_walk_fail(struct pr_walk *walk, const struct pr_path_step *step, const char *format, ...)
    PR_PRINTF(3, 4);

/* An input gets one warning for each topic. */
void pr_walk_warn(struct pr_walk *walk, const struct pr_path_step *step, const char *topic,
                  const char *message);

#endif
