/* A booking's own pods that the scheduler has nominated to a node. One that has a place there is
 * counted as that place, and is taken out of the cluster so that it does not count twice. */
#ifndef PR_REQUESTS_NOMINEES_H
#define PR_REQUESTS_NOMINEES_H

#include "requests/request.h"

/* Starts zeroed, and holds memory only while there is a nominee. */
struct pr_nominees {
    struct nominee *by_uid;
    struct nominee **on_node; /* by node id */
    size_t node_count;
    struct pr_bitmap dirty_nodes;
};

/* After the cluster has seen the same event. A pod that is added is pending, and not known here. */
void pr_nominees_add_pod(struct pr_requests *requests, const json_t *pod);
void pr_nominees_remove_pod(struct pr_requests *requests, const json_t *pod);
void pr_nominees_sweep(struct pr_requests *requests, uint64_t listed_before);

/* The holds on the node have changed. */
void pr_nominees_note_node(struct pr_requests *requests, pr_node_id node);

/* Brings the cluster up to date with all of the above. */
void pr_nominees_sync(struct pr_requests *requests);

#endif
