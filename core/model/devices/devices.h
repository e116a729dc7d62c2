/* Dynamic Resource Allocation: the devices that drivers publish, and the claims on them. Strings
 * are interned, and NULL when absent. Only core/model writes to any of it. */
#ifndef PR_MODEL_DEVICES_DEVICES_H
#define PR_MODEL_DEVICES_DEVICES_H

#include "cel/cel.h"
#include "model/internal.h"

/* The API server's limits. */
enum {
    PR_MAX_CLAIM_DEVICES = 32,
    PR_MAX_CLAIM_PODS = 256,
};

/* A CEL expression with its cached verdict for each device. Equal ones are one shared object. */
struct pr_device_selector;

struct pr_device_selectors {
    struct pr_device_selector *const *items;
    size_t count;
};

/* A capacity, or a counter of the set `set`. In thousandths. */
struct pr_device_amount {
    const char *set;
    const char *name;
    int64_t value;
};

/* With its requestPolicy. `min`, `max` and `step` are 0 where absent. */
struct pr_device_capacity {
    const char *name;
    int64_t value;
    int64_t unasked; /* what a share takes that names no amount */
    int64_t min, max, step;
    const int64_t *valid_values;
    size_t valid_count;
};

/* Which nodes can use a device. With neither, all can. */
struct pr_device_reach {
    const char *node_name;
    const struct pr_node_selector *selector;
};

/* All of a device but its name and its attributes' values. Equal ones are one shared object. */
struct pr_device_type {
    const char *text;              /* those fields, as JSON */
    const char *const *attributes; /* "domain/name", sorted */
    size_t attribute_count;
    const struct pr_device_capacity *capacities;
    size_t capacity_count;
    const struct pr_device_amount *counters; /* that it consumes */
    size_t counter_count;
    const struct pr_taint *taints; /* those that bar it */
    size_t taint_count;
    struct pr_device_reach reach; /* under perDeviceNodeSelection */
    const char *unjudged;         /* a field whose rules are not known here */
    bool shareable;               /* allowMultipleAllocations */
    bool binds_to_node;
    bool has_binding_conditions;
};

struct pr_device {
    const char *name;
    const struct pr_device_type *type;
    const char **values; /* of the type's attributes, as JSON: equal values are equal pointers */
    struct pr_resource_slice *slice;
    uint32_t id; /* small and dense over all clusters, for bitmaps */
    /* While it is offered: its entry in the pool's usage, that of its first capacity, and where
     * the entries of its counters are listed in the pool's `counter_entries`. */
    uint32_t entry, first_capacity, first_counter;
};

/* PR_KIND_RESOURCE_SLICE */
struct pr_resource_slice {
    struct pr_object meta;
    const char *driver;
    const char *pool_name;
    int64_t generation;
    int64_t slice_count;
    struct pr_device_reach reach;
    struct pr_device *devices;
    size_t device_count;
    const struct pr_device_amount *counters;
    size_t counter_count;
    bool faulty;
    struct pr_device_pool *pool;
    pr_node_id node; /* of reach.node_name, or PR_NO_NODE */
};

/* One entry of an allocation, other than for admin access. */
struct pr_device_result {
    const char *driver, *pool_name, *device_name;
    const struct pr_device_amount *consumed;
    size_t consumed_count;
    bool is_share;
};

/* A device's entry in `usage` counts its shares, and this for each claim that has all of it. */
#define PR_WHOLE_DEVICE (INT64_C(1) << 32)

