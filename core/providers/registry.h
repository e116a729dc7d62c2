/* The `node_groups` settings, and starting the provider that they name. A provider reports its
 * groups to the supply and carries out the supply's resizes. */
#ifndef PR_PROVIDERS_REGISTRY_H
#define PR_PROVIDERS_REGISTRY_H

#include "supply/supply.h"

struct event_base;
struct pr_client;

enum pr_provider_kind {
    PR_PROVIDER_NONE,
    PR_PROVIDER_CLUSTER_API,
    PR_PROVIDER_EXEC,
    PR_PROVIDER_SIMULATED,
};

struct pr_cluster_api_settings {
    char *kubeconfig;           /* of the management cluster; NULL: the cluster that is served */
    char *namespace_name;       /* NULL: all */
    char *cluster_name;         /* NULL: all */
    char *selector;             /* of the groups' labels; NULL: all */
    char *api_group;            /* NULL: cluster.x-k8s.io */
    char *default_architecture; /* NULL: amd64 */
};

struct pr_exec_settings {
    char **command; /* ends with NULL */
    pr_millis time_limit;
    pr_millis poll_interval;
    char *namespace_name; /* of the notes' ConfigMap; NULL: provreq-system */
};

struct pr_simulated_group {
    char *name;
    json_t *node; /* the Node that its machines become */
    int64_t size;
    int64_t min;
    int64_t max;
    int64_t stock; /* how many of its machines can have a node; the others hang */
    int64_t priority;
    double price;
    pr_millis boot_time;
    pr_millis provision_time;
};

#define PR_DEFAULT_BOOT_TIME PR_MINUTE

/* All zeroes means no provider. Owns its strings and arrays. */
struct pr_groups_settings {
    enum pr_provider_kind provider;
    struct pr_cluster_api_settings cluster_api;
    struct pr_exec_settings exec;
    struct pr_simulated_group *simulated;
    size_t simulated_count;
    struct pr_group *listed; /* real groups, to be simulated from where they stand */
    size_t listed_count;
};

void pr_groups_settings_free(struct pr_groups_settings *settings);

/* For a reload, which cannot change them. */
bool pr_groups_settings_equal(const struct pr_groups_settings *a,
                              const struct pr_groups_settings *b);

/* As the configuration writes it: "cluster-api". */
const char *pr_provider_name(enum pr_provider_kind kind);

/* What the command lends. `serve` fills base, client, wake and cluster, and cannot start the
 * simulated provider. `plan` fills put_node and remove_node, and can start no other. */
struct pr_provider_host {
    struct pr_supply *supply;
    void *context;
    struct pr_instant (*now)(void *context);

    struct event_base *base;
    struct pr_client *client;
    void (*wake)(void *context); /* the supply has news: call pr_engine_run() soon */
    const struct pr_cluster *(*cluster)(void *context); /* NULL until its nodes are listed */

    /* If set, the provider changes nothing, and this takes over its groups in the supply's stead.
     * `failure` is NULL unless they cannot be listed. */
    void (*listed)(void *context, struct pr_group *groups, size_t count, const char *failure);

    /* Called from pr_provider_run() only. The Node is borrowed. */
    void (*put_node)(void *context, const json_t *node);
    void (*remove_node)(void *context, const json_t *node);
};

struct pr_provider;

/* Connects the supply. Copies what it needs of both structs. With PR_PROVIDER_NONE it succeeds
 * and *provider is NULL, which the calls below accept. */
int pr_provider_start(const struct pr_groups_settings *settings,
                      const struct pr_provider_host *host, struct pr_provider **provider,
                      struct pr_error *err);

/* Lists a real provider's groups, and changes nothing. It runs the client's event loop until the
 * answer is in, and fills `simulated`, which starts as zeroes, for the simulated provider. */
int pr_provider_snapshot(const struct pr_groups_settings *settings, struct pr_client *client,
                         const struct pr_cluster *cluster, struct pr_groups_settings *simulated,
                         struct pr_error *err);

/* For `plan`, which has no event loop: call it before each pr_engine_run() and again after it,
 * from the first (which delivers the groups' first nodes). It answers resizes and boots what is
 * due. Returns the steady time of its next work: now if it did anything, so that the engine runs
 * again, or PR_NEVER. */
pr_millis pr_provider_run(struct pr_provider *provider);

/* For `plan`'s report: a new array of { "group", "from", "to", "price" }, one for each simulated
 * group whose size is not what it was at the start. "price" is for one node, or 0. */
json_t *pr_provider_changes(const struct pr_provider *provider);

/* Call it before the supply, the client and the event base are destroyed. */
void pr_provider_stop(struct pr_provider *provider);

#endif
