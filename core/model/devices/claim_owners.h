/* What the model must be told of the pods that own claims, since it keeps only bound pods. */
#ifndef PR_MODEL_DEVICES_CLAIM_OWNERS_H
#define PR_MODEL_DEVICES_CLAIM_OWNERS_H

#include "model/cluster.h"

/* provreq makes placeholders in this namespace. From now on their claims are not counted there,
 * since their bookings are. It is never forgotten: a claim outlives its pod for a moment. */
void pr_cluster_add_placeholder_namespace(struct pr_cluster *cluster, const char *name);

/* Sets who tells whether a pending pod will take a booked place on the node once it is bound.
 * Until then every pod is taken to. */
void pr_cluster_set_takes_place(struct pr_cluster *cluster,
                                bool (*takes_place)(void *context, const char *pod_uid,
                                                    pr_node_id node),
                                void *context);

#endif
