/* The cluster in compact form: nodes, what runs or is booked on them, and the objects that
 * placement rules refer to. */
#ifndef PR_MODEL_CLUSTER_H
#define PR_MODEL_CLUSTER_H

#include <jansson.h>

#include "base/bitmap.h"
#include "base/error.h"
#include "base/times.h"
#include "model/footprint.h"
#include "model/kind.h"

struct pr_cluster;
struct pr_taint;

/* Small and dense. An id keeps its name while the node exists, has pods, or is pinned. */
typedef uint32_t pr_node_id;
#define PR_NO_NODE UINT32_MAX

enum pr_node_change {
    PR_NODE_POD_CAME,     /* or grew, was nominated, or was relabelled (after PR_NODE_POD_LEFT) */
    PR_NODE_POD_LEFT,     /* or shrank, or began to terminate */
    PR_NODE_NOMINEE_LEFT, /* the same, for a pod that was only nominated */
    PR_NODE_DEVICE_FREED, /* a claim has given back one of its devices */
    PR_NODE_CHANGED,      /* came, left, or changed in anything that is kept of it */
    PR_NODE_ANNOTATED,    /* only what pr_node_facts shows beside placement changed */
};

/* Told of real changes only, never of holds or planned nodes. Must not change the cluster. */
struct pr_cluster_observer {
    void *context;
    void (*node)(void *context, pr_node_id node, enum pr_node_change change);
    /* Any other kind. namespace_name is "" for a kind that has none. */
    void (*object)(void *context, enum pr_kind kind, const char *namespace_name, const char *name);
    /* Beside each of the first three changes to a node: what the pod is, or was, like. */
    void (*pod)(void *context, const struct pr_footprint *footprint);
};

struct pr_cluster *pr_cluster_create(const struct pr_cluster_observer *observer); /* or NULL */
void pr_cluster_destroy(struct pr_cluster *cluster);

/* Running pods below this priority are expendable. Set it before any pod is put. */
#define PR_DEFAULT_EXPENDABLE_CUTOFF (-10)
void pr_cluster_set_expendable_cutoff(struct pr_cluster *cluster, int32_t priority);

/* Adds or replaces. On failure the object still counts as cautiously as it can. Keeps no JSON. */
int pr_cluster_put(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object,
                   struct pr_error *err);
void pr_cluster_remove(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object);

/* The end removes what was not put since the latest beginning. */
void pr_cluster_begin_list(struct pr_cluster *cluster, enum pr_kind kind);
void pr_cluster_end_list(struct pr_cluster *cluster, enum pr_kind kind);

/* Borrowed. Nodes that exist; those that may be booked; planned ones, which are in neither. */
const struct pr_bitmap *pr_cluster_nodes(const struct pr_cluster *cluster);
const struct pr_bitmap *pr_cluster_ready_nodes(const struct pr_cluster *cluster);
const struct pr_bitmap *pr_cluster_planned_nodes(const struct pr_cluster *cluster);

/* PR_NO_NODE for a name without an id. A node with an id need not exist: see above. */
pr_node_id pr_cluster_find_node(const struct pr_cluster *cluster, const char *name);

/* Borrowed. NULL unless a pod with that uid is bound to a node. */
const struct pr_footprint *pr_cluster_find_pod(const struct pr_cluster *cluster, const char *uid);
pr_node_id pr_cluster_node_of_pod(const struct pr_cluster *cluster, const char *uid); /* or none */

/* Gives a name an id, whether or not such a node is known, until as many unpins. */
pr_node_id pr_cluster_pin_node(struct pr_cluster *cluster, const char *name);
void pr_cluster_unpin_node(struct pr_cluster *cluster, pr_node_id node);

/* Counts `count` more booked pods on a pinned node, or fewer if negative, for every rule. */
void pr_cluster_hold(struct pr_cluster *cluster, pr_node_id node,
                     const struct pr_footprint *footprint, int64_t count);

/* A node that is not there yet, made from a Node object; it gets `name` as its hostname label.
 * Pods that will start with it are added with pr_cluster_plan_pod(). Its id is pinned until it is
 * unplanned, even if a real node of that name takes its place. PR_NO_NODE on failure. */
pr_node_id pr_cluster_plan_node(struct pr_cluster *cluster, const char *name, const json_t *like,
                                struct pr_error *err);
void pr_cluster_plan_pod(struct pr_cluster *cluster, pr_node_id node,
                         const struct pr_footprint *footprint);
void pr_cluster_unplan_node(struct pr_cluster *cluster, pr_node_id node);

/* `templates` are those of the DaemonSets that want a real node. Each one without a bound pod there
 * counts as a planned pod, in place of those from the last call. Returns how many do. The caller
 * keeps the node pinned until it has called with none. The observer is not told. */
