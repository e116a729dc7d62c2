/* What the files of core/model that keep the cluster share with each other and nobody else. */
#ifndef PR_MODEL_PRIVATE_H
#define PR_MODEL_PRIVATE_H

#include "model/internal.h"
#include "model/selectors.h"

struct pr_node_record {
    const char *name;
    pr_node_id id;
    uint32_t pins;
    uint32_t list; /* its kind's number in `lists` when it was last put */
    uint32_t static_pod_count;
    struct pr_ranked_pod *static_pods;
    uint64_t digest;            /* of all that placement reads */
    struct pr_pool pool;        /* owns the labels and taints */
    struct pr_node_facts facts; /* the resource version is allocated, other strings interned */
};

enum {
    PR_MAX_DICTIONARIES = 32
};

struct pr_cluster_indexes {
    struct pr_cluster_observer observer;
    struct pr_table records;       /* by name */
    struct pr_table pods;          /* by uid */
    struct pr_table resources;     /* by interned name */
    uint32_t lists[PR_KIND_COUNT]; /* how many have begun; a pod has room for one bit only */
    bool columns_are_stale;
    struct pr_bitmap free_nodes, free_lists;
    size_t timed_pods; /* those whose lifetime has an end */
    size_t node_capacity;
    size_t list_count;
    uint32_t *ranks;                                         /* NULL while they are stale */
    struct pr_dictionary *dictionaries[PR_MAX_DICTIONARIES]; /* the latest used first */
    size_t dictionary_count;
};

/* The kept kinds that storage.h does not show. */
struct pr_namespace {
    struct pr_object meta;
    const struct pr_labels *labels;
    const char *node_selector, *tolerations; /* its annotations for new pods, or NULL */
    bool restricts;                          /* it has rules by which admission may reject a pod */
};

/* A DaemonSet, LimitRange or RuntimeClass: the part that is used, as compact JSON. */
struct pr_document {
    struct pr_object meta;
    const char *text;
};

struct pr_template {
    struct pr_object meta;
    const char *text;     /* as in a document */
    const char *abridged; /* see pr_cluster_abridged_template() */
    uint64_t digest;      /* of all of it, and not only of the part that is kept */
    struct pr_template_terms terms;
    const struct pr_labels *labels; /* of its pods, as admission sees them */
    bool is_good_pod;               /* it has passed pr_check_pod() */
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

static inline void pr_mark(struct pr_bitmap *set, uint32_t id, bool member)
{
    (member ? pr_bitmap_set : pr_bitmap_clear)(set, id);
}

static inline void pr_tell_node(const struct pr_cluster *cluster, pr_node_id node,
                                enum pr_node_change change)
{
    const struct pr_cluster_observer *observer = &cluster->indexes->observer;

