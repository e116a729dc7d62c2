/* The cluster's layout, for code that must read it fast. Only core/model writes to it. Pointers
 * into it last until the cluster next changes, holds and planned nodes included. */
#ifndef PR_MODEL_INTERNAL_H
#define PR_MODEL_INTERNAL_H

#include "model/cluster.h"
#include "model/pool.h"
#include "model/score_cache.h"
#include "model/storage.h"

enum pr_role {
    PR_ROLE_RUNNING,
    PR_ROLE_TERMINATING, /* whoever owns it */
    PR_ROLE_DAEMON,      /* of a DaemonSet, or a mirror pod */
    PR_ROLE_PLANNED,     /* will start with a planned node */
    PR_ROLE_BOOKED,
};

/* A node has one for each pair of footprint and role, in no particular order. */
struct pr_occupant {
    const struct pr_footprint *footprint;
    int64_t count : 56; /* above 0 */
    uint64_t role : 8;  /* enum pr_role */
};

/* A pod that a node lists singly. It holds a reference. */
struct pr_ranked_pod {
    const struct pr_footprint *footprint;
    int32_t priority;
};

enum pr_node_state {
    PR_NODE_ABSENT, /* only its name is known, from a pod or a pin; or the id is free */
    PR_NODE_READY,
    PR_NODE_NOT_READY,
    PR_NODE_LEAVING, /* being deleted, or removed by an autoscaler */
    PR_NODE_UNREADABLE,
    PR_NODE_PLANNED,
};

/* What the CSINode and CSIStorageCapacity objects of a planned node will say. */
struct pr_planned_storage {
    struct pr_csi_node csi;
    const struct pr_storage_capacity *capacities; /* of this node alone; they have no selector */
    size_t capacity_count;
};

struct pr_node {
    const char *name; /* interned; NULL while the id is free */
    const struct pr_labels *labels;
    /* A cordoned node has node.kubernetes.io/unschedulable:NoSchedule here even if its object
     * lacks that taint. `cordon_implied` then says that the last taint is this addition. */
    const struct pr_taint *taints;
    size_t taint_count;
    const char *taint_set; /* the same for nodes with the same taints and cordon; NULL for none */
    struct pr_amount *allocatable; /* by name; none is 0 */
    size_t allocatable_count;
    struct pr_occupant *occupants;
    size_t occupant_count;
    struct pr_ranked_pod *nominees;    /* pending pods, which are in no column and no presence */
    struct pr_ranked_pod *expendables; /* running pods below the priority cutoff */
    uint32_t nominee_count, expendable_count;
    const struct pr_planned_storage *storage; /* of a planned node; or NULL */
    enum pr_node_state state;
    uint8_t features; /* of enum pr_node_feature */
    bool unschedulable;
    bool cordon_implied;
    struct pr_node_record *record; /* private to core/model */
};

enum {
    PR_MAX_COLUMNS = 32
};

/* One of the most widely offered resources. The arrays are indexed by node id. Every
 * value is from 0 to INT64_MAX, where sums stop: subtract `used` and `held` one at a time. */
struct pr_column {
    const char *resource; /* interned */
    int64_t *allocatable;
    int64_t *used;    /* by every role but PR_ROLE_BOOKED */
    int64_t *held;    /* by PR_ROLE_BOOKED */
    int64_t *daemons; /* the part of `used` by PR_ROLE_DAEMON and PR_ROLE_PLANNED */
    struct pr_score_cache score_cache;
};

/* The nodes on which a footprint is an occupant, each once. See pr_presence_nodes(). */
struct pr_presence {
    const struct pr_footprint *footprint; /* NULL for an id that is on no node here */
    uint32_t node_count;
    uint32_t place; /* the node if there is one, else an index into node_lists */
};

/* Sorted by namespace and name. Each item is the struct of its kind: see storage.h. */
struct pr_objects {
    void **items;
    size_t count;
};

struct pr_cluster {
    struct pr_node *nodes; /* by id */
    size_t node_limit;     /* above every id */
    pr_node_id *by_name;   /* every id in use, absent and planned nodes too */
    size_t named_count;
    struct pr_bitmap existing, ready, planned, counted_twice;
    struct pr_bitmap nominated; /* nodes with nominees */
    struct pr_bitmap with_expendables;
    int32_t expendable_cutoff;
    long kubelet_minor; /* of the newest kubelet seen, or 0; the API server is no older */

    struct pr_column columns[PR_MAX_COLUMNS]; /* by name */
    size_t column_count;

    struct pr_presence *presences; /* by footprint id */
    size_t presence_limit;
    pr_node_id **node_lists;
    /* The ids of present footprints that have anti-affinity, host ports, mounts. */
    struct pr_bitmap with_anti_affinity, with_ports, with_mounts;

    struct pr_objects objects[PR_KIND_COUNT];
    struct pr_devices *devices;         /* or NULL; see devices/devices.h */
    struct pr_cluster_indexes *indexes; /* private to core/model */

    /* Whose device claims are whose: see cluster.h. */
    struct pr_pool placeholder_namespaces;
    bool (*takes_place)(void *context, const char *pod_uid, pr_node_id node);
    void *takes_place_context;
};

static inline const pr_node_id *pr_presence_nodes(const struct pr_cluster *cluster,
                                                  const struct pr_presence *presence)
{
    return presence->node_count > 1 ? cluster->node_lists[presence->place] : &presence->place;
}

void pr_occupants_prefetch(const struct pr_node *node);

/* Gives the columns to the resources that most nodes offer now, so that scoring does not depend
 * on the order of arrival. It does something only on its first call after a node has changed. */
void pr_cluster_choose_columns(const struct pr_cluster *cluster);

/* `resource` is interned. */
int64_t pr_node_allocatable(const struct pr_node *node, const char *resource);

/* `resource` is interned. NULL for one that few nodes offer, or none: ask pr_node_room(). */
static inline const struct pr_column *pr_cluster_column(const struct pr_cluster *cluster,
                                                        const char *resource)
{
    for (size_t i = 0; i < cluster->column_count; i++)
        if (cluster->columns[i].resource == resource)
            return &cluster->columns[i];
    return NULL;
}

/* By node id: its index in by_name. Worked out again only after names came or went. */
const uint32_t *pr_cluster_name_ranks(const struct pr_cluster *cluster);

/* By node id, a number below `count` for each value, and 0 for none. The numbers depend on the
 * cluster's past, and last only until these two functions are next called. */
struct pr_node_codes {
    const uint32_t *by_node;
    size_t count;
};

struct pr_node_codes pr_cluster_label_codes(const struct pr_cluster *cluster,
                                            const char *key); /* interned, not NULL */
struct pr_node_codes pr_cluster_taint_codes(const struct pr_cluster *cluster);

/* The struct of that kind, or NULL. The names need not be interned, and `name` may be NULL.
 * `namespace_name` is ignored for a kind that has none. */
const void *pr_cluster_object(const struct pr_cluster *cluster, enum pr_kind kind,
                              const char *namespace_name, const char *name);

/* The same by position: among the namespace's objects, or all if it is NULL. NULL past the last. */
const void *pr_cluster_object_at(const struct pr_cluster *cluster, enum pr_kind kind,
                                 const char *namespace_name, size_t index);

/* The node's CSINode, real or foreseen; or NULL. */
const struct pr_csi_node *pr_node_csi(const struct pr_cluster *cluster, pr_node_id id);

/* NULL for an unknown namespace. A known one has kubernetes.io/metadata.name. */
const struct pr_labels *pr_cluster_namespace_labels(const struct pr_cluster *cluster,
                                                    const char *namespace_name);

#endif
