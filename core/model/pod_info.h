/* A pod that is yet to be placed, as admission will make it: its footprint and its rules. */
#ifndef PR_MODEL_POD_INFO_H
#define PR_MODEL_POD_INFO_H

#include "model/cluster.h"
#include "model/footprint.h"
#include "model/quota.h"
#include "model/storage.h"
#include "model/topology_request.h"

struct pr_pod_info {
    const struct pr_footprint *footprint; /* with its ports, anti-affinity and mounts */
    const char *node_name;                /* spec.nodeName, interned, or NULL */
    struct pr_selector node_selector;
    const struct pr_node_selector *node_affinity; /* or NULL */
    const struct pr_toleration *tolerations;
    size_t toleration_count;
    const struct pr_pod_term *affinity;
    size_t affinity_count;
    const struct pr_spread *spreads;
    size_t spread_count;
    const struct pr_topology_request *topology; /* or NULL; only a PodTemplate can have one */
    /* One for each PR_MOUNT_EPHEMERAL, named as the volume, with the default class filled in. */
    const struct pr_claim *ephemeral_claims;
    size_t ephemeral_claim_count;
    struct pr_quota_facts quota;
    int32_t priority;
    bool never_preempts;
    bool may_gain_tolerations; /* nobody has asked the API server what admission adds */
    uint8_t node_features;     /* those of enum pr_node_feature that it needs */
};

/* It may evict the expendable pods below this priority. */
int32_t pr_pod_info_preempts_below(const struct pr_cluster *cluster,
                                   const struct pr_pod_info *pod_info);

enum pr_pod_info_result {
    PR_POD_INFO_OK,
    PR_POD_INFO_MISSING,  /* no such template, or no such RuntimeClass or PriorityClass yet */
    PR_POD_INFO_INVALID,  /* no pod could be made from it */
    PR_POD_INFO_UNJUDGED, /* it uses a feature whose rules are not known here; err names it */
    /* Only a dry run gives the rest. */
    PR_POD_INFO_PENDING,     /* its answer is awaited; err is not set */
    PR_POD_INFO_REJECTED,    /* by a rule that may be changed */
    PR_POD_INFO_OVER_QUOTA,  /* for as long as other pods use the quota */
    PR_POD_INFO_UNAVAILABLE, /* admission gives no answer, as when a webhook is down */
};

/* What is known of a pod beyond what objects show. All of it may be zero. */
struct pr_admission {
    const char *job;       /* a name that the templates of one job share */
    const char *pod;       /* what a dry run made of it: see pr_admitted_pod_text() */
    bool is_known;         /* the API server has been asked */
    bool adds_tolerations; /* ExtendedResourceToleration is on */
};

/* One whose name has a domain outside kubernetes.io. */
bool pr_is_extended_resource(const char *resource);

/* Of a PodTemplate. On success the pod info is the caller's. It does not point into the cluster. */
enum pr_pod_info_result pr_pod_info_as_admitted(const struct pr_cluster *cluster,
                                                const char *namespace_name, const char *name,
                                                const struct pr_admission *admission,
                                                struct pr_pod_info **pod_info,
                                                struct pr_error *err);

/* The same for any object with a pod's `metadata` and `spec`. */
enum pr_pod_info_result pr_pod_info_of_spec(const struct pr_cluster *cluster,
                                            const char *namespace_name, const json_t *pod,
                                            struct pr_pod_info **pod_info, struct pr_error *err);

/* The same for a Pod that the API server has stored, to which admission does nothing more. */
enum pr_pod_info_result pr_pod_info_of_pod(const struct pr_cluster *cluster, const json_t *pod,
                                           struct pr_pod_info **pod_info);

/* Gives a Pod that no server has seen its LimitRange defaults and RuntimeClass overhead. One that
 * a server would refuse keeps at least the requests that it was written with. */
void pr_admit_written_pod(const struct pr_cluster *cluster, json_t *pod);

/* Stands in for a template that is gone: it selects every node and tolerates every taint. */
struct pr_pod_info *pr_pod_info_of_footprint(const struct pr_footprint *footprint);

void pr_pod_info_destroy(struct pr_pod_info *pod_info); /* may be NULL */

#endif
