/* What is known of when bound pods will end, and the means to see the cluster without them. */
#ifndef PR_MODEL_LIFETIMES_H
#define PR_MODEL_LIFETIMES_H

#include "model/cluster.h"
#include "model/reader.h"

/* Each is 0 where it does not apply. */
struct pr_lifetime {
    uint32_t end; /* Unix seconds, by its deadline or its deletion; if `unstarted`, a duration */
    uint32_t job; /* pr_job_key() of the Workload that it names, else of the request */
    bool unstarted;
    bool endless; /* its controller would only replace it */
};

struct pr_lifetime pr_read_lifetime(const struct pr_field *metadata, const struct pr_field *spec,
                                    const struct pr_field *status);

/* A hash, never 0, that stands for the name in each of the job's pods. */
uint32_t pr_job_key(enum pr_kind kind, const char *namespace_name, const char *name);

/* Valid until the cluster is next told of a pod. */
struct pr_bound_pod;

typedef void pr_pod_visitor(void *context, const struct pr_bound_pod *pod, pr_node_id node,
                            struct pr_lifetime lifetime);

/* In no particular order, and without the pods that come with their node. Returns the work. */
size_t pr_cluster_each_pod(const struct pr_cluster *cluster, pr_pod_visitor *visit, void *context);

/* How many of them have an end of their own. */
size_t pr_cluster_timed_pods(const struct pr_cluster *cluster);

/* Takes a pod off its node, unobserved, and puts it back before the cluster is next told of any. */
void pr_cluster_lift_pod(struct pr_cluster *cluster, const struct pr_bound_pod *pod);
void pr_cluster_restore_pod(struct pr_cluster *cluster, const struct pr_bound_pod *pod);

#endif
