/* The kinds in which users write their jobs, and the pods that each one's controller makes. */
#ifndef PR_FILES_WORKLOAD_KINDS_H
#define PR_FILES_WORKLOAD_KINDS_H

#include "files/check.h"

struct pr_pod_set_reader;
struct pr_path_step;

struct pr_workload_kind {
    const char *name;
    const char *api_version;
    void (*read)(struct pr_pod_set_reader *reader, const struct pr_path_step *spec);
};

/* NULL for any other kind. With a slip for one of ours, it is that one, and *slip says so. */
const struct pr_workload_kind *pr_workload_kind_named(const char *api_version, const char *name,
                                                      struct pr_error *slip);

/* A new array of { "name", "count", "template" } with no count of 0, or NULL. Only the fields that
 * it reads are checked. `name` is the workload's. */
json_t *pr_read_pod_sets(struct pr_checker *checker, const struct pr_workload_kind *kind,
                         const struct pr_value *object, const char *name, struct pr_error *err);

#endif