    if (observer->node)
        observer->node(observer->context, node, change);
}

/* footprint.c: a reference, even after a fault. `status` may be NULL. */
const struct pr_footprint *pr_read_footprint(const struct pr_field *spec,
                                             const struct pr_field *status,
                                             const struct pr_owner *owner);
const struct pr_footprint *pr_read_pod_footprint(const struct pr_field *metadata,
                                                 const struct pr_field *spec,
                                                 const struct pr_field *status);

/* traits.c. The first reads a pod's spec or a stored footprint. It returns a reference, even after
 * a fault, and puts nothing in the reader's pool. The last adds its keys to a stored footprint. */
const struct pr_traits *pr_read_traits(const struct pr_field *parent, const struct pr_owner *owner,
                                       bool is_stored);
void pr_traits_unref(const struct pr_traits *traits);
void pr_traits_to_json(const struct pr_traits *traits, json_t *stored);

/* taints.c. The first sets the node's taints and its cordon. The second adds the two tolerations
 * that admission gives to every pod. */
void pr_read_taints(const struct pr_field *spec, struct pr_node *node);
const struct pr_toleration *pr_read_tolerations(const struct pr_field *parent, size_t *count);

/* node_ids.c */
void pr_node_ids_free(struct pr_cluster *cluster);
void pr_node_record_clear(struct pr_node_record *record);
void pr_node_release_if_unused(struct pr_cluster *cluster, pr_node_id id);

/* node_codes.c. The arrays must be freed when the nodes' capacity grows. */
void pr_node_codes_update(struct pr_cluster *cluster, pr_node_id id);
void pr_node_codes_free(struct pr_cluster *cluster);

/* occupants.c. A negative count takes away at most what is there. */
void pr_occupy(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
               enum pr_role role, int64_t count);
void pr_drop_planned_pods(struct pr_cluster *cluster, pr_node_id id);
void pr_occupants_free(struct pr_cluster *cluster);

/* columns.c. `map` is of quantities, or NULL for none. An addition follows that of the occupant. */
void pr_columns_resize(struct pr_cluster *cluster, size_t old_capacity, size_t capacity);
void pr_node_set_allocatable(struct pr_cluster *cluster, pr_node_id id, const struct pr_field *map);
void pr_columns_add(struct pr_cluster *cluster, pr_node_id id, const struct pr_footprint *footprint,
                    enum pr_role role, int64_t count);
void pr_columns_free(struct pr_cluster *cluster);

/* nodes.c, pods.c and objects.c. A sweep removes what was not put since the list began. */
void pr_nodes_put(struct pr_cluster *cluster, const struct pr_field *root);
void pr_nodes_remove(struct pr_cluster *cluster, const json_t *object);
void pr_nodes_sweep(struct pr_cluster *cluster);
json_t *pr_node_own_allocatable(const struct pr_cluster *cluster, pr_node_id id); /* new */
void pr_node_set_state(struct pr_cluster *cluster, pr_node_id id, enum pr_node_state state);
void pr_node_read_placement(struct pr_cluster *cluster, pr_node_id id, const struct pr_field *root,
                            const char *hostname); /* or NULL to keep the object's label */
void pr_node_make_absent(struct pr_cluster *cluster, pr_node_id id);

void pr_pods_put(struct pr_cluster *cluster, const struct pr_field *root);
void pr_pods_remove(struct pr_cluster *cluster, const json_t *object);
void pr_pods_unmark(struct pr_cluster *cluster);
void pr_pods_sweep(struct pr_cluster *cluster);
void pr_pods_free(struct pr_cluster *cluster);

void pr_objects_put(struct pr_cluster *cluster, enum pr_kind kind, const struct pr_field *root);
void pr_objects_remove(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object);
void pr_objects_sweep(struct pr_cluster *cluster, enum pr_kind kind);
void pr_tell_object(const struct pr_cluster *cluster, enum pr_kind kind,
                    const struct pr_object *object);
void pr_objects_free(struct pr_cluster *cluster);

/* How one kind is kept. Its row in kind.c points to this. */
struct pr_decoder {
    size_t size; /* of its struct */
    /* What `read` looks at. An object is read again only if the values there have changed; or,
     * with no paths, if `digest` has. */
    const char *const *paths;
    uint64_t (*digest)(const json_t *object);
    /* Fills in all but `meta`, which is set already. */
    void (*read)(const struct pr_field *root, void *object);
    /* Or NULL. Updates what is derived from such objects, once the table has changed. Either may be
     * NULL. Returns whether the observer is to be told of the object. */
    bool (*index)(struct pr_cluster *cluster, void *before, void *after);
};

extern const struct pr_decoder pr_volume_decoder, pr_claim_decoder, pr_storage_class_decoder,
    pr_csi_node_decoder, pr_csi_driver_decoder, pr_capacity_decoder, pr_attachment_decoder,
    pr_template_decoder, pr_daemon_set_decoder, pr_namespace_decoder, pr_limit_range_decoder,
    pr_runtime_class_decoder, pr_priority_class_decoder, pr_hooks_decoder, pr_quota_decoder,
    pr_workload_decoder, pr_topology_decoder;

/* storage.c: the spec of a claim or of a claim template. */
void pr_read_claim_spec(const struct pr_field *root, struct pr_claim *claim);

/* documents.c. The first takes over `value`, and gives text in the reader's pool. The others give a
 * new reference; the last, of a pod, only what placement uses. */
const char *pr_document_text(const struct pr_reader *reader, json_t *value);
json_t *pr_document_load(const char *text);
json_t *pr_prune_pod(const json_t *pod);

/* pod_info.c: notes the faults in a pod's types and values, and nothing that admission decides. */
void pr_check_pod(const struct pr_field *pod);

#endif