struct pr_device_pool {
    const char *driver, *name;
    uint32_t id;                       /* small and dense */
    struct pr_resource_slice **slices; /* the highest generation first, then by name */
    size_t slice_count;
    size_t current_count; /* of the highest generation */
    /* What it offers, by the names' addresses: nothing if it is incomplete or invalid. */
    struct pr_device **devices;
    size_t device_count;
    const char *fault; /* "incomplete", "invalid" or NULL; not interned */
    /* One entry for each device, each counter and each capacity of a shareable device. */
    int64_t *usage, *limits;
    size_t entry_count;
    uint32_t *counter_entries;
    const struct pr_device_result **results;
    size_t result_count;
    uint32_t idle; /* at most so many more devices or shares can be had */
    bool has_binding_conditions;
    bool is_network;  /* some slice has no nodeName */
    bool spans_nodes; /* or they name several nodes */
};

/* One request, or one alternative of a firstAvailable. */
struct pr_device_request {
    const char *name; /* "request" or "request/alternative" */
    const char *class_name;
    struct pr_device_selectors selectors;
    const struct pr_toleration *tolerations;
    size_t toleration_count;
    const struct pr_device_amount *capacities;
    size_t capacity_count;
    size_t count;         /* 0 for allocationMode All */
    size_t end;           /* the index after the last alternative of its request */
    uint32_t constraints; /* a bit for each that applies to it */
    bool admin_access;
};

struct pr_device_constraint {
    const char *attribute;
    bool distinct;
};

/* A claim's spec.devices. Equal ones are one shared object. */
struct pr_claim_spec {
    const char *text; /* as JSON */
    const struct pr_device_request *requests;
    size_t request_count;
    const struct pr_device_constraint *constraints;
    size_t constraint_count;
    const char *unjudged; /* what is wrong with it, or a field whose rules are not known here */
};

/* PR_KIND_DEVICE_CLASS */
struct pr_device_class {
    struct pr_object meta;
    struct pr_device_selectors selectors;
    const char *extended_resource;
    pr_millis created;
    bool serves; /* it is the one that pr_class_serving() gives for its resource */
    bool faulty;
};

/* PR_KIND_CLAIM_TEMPLATE */
struct pr_claim_template {
    struct pr_object meta;
    const struct pr_claim_spec *spec;
};

/* PR_KIND_RESOURCE_CLAIM */
struct pr_resource_claim {
    struct pr_object meta;
    const struct pr_claim_spec *spec;
    const struct pr_device_result *results;
    struct pr_device_reach reach; /* of its allocation */
    const char *owner;            /* the uid of the pod that it was made for */
    uint32_t result_count;
    uint32_t reserved_count;
    uint32_t in_flight; /* its index in that list plus 1, or 0 */
    bool allocated;
    bool deleting;
    bool for_extended_resource;
    bool settled; /* it has been seen allocated while its owner was bound */
};

/* PR_KIND_DEVICE_TAINT_RULE. An absent field matches every device. */
struct pr_device_taint_rule {
    struct pr_object meta;
    const char *driver, *pool_name, *device_name, *class_name;
    struct pr_device_selectors selectors;
    const struct pr_taint *taint; /* NULL if its effect bars nothing */
};

struct pr_node_devices {
    struct pr_device_pool **pools; /* in the scheduler's order, without network pools */
    uint32_t pool_count;
    uint32_t idle;       /* the sum of theirs */
    const char **served; /* the extended resources that it has only through a DeviceClass */
    size_t served_count;
    struct pr_planned_slice *planned;
};

/* cluster->devices, which is NULL until the first slice, class or claim. */
struct pr_devices {
    struct pr_node_devices *nodes; /* by node id; see pr_node_devices() */
    size_t node_count;
    struct pr_device_pool **network_pools; /* in the scheduler's order */
    uint32_t network_pool_count;
    struct pr_table pools; /* by driver and name */
    struct pr_bitmap free_pool_ids;
    uint32_t pool_limit; /* above every pool's id */
    /* Sets of device ids. The last three are parts of the first. */
    struct pr_bitmap offered;
    struct pr_bitmap spanning; /* taking it can matter on another node */
    struct pr_bitmap metered;  /* it consumes counters or is shareable */
    struct pr_bitmap tainted;  /* by itself, or perhaps by a rule */
    size_t serving_count;      /* of the classes that name an extended resource */
    /* Claims and pods have separate watches. These claims are allocated while their owner is not
     * yet bound, or the other way round. */
    struct pr_resource_claim **in_flight;
    size_t in_flight_count;
    struct pr_table unsettled; /* claims, by owner */
};