size_t pr_cluster_expect_daemon_pods(struct pr_cluster *cluster, pr_node_id id,
                                     const struct pr_footprint *const *templates, size_t count);

/* Replaces the set of starting nodes for which a planned node still stands. For spread, such a
 * node is no domain beside its stand-in, unless it holds something. */
void pr_cluster_set_counted_twice(struct pr_cluster *cluster, const struct pr_bitmap *nodes);

/* provreq makes placeholders in this namespace. From now on their claims are not counted there,
 * since their bookings are. It is never forgotten: a claim outlives its pod for a moment. */
void pr_cluster_add_placeholder_namespace(struct pr_cluster *cluster, const char *name);

/* Sets who tells whether a pending pod will take a booked place on the node once it is bound.
 * Until then every pod is taken to. */
void pr_cluster_set_takes_place(struct pr_cluster *cluster,
                                bool (*takes_place)(void *context, const char *pod_uid,
                                                    pr_node_id node),
                                void *context);

struct pr_room {
    int64_t allocatable;
    int64_t used;    /* by pods */
    int64_t held;    /* by bookings */
    int64_t daemons; /* the part of `used` by pods that come with the node */
};

struct pr_room pr_node_room(const struct pr_cluster *cluster, pr_node_id node,
                            const char *resource);

/* What is left for a pod that may evict the expendable pods below this priority. */
#define PR_PREEMPTS_NONE INT32_MIN
int64_t pr_node_free(const struct pr_cluster *cluster, pr_node_id id, const char *resource,
                     int32_t preempts_below);

/* What the node offers, by name. Borrowed until it next changes. */
const struct pr_amount *pr_node_resources(const struct pr_cluster *cluster, pr_node_id node,
                                          size_t *count);

/* What a node lists in status.declaredFeatures, and some pods need. */
enum pr_node_feature {
    PR_FEATURE_RESTART_ALL = 1,
};
#define PR_FEATURE_RESTART_ALL_NAME "RestartAllContainersOnContainerExits"

/* Whether pending pods are nominated to it. pr_node_room() does not show them. */
bool pr_node_has_nominees(const struct pr_cluster *cluster, pr_node_id node);

/* Borrowed until the node next changes. The name is interned; a missing label is NULL. */
const char *pr_node_name(const struct pr_cluster *cluster, pr_node_id node);
const char *pr_node_label(const struct pr_cluster *cluster, pr_node_id node, const char *key);
/* NULL past the last. A cordon counts as its taint. */
const struct pr_taint *pr_node_taint(const struct pr_cluster *cluster, pr_node_id node,
                                     size_t index);

#define PR_KEEP_FROM_AUTOSCALER "cluster-autoscaler.kubernetes.io/scale-down-disabled"
#define PR_KEEP_FROM_KARPENTER "karpenter.sh/do-not-disrupt"
#define PR_KEPT_BY_PROVREQ "provreq.x-k8s.io/kept"

/* Strings are borrowed, and NULL where absent. */
struct pr_node_facts {
    const char *resource_version;
    const char *provider_id;
    const char *keep_from_autoscaler; /* the values of the three annotations above */
    const char *keep_from_karpenter;
    const char *kept_by_provreq;
    pr_millis created;    /* 0 where absent */
    size_t workload_pods; /* its pods, less those of DaemonSets and mirror pods */
};

struct pr_node_facts pr_node_facts(const struct pr_cluster *cluster, pr_node_id node);

/* A new Node object with the node's labels, taints and allocatable. */
json_t *pr_node_to_json(const struct pr_cluster *cluster, pr_node_id id);

/* A new array of { "namespace": ..., "name": ..., "template": ... }, by namespace and name. */
json_t *pr_cluster_daemon_sets(const struct pr_cluster *cluster);

/* What is known of a PodTemplate without parsing it. Borrowed. */
struct pr_template_terms {
    const char *priority_class; /* or NULL */
    pr_millis deadline;         /* activeDeadlineSeconds, or PR_NEVER */
    size_t bytes;               /* of the fields that bear on scheduling, as JSON */
};

struct pr_template_terms pr_template_terms(const struct pr_cluster *cluster,
                                           const char *namespace_name, const char *name);

/* A new copy of a PodTemplate's pod, or NULL. It has the pod's requests, and as many of its other
 * fields as fit in 64 KiB. */
json_t *pr_cluster_abridged_template(const struct pr_cluster *cluster, const char *namespace_name,
                                     const char *name);

/* A new copy of a PodTemplate's pod, as it is written; NULL if there is no such template. */
json_t *pr_cluster_template(const struct pr_cluster *cluster, const char *namespace_name,
                            const char *name);

#endif
