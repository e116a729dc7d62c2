/* The storage objects that placement reads. Strings are interned, and NULL when absent or "". */
#ifndef PR_MODEL_STORAGE_H
#define PR_MODEL_STORAGE_H

#include "model/rules.h"

/* How every kept object but a node or pod begins. */
struct pr_object {
    const char *namespace_name; /* "" for a kind that has none */
    const char *name;
};

enum pr_access_mode {
    PR_READ_WRITE_ONCE = 1,
    PR_READ_ONLY_MANY = 2,
    PR_READ_WRITE_MANY = 4,
    PR_READ_WRITE_ONCE_POD = 8,
};

/* PR_KIND_VOLUME */
struct pr_volume {
    struct pr_object meta;
    const struct pr_labels *labels;
    const struct pr_node_selector *node_affinity; /* or NULL */
    const char *class_name;
    const char *attributes_class;
    const char *driver; /* its CSI driver, or the one that it is migrated to */
    const char *handle;
    const char *claim_namespace; /* these three are spec.claimRef */
    const char *claim_name;
    const char *claim_uid;
    int64_t capacity;
    unsigned access_modes;
    bool block;
    bool available; /* in phase Available, or with no phase and no claim */
    bool deleting;
};

/* PR_KIND_VOLUME_CLAIM, and the template of an ephemeral volume */
struct pr_claim {
    struct pr_object meta;
    const char *uid;
    const char *class_name;
    const char *attributes_class;
    const char *volume_name;
    const char *selected_node;
    const struct pr_selector *selector; /* NULL takes any volume */
    int64_t request;
    unsigned access_modes;
    bool block;
    bool bound; /* it has a volume_name and the bind-completed annotation */
    bool lost;
    bool deleting;
};

/* PR_KIND_STORAGE_CLASS */
struct pr_storage_class {
    struct pr_object meta;
    const char *provisioner;
    const char *driver; /* the provisioner, or the CSI driver that it is migrated to */
    const struct pr_node_selector *topologies; /* allowedTopologies; NULL allows every node */
    int64_t created;
    bool waits_for_consumer;
    bool provisions; /* it has a provisioner other than kubernetes.io/no-provisioner */
    bool is_default;
};

struct pr_attach_limit {
    const char *driver;
    int64_t count; /* -1 for a driver that is installed and sets no limit */
};

/* PR_KIND_CSI_NODE, named as its node */
struct pr_csi_node {
    struct pr_object meta;
    const struct pr_attach_limit *limits;
    size_t limit_count;
};

/* PR_KIND_CSI_DRIVER */
struct pr_csi_driver {
    struct pr_object meta;
    bool tracks_capacity;
    bool required_on_node; /* preventPodSchedulingIfMissing */
};

/* PR_KIND_STORAGE_CAPACITY */
struct pr_storage_capacity {
    struct pr_object meta;
    const char *class_name;
    const struct pr_selector *nodes; /* NULL selects none */
    int64_t largest;                 /* maximumVolumeSize, else capacity, else -1 */
};

/* PR_KIND_VOLUME_ATTACHMENT */
struct pr_attachment {
    struct pr_object meta;
    const char *node_name;
    const char *driver;
    const char *volume_name;
};

#endif
