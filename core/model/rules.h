/* What pods and nodes say about placement, and whether one such rule matches. Strings are
 * interned, and are "" rather than NULL when absent unless a comment says otherwise. */
#ifndef PR_MODEL_RULES_H
#define PR_MODEL_RULES_H

#include "model/labels.h"

struct pr_footprint;
struct pr_pool;

struct pr_node_term {
    struct pr_selector labels;
    struct pr_selector names; /* matchFields, tested against the node's name */
};

/* Terms are ORed. An empty term, or no term, matches nothing. NULL matches every node. */
struct pr_node_selector {
    const struct pr_node_term *terms;
    size_t count;
    const struct pr_term_index *index; /* or NULL */
};

/* An inverted index from a node's name and labels to the terms that it may match. */
const struct pr_term_index *pr_index_terms(const struct pr_node_selector *selector,
                                           struct pr_pool *pool);

/* The most expressions in terms that the index cannot tell apart, which a node tries one by one. */
size_t pr_node_selector_cost(const struct pr_node_selector *selector);

bool pr_node_selector_matches(const struct pr_node_selector *selector, const char *node_name,
                              const struct pr_labels *labels);

enum pr_effect {
    PR_EFFECT_ANY, /* of a toleration only */
    PR_EFFECT_NO_SCHEDULE,
    PR_EFFECT_PREFER_NO_SCHEDULE,
    PR_EFFECT_NO_EXECUTE,
};

struct pr_taint {
    const char *key;
    const char *value;
    enum pr_effect effect;
};

struct pr_toleration {
    const char *key; /* "" for any */
    const char *value;
    enum pr_effect effect;
    bool any_value; /* operator Exists */
};

const char *pr_effect_name(enum pr_effect effect);

/* Whether any of the tolerations does. */
bool pr_tolerates(const struct pr_toleration *tolerations, size_t count,
                  const struct pr_taint *taint);

/* The same for a pod's, which pr_read_tolerations() has sorted in this order if they are many. */
bool pr_pod_tolerates(const struct pr_toleration *tolerations, size_t count,
                      const struct pr_taint *taint);
int pr_compare_tolerations(const void *left, const void *right);

enum pr_protocol {
    PR_TCP,
    PR_UDP,
    PR_SCTP,
};

struct pr_host_port {
    const char *address; /* NULL for 0.0.0.0 */
    int32_t port;
    enum pr_protocol protocol;
};

/* For qsort(): the order of a footprint's ports. */
int pr_compare_host_ports(const void *left, const void *right);

/* A required term of pod affinity or anti-affinity. matchLabelKeys and mismatchLabelKeys are
 * merged into the selector, and a term that named no namespaces lists its owner's. */
struct pr_pod_term {
    const char *topology_key;
    const struct pr_selector *selector;
    const char *const *namespaces;
    size_t namespace_count;
    const struct pr_selector *namespace_selector; /* or NULL */
};

/* `namespace_labels` are those of the pod's namespace: see pr_cluster_namespace_labels(). */
bool pr_pod_term_matches(const struct pr_pod_term *term, const struct pr_footprint *pod,
                         const struct pr_labels *namespace_labels);

/* A DoNotSchedule constraint, with matchLabelKeys merged into the selector. */
struct pr_spread {
    const char *topology_key;
    const struct pr_selector *selector; /* or NULL */
    int32_t max_skew;
    int32_t min_domains; /* at least 1 */
    bool honor_affinity;
    bool honor_taints;
};

enum pr_mount_kind {
    PR_MOUNT_CLAIM,     /* name: a PVC; also the one made for an existing pod's ephemeral volume */
    PR_MOUNT_EPHEMERAL, /* name: a storage class, or "". Each pod gets a new volume of it. */
    PR_MOUNT_EBS,       /* name: volumeID */
    PR_MOUNT_GCE,       /* name: pdName */
    PR_MOUNT_ISCSI,     /* name: iqn */
    PR_MOUNT_RBD,       /* name: "pool/image" */
    PR_MOUNT_AZURE_DISK,
    PR_MOUNT_CINDER,
    PR_MOUNT_VSPHERE,
    PR_MOUNT_PORTWORX,
};

/* One of a pod's volumes that matters to placement. */
struct pr_mount {
    enum pr_mount_kind kind;
    bool read_only;
    const char *name;
    const char *driver;          /* the CSI driver that an inline disk is migrated to, or NULL */
    const char *const *monitors; /* of PR_MOUNT_RBD */
    size_t monitor_count;
};

/* Whether two pods on one node may not have these inline disks. */
bool pr_mounts_clash(const struct pr_mount *a, const struct pr_mount *b);

#endif
