/* ResourceQuotas, and what the API server charges a pod against them. */
#ifndef PR_MODEL_QUOTA_H
#define PR_MODEL_QUOTA_H

#include "model/cluster.h"
#include "model/storage.h"

#define PR_PREFERRED "preferredDuringSchedulingIgnoredDuringExecution"

enum {
    PR_LIMITED_RESOURCES = 3 /* cpu, memory and ephemeral-storage */
};

struct pr_field;

/* What quotas read of a pod beside its footprint. */
struct pr_quota_facts {
    const char *priority_class; /* interned, or NULL */
    int64_t limits[PR_LIMITED_RESOURCES];
    unsigned scopes; /* a bit for each that it is in */
};

/* The reader's pool owns the facts. */
void pr_read_quota_facts(const struct pr_field *spec, struct pr_quota_facts *facts);

/* One entry of `hard` that concerns pods. */
struct pr_quota_item {
    const char *name;     /* as the quota spells it */
    const char *resource; /* as a footprint does; both are interned */
    bool of_limits;
    int64_t hard;
    int64_t used; /* -1 until the quota controller has counted */
};

struct pr_quota {
    struct pr_object meta;
    uint64_t terms;                      /* a digest of all but its usage */
    unsigned scopes;                     /* a bit for each that a pod must be in */
    struct pr_selector priority_classes; /* what its class's name must meet; the keys are unused */
    const struct pr_quota_item *items;   /* by name */
    size_t item_count;
};

/* The namespace's quotas by name, and NULL past the last. Borrowed until any changes. */
const struct pr_quota *pr_quota_at(const struct pr_cluster *cluster, const char *namespace_name,
                                   size_t index);

/* Without facts, a pod is in every scope, and its limits are its requests. */
bool pr_quota_selects(const struct pr_quota *quota, const struct pr_quota_facts *facts);
int64_t pr_quota_charge(const struct pr_quota_item *item, const struct pr_footprint *pod,
                        const struct pr_quota_facts *facts);

/* The item's usage. Where the quota has none, as in a manifest, bound pods are counted. */
int64_t pr_quota_used(const struct pr_cluster *cluster, const struct pr_quota *quota,
                      const struct pr_quota_item *item);

#endif
