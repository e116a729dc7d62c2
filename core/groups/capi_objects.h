/* Cluster API's objects, read as node groups. No I/O. */
#ifndef PR_GROUPS_CAPI_OBJECTS_H
#define PR_GROUPS_CAPI_OBJECTS_H

#include "groups/provider.h"

#define PR_NOTE_ANNOTATION "provreq.x-k8s.io/orders"

enum pr_capi_kind {
    PR_CAPI_DEPLOYMENT,
    PR_CAPI_SET,
    PR_CAPI_POOL,
    PR_CAPI_MACHINE,
    PR_CAPI_KINDS,
};

extern const char *const pr_capi_kind_names[PR_CAPI_KINDS];
extern const char *const pr_capi_plurals[PR_CAPI_KINDS];

struct pr_capi_view {
    const char *api_group;
    const char *cluster_name;       /* or NULL */
    char *default_architecture;     /* or NULL */
    json_t *objects[PR_CAPI_KINDS]; /* each by "namespace/name" */
    void *context;
    /* The infrastructure template's status, borrowed; or NULL. */
    const json_t *(*infrastructure)(void *context, const char *namespace_name, const json_t *ref);
    /* Whether the label filter lets the object be a group. May be NULL. */
    bool (*is_selected)(void *context, enum pr_capi_kind kind, const char *key);
    void (*complain)(void *context, const char *message);
};

/* The caller frees these three. */
char *pr_capi_key(const json_t *object);
struct pr_group *pr_capi_groups(const struct pr_capi_view *view, size_t *count);
char *pr_capi_mark_key(const struct pr_capi_view *view);

/* A new object with only the fields that are read here. */
json_t *pr_capi_trim_machine(const struct pr_capi_view *view, const json_t *machine);

/* Borrowed, or NULL. A group's id is "Kind/namespace/name". */
json_t *pr_capi_find_group(const struct pr_capi_view *view, const char *id,
                           enum pr_capi_kind *kind);

/* A new object: the group's Machines, by the ids that its pr_group gives them. */
json_t *pr_capi_machines_of(const struct pr_capi_view *view, const char *id);

/* In capi_template.c. NULL if the group declares no capacity, or with `err` set, a bad one. */
json_t *pr_capi_template(const json_t *group, const json_t *infrastructure,
                         const char *default_architecture, struct pr_error *err);

#endif
