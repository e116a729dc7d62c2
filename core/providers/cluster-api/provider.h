/* What the files of the cluster-api provider share. */
#ifndef PR_PROVIDERS_CLUSTER_API_PROVIDER_H
#define PR_PROVIDERS_CLUSTER_API_PROVIDER_H

#include "kube/reflector.h"
#include "providers/cluster-api/objects.h"
#include "providers/provider_type.h"

struct pr_cluster_api_settings {
    char *kubeconfig;           /* of the management cluster; NULL: the cluster that is served */
    char *namespace_name;       /* NULL: all */
    char *cluster_name;         /* NULL: all */
    char *selector;             /* of the groups' labels; NULL: all */
    char *api_group;            /* NULL: cluster.x-k8s.io */
    char *default_architecture; /* NULL: amd64 */
};

/* One watch. With a label filter, MachineSets have two: rollouts show only in all of them. */
struct pr_capi_informer {
    struct pr_capi *capi;
    enum pr_capi_kind kind;
    struct pr_reflector *reflector;
    size_t version;  /* among those that are tried */
    json_t *objects; /* by "namespace/name" */
    json_t *listing; /* the same, during a list */
    bool current;
    bool served;
    unsigned misses;
    pr_millis missing_since;
};

struct pr_capi {
    struct pr_provider provider;
    struct pr_provider_host host;
    struct pr_client *client;
    bool owns_client;
    char *namespace_name;
    char *cluster_name;
    struct pr_capi_view view;
    struct pr_capi_informer informers[PR_CAPI_KINDS + 1];
    size_t informer_count;
    struct event *timer;
    bool timer_set;
    struct pr_error failure; /* the latest of any watch */

    enum pr_capi_evidence evidence; /* for the view's cluster */
    pr_millis trusted_until;        /* steady: when a sole cluster's nodes must have shown here */
    struct event *cluster_timer;
    bool has_reported; /* groups of that cluster */
    json_t *complaints;
    json_t *new_complaints;
    struct pr_capi_lookup *lookups;
    uint64_t round;
    struct pr_capi_change *changes;
    struct pr_capi_leftover *leftovers;
};

/* settings.c */
int pr_capi_read_config(const struct pr_section *section, void *own);
bool pr_capi_same_settings(const void *left, const void *right);
void pr_capi_clear_settings(void *own);

/* provider.c */
bool pr_capi_is_current(const struct pr_capi *capi);
void pr_capi_publish_soon(struct pr_capi *capi);
char *pr_capi_path(const struct pr_capi *capi, enum pr_capi_kind kind, const json_t *object);

/* infrastructure.c. Templates are fetched when first asked for, and again now and then. */
const json_t *pr_capi_infrastructure(void *context, const char *namespace_name, const json_t *ref);
bool pr_capi_lookups_are_in(const struct pr_capi *capi);
void pr_capi_sweep_lookups(struct pr_capi *capi, bool all); /* those not asked for this round */

/* resize.c */
void pr_capi_resize(void *context, const struct pr_resize *resize);
void pr_capi_cancel_changes(struct pr_capi *capi);
/* `value` NULL removes the delete mark; `version` NULL makes the patch unconditional. */
json_t *pr_capi_mark_patch(const struct pr_capi *capi, const char *value, const char *version);

/* marks.c */
void pr_capi_sweep_marks(struct pr_capi *capi);
void pr_capi_drop_leftovers(struct pr_capi *capi, bool all); /* those not seen this round */
int pr_capi_remove_marks(struct pr_provider *provider, size_t *count, struct pr_error *err);

#endif
