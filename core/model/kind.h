/* The kinds of Kubernetes object that verdicts depend on. All that sets one apart is in its row of
 * kind.c: their order means nothing. */
#ifndef PR_MODEL_KIND_H
#define PR_MODEL_KIND_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

enum pr_kind {
    PR_KIND_NODE,
    PR_KIND_POD,
    PR_KIND_POD_TEMPLATE,
    PR_KIND_NAMESPACE,
    PR_KIND_LIMIT_RANGE,
    PR_KIND_RUNTIME_CLASS,
    PR_KIND_PRIORITY_CLASS,
    PR_KIND_VOLUME,
    PR_KIND_VOLUME_CLAIM,
    PR_KIND_STORAGE_CLASS,
    PR_KIND_CSI_NODE,
    PR_KIND_CSI_DRIVER,
    PR_KIND_STORAGE_CAPACITY,
    PR_KIND_VOLUME_ATTACHMENT,
    PR_KIND_RESOURCE_SLICE,
    PR_KIND_DEVICE_CLASS,
    PR_KIND_RESOURCE_CLAIM,
    PR_KIND_CLAIM_TEMPLATE,
    PR_KIND_DEVICE_TAINT_RULE,
    PR_KIND_DAEMON_SET,
    PR_KIND_RESOURCE_QUOTA,
    PR_KIND_MUTATING_WEBHOOKS,
    PR_KIND_VALIDATING_WEBHOOKS,
    PR_KIND_MUTATING_POLICY,
    PR_KIND_VALIDATING_POLICY,
    PR_KIND_WORKLOAD,
    PR_KIND_TOPOLOGY,
    PR_KIND_REQUEST,
    PR_KIND_RESERVATION,
    PR_KIND_COUNT,
};

typedef uint64_t pr_kind_mask;
#define PR_KIND_BIT(kind) ((pr_kind_mask)1 << (kind))

/* Which requests have to wait while a kind cannot be read. */
enum pr_needed_by {
    PR_NEEDED_BY_ALL,
    PR_NEEDED_BY_USERS,    /* those with a pod for which the row's `is_used_by` holds */
    PR_NEEDED_BY_SCALE_UP, /* those that need new nodes */
    PR_NEEDED_BY_NONE,
};

/* Which waiting requests are tried again when an object of a kind changes. */
enum pr_requeues {
    PR_REQUEUES_ALL,
    PR_REQUEUES_NONE,
    PR_REQUEUES_BY_NAME,   /* those with a pod set that names the object */
    PR_REQUEUES_BY_FILTER, /* those that a filter concerns whose row lists the kind */
    PR_REQUEUES_RELATIONAL /* those that wait on rules between pods, or on their plugin */
};

enum pr_kind_state {
    PR_KIND_READABLE, /* also if it is not served, and so has no objects */
    PR_KIND_FORBIDDEN,
    PR_KIND_FAILING,
};

struct pr_kind_info {
    const char *name;    /* "Pod" */
    const char *group;   /* "" for the core group */
    const char *version; /* the preferred one */
    const char *plural;
    const struct pr_decoder *decoder; /* NULL for nodes, pods and requests, which are kept apart */
    bool namespaced;
    bool is_request;         /* the engine keeps it, and not the cluster */
    bool busy;               /* many or often changing: its watch gets a connection of its own */
    bool must_be_served;     /* else a 404 means that there are none */
    bool empty_if_forbidden; /* a 403 means the same */
    bool affects_admission;  /* its objects have a say in what becomes of a new pod */
    const char *old_versions[2]; /* tried in turn where `version` is not served; or NULL */
    const char *crd;             /* the arguments of `kubectl apply` that install it; or NULL */
    enum pr_needed_by needed_by;
    bool (*is_used_by)(const json_t *pod_spec);
    enum pr_requeues requeues;
};

const struct pr_kind_info *pr_kind_info(enum pr_kind kind);

/* PR_KIND_COUNT for any other kind. The version part of api_version is not compared. */
enum pr_kind pr_kind_named(const char *api_version, const char *name);

#endif
