/* What the files of core/model that keep the cluster share with each other and nobody else. */
#ifndef PR_MODEL_PRIVATE_H
#define PR_MODEL_PRIVATE_H

#include "model/internal.h"
#include "model/selectors.h"

enum pr_node_fact {
    PR_FACT_PROVIDER_ID,
    PR_FACT_KEEP_FROM_AUTOSCALER,
    PR_FACT_KEEP_FROM_KARPENTER,
    PR_FACT_KEPT_BY_PROVREQ,
    PR_FACT_COUNT,
};

struct pr_node_record {
    const char *name;
    pr_node_id id;
    uint32_t pins;
    uint32_t tenants;
    bool listed;
    uint64_t digest;                         /* of all that placement reads */
    struct pr_pool pool;                     /* owns the labels and taints */
    const struct pr_footprint **static_pods; /* their occupants hold the references */
    size_t static_pod_count;
    char *resource_version;
    pr_millis created;
    const char *facts[PR_FACT_COUNT]; /* interned */
};

enum {
    PR_MAX_CODE_BOOKS = 16
};

struct pr_cluster_books {
    struct pr_cluster_observer observer;
    struct pr_table records;   /* by name */
    struct pr_table pods;      /* by uid */
    struct pr_table resources; /* by interned name */
    bool columns_are_stale;
    struct pr_bitmap free_nodes, free_lists;
    size_t timed_pods; /* those whose lifetime has an end */
    size_t node_capacity;
    size_t list_count;
    uint32_t *ranks;                                    /* NULL while they are stale */
    struct pr_code_book *code_books[PR_MAX_CODE_BOOKS]; /* the latest used first */
    size_t code_book_count;
};

/* The kept kinds that storage.h does not show. */
struct pr_namespace {
    struct pr_object meta;
    const struct pr_labels *labels;
    const char *node_selector, *tolerations; /* its annotations for new pods, or NULL */
    bool restricts;                          /* it has rules by which admission may reject a pod */
};

struct pr_priority_class {
    struct pr_object meta;
    int32_t value;
    bool is_default;
    bool never_preempts;
};

/* A PodTemplate, DaemonSet, LimitRange or RuntimeClass: the part that is used, as compact JSON. */
struct pr_document {
    struct pr_object meta;
    const char *text;
    bool is_good_pod; /* it has passed pr_check_pod() */
};

struct pr_template {
    struct pr_document document;
    uint64_t digest; /* of all of it, and not only of the part that is kept */
    struct pr_template_terms terms;
    bool asks_extended;
    bool has_pod_limits;
    bool needs_permit;   /* it names something that admission looks up and we do not watch */
    bool is_of_real_pod; /* Kueue copied it from a pod, which has been admitted already */
};

static inline const char *pr_read_namespace(const struct pr_field *metadata)
{
    const char *name = pr_read_text(metadata, "namespace");

    return name ? name : "default";
}

/* footprint.c: a reference, even after a fault. `status` may be NULL. */
const struct pr_footprint *pr_read_footprint(const struct pr_field *spec,
                                             const struct pr_field *status,
                                             const struct pr_owner *owner);
const struct pr_footprint *pr_read_pod_footprint(const struct pr_field *metadata,
                                                 const struct pr_field *spec,
                                                 const struct pr_field *status);

/* node_ids.c */
void pr_node_ids_init(struct pr_cluster *cluster);
void pr_node_ids_free(struct pr_cluster *cluster);
void pr_node_release_if_unused(struct pr_cluster *cluster, pr_node_id id);

/* node_codes.c. The arrays must be freed when the nodes' capacity grows. */
void pr_node_codes_update(struct pr_cluster *cluster, pr_node_id id);
void pr_node_codes_free(struct pr_cluster *cluster);

/* cluster.c */
void pr_tell_node(const struct pr_cluster *cluster, pr_node_id node, enum pr_node_change change);

/* occupants.c. A negative count takes away at most what is there. */
void pr_occupy(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
               enum pr_role role, int64_t count);
void pr_occupants_prefetch(const struct pr_node *node);
void pr_nominate(struct pr_cluster *cluster, pr_node_id id, struct pr_nominee nominee);
void pr_unnominate(struct pr_cluster *cluster, pr_node_id id, struct pr_nominee nominee);
void pr_occupants_free(struct pr_cluster *cluster);

