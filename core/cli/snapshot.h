/* What `plan`, `explain` and `status` look at: an engine that was filled from files, from a copy of
 * a cluster, or from both. Its writes go to a simulation and never to the cluster. */
#ifndef PR_CLI_SNAPSHOT_H
#define PR_CLI_SNAPSHOT_H

#include "cli/command.h"
#include "cli/progress.h"
#include "config/config.h"
#include "sim/simulation.h"

/* clang-format off */
#define PR_SNAPSHOT_OPTIONS \
    { "output", 'o', "table|json|yaml", "the form of the answer" }, \
    { "filename", 'f', "FILE", "a manifest, a directory of them, or - for standard input" }, \
    { "now", 0, "TIME", "the time to assume, as in 2030-01-31T12:00:00Z" }, \
    PR_OPTION_CONFIG, PR_OPTION_CLASS_PREFIX, PR_OPTION_KUBECONFIG, PR_OPTION_CONTEXT
/* clang-format on */

struct pr_snapshot_options {
    size_t first_file; /* among the operands */
    bool with_cluster; /* also when there are files */
    bool late_arrivals;
    struct pr_simulation_observer observer;
    /* Or NULL. A request or Reservation was read from a file; it gets the observer's context. */
    void (*asked)(void *context, enum pr_kind kind, json_t *object);
};

/* Start from { 0 }. */
struct pr_snapshot {
    struct pr_snapshot_options wanted;
    struct pr_config *config;
    struct pr_classes *classes;
    struct pr_groups_settings listed_groups; /* a real provider's, to be simulated */
    struct pr_simulation *simulation;
    char *namespace_name; /* from -n, else the cluster context's, else "default" */
    bool from_files;      /* then its requests are decided; a cluster alone is shown as it is */
    size_t cluster_objects;
    struct pr_progress progress;
};

bool pr_snapshot_has_files(const struct pr_arguments *arguments, size_t first_file);

/* Reads everything and does what is due now. Close the snapshot after a failure too. */
int pr_snapshot_open(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                     const struct pr_snapshot_options *wanted, struct pr_error *err);
void pr_snapshot_close(struct pr_snapshot *snapshot);

#endif
