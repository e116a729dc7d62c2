/* The `node_groups` settings, and starting the provider that they name. A provider reports its
 * groups to the supply and carries out the supply's resizes. */
#ifndef PR_PROVIDERS_REGISTRY_H
#define PR_PROVIDERS_REGISTRY_H

#include "files/section.h"
#include "supply/supply.h"

struct event_base;
struct pr_client;

/* All zeroes means no provider. */
struct pr_groups_settings {
    const struct pr_provider_type *type;
    void *own; /* the type's settings */
};

/* `section` is `node_groups`, and is present. Free the settings after a failure too. */
int pr_groups_settings_read(const struct pr_section *section, struct pr_groups_settings *settings);
void pr_groups_settings_free(struct pr_groups_settings *settings);

/* For a reload, which cannot change them. */
bool pr_groups_settings_equal(const struct pr_groups_settings *a,
                              const struct pr_groups_settings *b);

/* What the command lends. `serve` fills base, client, wake and cluster, and cannot start the
 * simulated provider. `plan` fills put_node and remove_node, and can start no real one. */
struct pr_provider_host {
    struct pr_supply *supply;
    void *context;
    struct pr_instant (*now)(void *context);

    struct event_base *base;
    struct pr_client *client;
    void (*wake)(void *context); /* the supply has news: call pr_engine_run() soon */
    const struct pr_cluster *(*cluster)(void *context); /* NULL until its nodes are listed */

    /* A read-only provider changes nothing, and `listed` takes over its groups in the supply's
     * stead. `failure` is NULL unless they cannot be listed. */
    bool read_only;
    void (*listed)(void *context, struct pr_group *groups, size_t count, const char *failure);

    /* Called from pr_provider_run() only. The Node is borrowed. */
    void (*put_node)(void *context, const json_t *node);
    void (*remove_node)(void *context, const json_t *node);
};

/* A row of the table in registry.c. */
struct pr_provider_type {
    const char *name;     /* as the configuration writes it */
    size_t settings_size; /* they start as zeroes */
    bool simulated;       /* it makes no real nodes, and so runs on the host's clock */
    int (*read_config)(const struct pr_section *section, void *settings);
    bool (*same_settings)(const void *a, const void *b);
    void (*clear_settings)(void *settings); /* or NULL */
    struct pr_provider *(*start)(const void *settings, const struct pr_provider_host *host,
                                 struct pr_error *err);
    void (*stop)(struct pr_provider *provider);
    /* Only for one that has groups. */
    void (*resize)(void *provider, const struct pr_resize *resize);
    void (*refresh)(void *provider); /* NULL if it reports every change unasked */
    /* Or NULL. Once it has listed its groups, removes its marks from machines, and counts them. */
    int (*clean_up)(struct pr_provider *provider, size_t *count, struct pr_error *err);
    /* Only for a simulated one. */
    pr_millis (*run)(struct pr_provider *provider);
    json_t *(*changes)(const struct pr_provider *provider);
};

extern const struct pr_provider_type pr_pods_provider;

/* Whether it resizes real groups. */
static inline bool pr_provider_is_real(const struct pr_provider_type *type)
{
    return type && type->resize && !type->simulated;
}

/* Connects the supply. Copies what it needs of both structs. With no provider it succeeds
 * and *provider is NULL, which the calls below accept. */
int pr_provider_start(const struct pr_groups_settings *settings,
                      const struct pr_provider_host *host, struct pr_provider **provider,
                      struct pr_error *err);

/* Lists a real provider's groups, and changes nothing. It runs the client's event loop until the
 * answer is in, and fills `simulated`, which starts as zeroes, for the simulated provider. */
int pr_provider_snapshot(const struct pr_groups_settings *settings, struct pr_client *client,
                         const struct pr_cluster *cluster, struct pr_groups_settings *simulated,
                         struct pr_error *err);

/* For `cleanup`. It runs the client's event loop too. */
int pr_provider_clean_up(const struct pr_groups_settings *settings, struct pr_client *client,
                         const struct pr_cluster *cluster, size_t *count, struct pr_error *err);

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