/* columns.c. `map` is of quantities, or NULL for none. An addition follows that of the occupant. */
void pr_columns_init(struct pr_cluster *cluster);
void pr_columns_resize(struct pr_cluster *cluster, size_t old_capacity, size_t capacity);
void pr_node_set_allocatable(struct pr_cluster *cluster, pr_node_id id, const struct pr_field *map);
void pr_columns_add(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
                    enum pr_role role, int64_t count);
void pr_columns_free(struct pr_cluster *cluster);

/* template_node.c. The second gives a planned node what its template has beyond a Node's fields. */
void pr_node_count_static_pod(struct pr_node_record *record, const struct pr_footprint *pod,
                              int change);
void pr_node_complete_plan(struct pr_cluster *cluster, pr_node_id id, const json_t *template);

/* expendable.c */
void pr_expendable_add(struct pr_cluster *cluster, pr_node_id id, struct pr_expendable pod);
void pr_expendable_remove(struct pr_cluster *cluster, pr_node_id id, struct pr_expendable pod);

/* nodes.c, pods.c and objects.c. A sweep removes what was not put since the unmarking. */
void pr_nodes_put(struct pr_cluster *cluster, const struct pr_field *root);
void pr_nodes_remove(struct pr_cluster *cluster, const json_t *object);
void pr_nodes_unmark(struct pr_cluster *cluster);
void pr_nodes_sweep(struct pr_cluster *cluster);
json_t *pr_node_own_allocatable(const struct pr_cluster *cluster, pr_node_id id); /* new */
void pr_node_record_clear(struct pr_node_record *record);

void pr_pods_init(struct pr_cluster *cluster);
void pr_pods_put(struct pr_cluster *cluster, const struct pr_field *root);
void pr_pods_remove(struct pr_cluster *cluster, const json_t *object);
void pr_pods_unmark(struct pr_cluster *cluster);
void pr_pods_sweep(struct pr_cluster *cluster);
void pr_pods_free(struct pr_cluster *cluster);

void pr_objects_put(struct pr_cluster *cluster, enum pr_kind kind, const struct pr_field *root);
void pr_objects_remove(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object);
void pr_objects_unmark(struct pr_cluster *cluster, enum pr_kind kind);
void pr_objects_sweep(struct pr_cluster *cluster, enum pr_kind kind);
void pr_objects_free(struct pr_cluster *cluster);

/* The index of the first object that is not before this one. */
size_t pr_objects_position(const struct pr_objects *objects, const char *namespace_name,
                           const char *name);

/* How one kind is kept: see storage.c and documents.c. */
struct pr_decoder {
    size_t size; /* of its struct */
    /* Changes whenever what `read` takes from the object does. */
    uint64_t (*digest)(const json_t *object);
    /* Fills in all but `meta`, which is set already. */
    void (*read)(const struct pr_field *root, void *object);
    /* Or NULL. Updates what is derived from such objects, once the table has changed. Either may be
     * NULL. Returns whether the observer is to be told of the object. */
    bool (*index)(struct pr_cluster *cluster, void *before, void *after);
};

extern const struct pr_decoder pr_volume_decoder, pr_claim_decoder, pr_storage_class_decoder,
    pr_csi_node_decoder, pr_csi_driver_decoder, pr_capacity_decoder, pr_attachment_decoder;
extern const struct pr_decoder pr_template_decoder, pr_daemon_set_decoder, pr_namespace_decoder,
    pr_limit_range_decoder, pr_runtime_class_decoder, pr_priority_class_decoder;

extern const struct pr_decoder pr_hooks_decoder, pr_quota_decoder, pr_workload_decoder;

/* admission_scope.c: all but the document. */
void pr_read_admission_facts(const struct pr_field *root, struct pr_template *template);

/* storage.c: the spec of a claim or of a claim template. */
void pr_read_claim_spec(const struct pr_field *root, struct pr_claim *claim);

/* documents.c. The first gives a new reference; the second, of a pod, only what placement uses. */
json_t *pr_document_load(const struct pr_document *document);
json_t *pr_prune_pod(const json_t *pod);

/* pod_info.c: notes the faults in a pod's types and values, and nothing that admission decides. */
void pr_check_pod(const struct pr_field *pod);

#endif
