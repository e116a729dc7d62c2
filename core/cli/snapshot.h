/* What `plan`, `explain` and `status` look at: an engine that was filled from files, from a copy of
 * a cluster, or from both. Its writes go to a simulation and never to the cluster. */
#ifndef PR_CLI_SNAPSHOT_H
#define PR_CLI_SNAPSHOT_H

#include "cli/command.h"
#include "cli/progress.h"
#include "config/config.h"
#include "sim/what_if.h"

/* clang-format off */
#define PR_SNAPSHOT_OPTIONS \
    { "output", 'o', "table|json|yaml", "the form of the answer" }, \
    { "filename", 'f', "FILE", "a manifest, a directory of them, or - for standard input" }, \
    { "now", 0, "TIME", "the time to assume, as in 2030-01-31T12:00:00Z" }, \
    PR_OPTION_CONFIG, PR_OPTION_CLASS_PREFIX, PR_OPTION_KUBECONFIG, PR_OPTION_CONTEXT
#define PR_WHAT_IF_OPTIONS \
    { "live", 0, NULL, "read the cluster, and the files on top of it" }, \
    { "add-node", 0, "NODE[=COUNT]", "assume more nodes like this one; may be repeated" }, \
    { "drain", 0, "NODE", "assume that this node is drained; may be repeated" }, \
    { "provisioning-class", 0, "NAME", "the class for Jobs and the like" }
/* clang-format on */

struct pr_snapshot;

struct pr_snapshot_options {
    size_t first_file;    /* among the operands */
    bool takes_workloads; /* Jobs and the like become requests, if the files have none */
    bool late_arrivals;
    struct pr_simulation_observer observer;
    /* Each may be NULL, and gets the observer's context. The first is shown every object. The
     * second is called before the changes that were asked for, and before any decision. */
    void (*seen)(void *context, enum pr_kind kind, const json_t *object, bool from_file);
    void (*before_changes)(void *context, const struct pr_snapshot *snapshot);
};

/* Start from { 0 }. */
struct pr_snapshot {
    struct pr_snapshot_options wanted;
    struct pr_config *config;
    struct pr_classes *classes;
    struct pr_groups_settings listed_groups; /* a real provider's, to be simulated */
    struct pr_simulation *simulation;
    char *namespace_name; /* from -n, else the cluster context's, else "default" */
    bool has_cluster;
    bool decides;       /* a cluster with no files and no changes is shown as it is */
    bool one_namespace; /* the user may read no more: it has no nodes, and no other requests */
    struct pr_what_if what_if;
    size_t cluster_objects;
    struct pr_progress progress;
};

bool pr_snapshot_has_files(const struct pr_arguments *arguments, size_t first_file);

/* Reads everything and does what is due now. Close the snapshot after a failure too. */
int pr_snapshot_open(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                     const struct pr_snapshot_options *wanted, struct pr_error *err);
void pr_snapshot_close(struct pr_snapshot *snapshot);

/* For cli/cluster.c. */
int pr_snapshot_copy(struct pr_snapshot *snapshot, enum pr_kind kind, const json_t *object,
                     struct pr_error *err);
void pr_snapshot_warn(void *context, const char *message);
bool pr_snapshot_has_real_provider(const struct pr_snapshot *snapshot);

#endif
