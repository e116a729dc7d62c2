/* Reads single fields of a Job or the like, whose kind has no schema here. Once the walk has failed
 * every field reads as absent, so a caller need not test each. */
#ifndef PR_FILES_WORKLOAD_FIELDS_H
#define PR_FILES_WORKLOAD_FIELDS_H

#include "files/walk.h"

/* A misspelt field fails the walk, or it would read as its default. */
struct pr_path_step pr_walk_field(struct pr_walk *walk, const struct pr_path_step *map,
                                  const char *key);
struct pr_path_step pr_walk_needed(struct pr_walk *walk, const struct pr_path_step *map,
                                   const char *key);

/* Steps through a list, which may be absent. Start from { .parent = list }. */
bool pr_walk_next(struct pr_walk *walk, struct pr_path_step *item);

int64_t pr_walk_count(struct pr_walk *walk, const struct pr_path_step *map, const char *key,
                      int64_t fallback);
bool pr_walk_flag(struct pr_walk *walk, const struct pr_path_step *map, const char *key);

/* Borrowed from the document. */
const char *pr_walk_text(struct pr_walk *walk, struct pr_path_step step,
                         const struct pr_schema *schema, const char *fallback);

/* A new pod template, which is empty after a failure. */
json_t *pr_walk_template(struct pr_walk *walk, const struct pr_path_step *map, const char *key);

#endif
