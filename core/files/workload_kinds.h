/* The kinds in which users write their jobs, and the pods that each one's controller makes. */
#ifndef PR_FILES_WORKLOAD_KINDS_H
#define PR_FILES_WORKLOAD_KINDS_H

#include "files/walk.h"

struct pr_workload_kind {
    const char *name;
    const char *api_version;
    void (*read)(struct pr_walk *walk, const struct pr_path_step *spec, json_t *sets);
};

/* NULL for any other kind. For a typo of one of ours, it is that one, and the walk fails. */
const struct pr_workload_kind *pr_workload_kind_of(struct pr_walk *walk, const char *api_version);

/* A new array of { "name", "count", "template" } with no count of 0. It is whole unless the walk
 * fails. Only the fields that it reads are checked. */
json_t *pr_read_pod_sets(struct pr_walk *walk, const struct pr_workload_kind *kind);

#endif
