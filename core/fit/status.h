/* What can keep a pod off a node, and the rules that look at the node alone. */
#ifndef PR_FIT_STATUS_H
#define PR_FIT_STATUS_H

#include "base/buffer.h"
#include "model/internal.h"
#include "model/pod_info.h"
#include "model/quantity.h"

/* In the order in which refusals list them. */
enum pr_reason {
    PR_CAUSE_NONE,
    PR_CAUSE_RESOURCES,
    PR_CAUSE_PORT,
    PR_CAUSE_AFFINITY,
    PR_CAUSE_ANTI_AFFINITY,
    PR_CAUSE_REPELLED,
    PR_CAUSE_SPREAD,
    PR_CAUSE_DISK,
    PR_CAUSE_CLAIM_IN_USE,
    PR_CAUSE_FILTER, /* the status has a pr_filter_reason */
    PR_CAUSE_OTHER_VALUE,
    PR_CAUSE_NO_LABEL,
    PR_CAUSE_NODE_NAME,
    PR_CAUSE_SELECTOR,
    PR_CAUSE_FEATURE,
    PR_CAUSE_TAINT,
    PR_CAUSE_CORDON,
    PR_CAUSE_NOT_READY,
    PR_CAUSE_LEAVING,
    PR_CAUSE_NOT_OFFERED,
};

/* Reads "BEFORE SUBJECT AFTER". */
struct pr_wording {
    const char *before;
    const char *after;
};

enum pr_cure {
    PR_CURE_ROOM,   /* pods that leave, or another kind of node */
    PR_CURE_OBJECT, /* an object that the pod names is made or mended; no node is at fault */
    PR_CURE_NONE,   /* the node will never take the pod */
};

/* One of a filter's own reasons. */
struct pr_filter_reason {
    const char *key; /* unique; refusals list the filters' reasons in this order */
    enum pr_cure cure;
    struct pr_wording in_refusal;
    struct pr_wording of_new_node; /* follows the node group's name */
    /* Or NULL. The selector that the node fails, so that of_new_node can name the label. */
    const struct pr_node_selector *(*selector)(const struct pr_cluster *cluster,
                                               const struct pr_pod_info *pod_info,
                                               const char *subject);
};

/* Why a pod cannot go to a node. */
struct pr_status {
    enum pr_reason reason;
    const char *subject; /* such as a taint's key or a claim's name; interned, or NULL */
    const struct pr_filter_reason *of_filter;
};

#define PR_STATUS_OK ((struct pr_status){ .reason = PR_CAUSE_NONE })

static inline struct pr_status pr_filter_status(const struct pr_filter_reason *reason,
                                                const char *subject)
{
    return (struct pr_status){ PR_CAUSE_FILTER, subject, reason };
}

enum pr_taint_scope {
    PR_TAINTS_ALL,
    PR_TAINTS_WRITTEN, /* those that the Node object shows */
    PR_TAINTS_LASTING, /* not those by which Kubernetes marks a node's condition */
};

bool pr_pod_info_selects(const struct pr_pod_info *pod_info, const struct pr_node *node);

/* The first that keeps the pod off the node, or NULL. */
const struct pr_taint *pr_untolerated_taint(const struct pr_pod_info *pod_info,
                                            const struct pr_node *node, enum pr_taint_scope scope);

/* Whether the node has the label, with `value` unless that is NULL. `key` is interned, or NULL. */
static inline enum pr_reason pr_label_reason(const struct pr_node *node, const char *key,
                                             const char *value)
{
    const char *has = pr_labels_get(node->labels, key);

    if (!has)
        return PR_CAUSE_NO_LABEL;
    return !value || pr_same_text(has, value) ? PR_CAUSE_NONE : PR_CAUSE_OTHER_VALUE;
}

/* By name, labels, declared features and taints. */
struct pr_status pr_node_status(const struct pr_pod_info *pod_info, const struct pr_node *node,
                                enum pr_taint_scope scope);

#endif
