/* The kinds of Kubernetes object that verdicts depend on. */
#ifndef PR_MODEL_KIND_H
#define PR_MODEL_KIND_H

#include <stdbool.h>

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
    PR_KIND_DAEMON_SET,
    /* The engine keeps these two; the cluster keeps those above. */
    PR_KIND_REQUEST,
    PR_KIND_RESERVATION,
    PR_KIND_COUNT,
};

struct pr_kind_info {
    const char *name;    /* "Pod" */
    const char *group;   /* "" for the core group */
    const char *version; /* the preferred one */
    const char *plural;
    bool namespaced;
};

const struct pr_kind_info *pr_kind_info(enum pr_kind kind);

/* PR_KIND_COUNT for any other kind. The version part of api_version is not compared. */
enum pr_kind pr_kind_named(const char *api_version, const char *name);

#endif
