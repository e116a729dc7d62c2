/* Cluster API's objects, read as node groups. No I/O. */
#ifndef PR_PROVIDERS_CLUSTER_API_OBJECTS_H
#define PR_PROVIDERS_CLUSTER_API_OBJECTS_H

#include "providers/registry.h"

#define PR_NOTE_ANNOTATION "provreq.x-k8s.io/orders"

/* A delete mark of ours is this and the version of the group whose shrinking it belongs to. */
#define PR_MARK_PREFIX "provreq-"

enum pr_capi_kind {
    PR_CAPI_DEPLOYMENT,
    PR_CAPI_SET,
    PR_CAPI_POOL,
    PR_CAPI_MACHINE,
    PR_CAPI_CLUSTER,
    PR_CAPI_KINDS,
};

struct pr_capi_kind_info {
    const char *name, *plural;
    bool scales; /* it can be a node group */
};

extern const struct pr_capi_kind_info pr_capi_kinds[PR_CAPI_KINDS];

struct pr_capi_view {
    char *api_group;
    char *cluster; /* "namespace/name" of the workload cluster that is served, or NULL */
    char *default_architecture;     /* or NULL */
    json_t *objects[PR_CAPI_KINDS]; /* each by "namespace/name" */
    json_t *selected_sets;          /* those that pass the label filter; NULL without one */
    void *context;
    /* The infrastructure template's status, borrowed; or NULL. */
    const json_t *(*infrastructure)(void *context, const char *namespace_name, const json_t *ref);
    void (*complain)(void *context, const char *message);
};

const char *pr_capi_namespace(const json_t *object);
bool pr_capi_is_selected(const struct pr_capi_view *view, enum pr_capi_kind kind, const char *key);

/* Whether a group may be written to: it is of the served cluster, and neither is paused. */
bool pr_capi_is_ours(const struct pr_capi_view *view, const json_t *object);

/* The caller frees these four. The first is NULL for an object that names no cluster. */
char *pr_capi_cluster_key(const struct pr_capi_view *view, const json_t *object);
char *pr_capi_key(const json_t *object);
struct pr_group *pr_capi_groups(const struct pr_capi_view *view, size_t *count);
char *pr_capi_mark_key(const struct pr_capi_view *view);

/* A new object with only the fields that are read here. */
json_t *pr_capi_trim_machine(const struct pr_capi_view *view, const json_t *machine);

/* Borrowed, or NULL. A group's id is "Kind/namespace/name". */
json_t *pr_capi_find_group(const struct pr_capi_view *view, const char *id,
                           enum pr_capi_kind *kind);

/* In members.c. A new object: by group id, its Machines by the ids that pr_group gives them.
 */
json_t *pr_capi_members(const struct pr_capi_view *view);
int64_t pr_capi_live_count(json_t *machines);
const char *pr_capi_owner_name(const json_t *object, enum pr_capi_kind kind);

enum pr_capi_mark {
    PR_MARK_NONE,    /* none of ours, or the Machine is deleting already */
    PR_MARK_PENDING, /* the write that shrinks the group may still come */
    PR_MARK_PAST,    /* that write has been made, or never can be */
};

enum pr_capi_mark pr_capi_mark_of(const json_t *machine, const char *group_version);

/* In cluster.c: which workload cluster is the one that has these nodes. */
enum pr_capi_evidence {
    PR_CLUSTER_SHOWN,     /* by a provider ID, or named by the operator */
    PR_CLUSTER_SOLE,      /* there is no other, and it has no node yet */
    PR_CLUSTER_ELSEWHERE, /* there is no other, but none of its nodes is here */
    PR_CLUSTER_UNKNOWN,   /* several could be */
    PR_CLUSTER_NONE,      /* there is none */
};

/* `name` is the cluster_name setting, or NULL. The caller frees *key, which is NULL for the last
 * two results. `why` is set for ELSEWHERE and UNKNOWN. */
enum pr_capi_evidence pr_capi_find_cluster(const struct pr_capi_view *view, const char *name,
                                           const struct pr_cluster *nodes, char **key,
                                           struct pr_error *why);

/* In template.c. NULL if the group declares no capacity, or with `err` set, a bad one. */
json_t *pr_capi_template(const json_t *group, const json_t *infrastructure,
                         const char *default_architecture, struct pr_error *err);

#endif