/* Never NULL. */
const struct pr_node_devices *pr_node_devices(const struct pr_cluster *cluster, pr_node_id node);

/* Whether one of the node's own pools offers devices of the driver. */
bool pr_node_has_driver(const struct pr_cluster *cluster, pr_node_id node, const char *driver);

bool pr_device_reach_has(struct pr_device_reach reach, const struct pr_node *node);

/* Start from { 0 }, reuse for any number of nodes, and free `items`. */
struct pr_device_list {
    const struct pr_device **items;
    size_t count, capacity;
    const struct pr_device_pool *faulty; /* a pool of the node that offers nothing, or NULL */
};

/* The offered devices that the node can use, in the order in which the scheduler tries them. */
void pr_node_list_devices(const struct pr_cluster *cluster, pr_node_id node,
                          struct pr_device_list *list);

static inline bool pr_device_in_use(const struct pr_device *device)
{
    return device->slice->pool->usage[device->entry] != 0;
}

/* Its value as JSON, or NULL. `name` is interned and has a domain. */
const char *pr_device_attribute(const struct pr_device *device, const char *name);

/* Is told the cost of each evaluation, or 0, and says whether to make no more. */
struct pr_selector_limit {
    bool (*is_reached)(void *context, int64_t cost);
    void *context;
};

/* Keeps in `devices` those that pass every selector. Adds those on which one fails to `failing`,
 * which may be NULL. Each distinct device is evaluated once, and the verdict is kept. */
void pr_devices_select(struct pr_device_selectors selectors, struct pr_bitmap *devices,
                       struct pr_bitmap *failing);

/* Returns false if the limit left some devices out; the next call goes on with those. */
bool pr_devices_select_within(struct pr_device_selectors selectors, struct pr_bitmap *devices,
                              struct pr_bitmap *failing, const struct pr_selector_limit *limit);

/* For one device, and not cached: 1 if it passes them all, 0 if not, or -1 with err set. */
int pr_device_passes(struct pr_device_selectors selectors, const struct pr_device *device,
                     struct pr_error *err);

/* What became of the first that does not compile, with err set; else PR_CEL_COMPILED. */
enum pr_cel_compilation pr_device_selectors_compile(struct pr_device_selectors selectors,
                                                    struct pr_error *err);

/* Whether the tolerations cover the device's own taints and those of every DeviceTaintRule. */
bool pr_device_is_tolerated(const struct pr_cluster *cluster, const struct pr_device *device,
                            const struct pr_toleration *tolerations, size_t count);

/* The class that serves an extended resource, or NULL. `resource` is interned. */
const struct pr_device_class *pr_class_serving(const struct pr_cluster *cluster,
                                               const char *resource);

/* Whether the pod has a claim, or asks for an extended resource that a DeviceClass serves. */
bool pr_pod_uses_devices(const struct pr_cluster *cluster, const struct pr_footprint *pod);

/* Whether the node has the resource only through that class. Its allocatable amount is then an
 * upper bound made from its devices, so that every count of resources lets such pods through. */
bool pr_node_serves_by_class(const struct pr_cluster *cluster, pr_node_id node,
                             const char *resource);

/* The spec of one request for `count` devices of a class. The pool holds it. */
const struct pr_claim_spec *pr_claim_spec_for_class(struct pr_pool *pool, const char *class_name,
                                                    int64_t count);

/* A new array with the spec of each current slice in the node's own pools. As the key
 * "resourceSlices" of a template node, it gives each planned node a copy of those devices. */
json_t *pr_node_slices_to_json(const struct pr_cluster *cluster, pr_node_id node);

#endif
