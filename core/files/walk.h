/* What the parts of the schema check share. */
#ifndef PR_FILES_WALK_H
#define PR_FILES_WALK_H

#include "files/check.h"

struct pr_walk {
    struct pr_checker *checker;
    struct pr_error *err;
    bool exported; /* a server made the object, so it may be of a newer Kubernetes */
    bool keep_bulk;
    bool open_template; /* the server keeps unknown fields in spec.template */
};

/* A value, and the way to it from its object. */
struct pr_path_step {
    const struct pr_path_step *parent;
    const struct pr_value *value;
    const struct pr_schema *schema; /* NULL for an unknown field */
};

bool pr_is_exported(const struct pr_value *object);

/* A new reference to the step's value, held against the step's schema; or NULL. */
json_t *pr_walk_read(struct pr_walk *walk, const struct pr_path_step *step);

/* "spec.containers[0].name". The caller frees it. */
char *pr_step_path(const struct pr_path_step *step);

/* Sets the error and its place. Returns -1. */
int pr_walk_fail(struct pr_walk *walk, const struct pr_path_step *step, const char *format, ...)
    PR_PRINTF(3, 4);

/* Each fails if the key is surely a mistake that matters, and else may voice a doubt. */
int pr_judge_unknown_field(struct pr_walk *walk, const struct pr_path_step *step);
int pr_judge_map_key(struct pr_walk *walk, const struct pr_path_step *step);

#endif
