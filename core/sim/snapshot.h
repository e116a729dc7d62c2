/* What `plan`, `explain` and `status` look at: a simulation that was filled from files, from a copy
 * of a cluster, or from both. The cluster is only read. */
#ifndef PR_SIM_SNAPSHOT_H
#define PR_SIM_SNAPSHOT_H

#include "kube/client.h"
#include "sim/what_if.h"

/* The caller fills in and owns the first two parts, and leaves the third as zeroes. */
struct pr_snapshot {
    struct pr_simulation_settings settings; /* its `groups` may be a real provider's */
    struct pr_client *client;               /* NULL if only files are read */
    const char **paths;
    size_t path_count;
    const char *namespace_name; /* of objects that name none, and of a tenant */
    const char *workload_class; /* Jobs and the like become requests of it; or NULL */
    bool needs_all_namespaces;  /* else a tenant's rights will do for a cluster alone */
    struct pr_what_if what_if;

    void (*warn)(const char *message);
    void (*progress)(const char *format, ...) PR_PRINTF(1, 2);
    /* Each may be NULL, and gets the observer's context. The first is shown every object. The
     * second is called before the changes that were asked for, and before any decision. */
    void (*seen)(void *context, enum pr_kind kind, const json_t *object, bool from_file);
    void (*before_changes)(void *context);

    struct pr_simulation *simulation;
    struct pr_engine *engine;                /* the simulation's */
    struct pr_groups_settings listed_groups; /* a real provider's, to be simulated */
    bool decides;       /* a cluster with no files and no changes is shown as it is */
    bool one_namespace; /* the user may read no more: it has no nodes, and no other requests */
    size_t cluster_objects;
};

/* Reads everything and does what is due now. Close the snapshot after a failure too. */
int pr_snapshot_open(struct pr_snapshot *snapshot, struct pr_error *err);
void pr_snapshot_close(struct pr_snapshot *snapshot);

#endif
