/* A booking's own pods that the scheduler has nominated to a node. One that has a place there is
 * counted as that place, and is taken out of the cluster so that it does not count twice. */
#ifndef PR_REQUESTS_NOMINEES_H
#define PR_REQUESTS_NOMINEES_H

#include "requests/request.h"

/* Starts zeroed. */
struct pr_nominees {
    struct nominee **on_node; /* by node id */
    size_t node_count;
    struct pr_bitmap dirty_nodes;
};

/* For an unbound pod that the cluster has just seen. NULL if it is no such pod. */
struct nominee *pr_nominee_create(struct pr_requests *requests, const json_t *pod);
/* `unlisted`: a new list of pods lacks it. */
void pr_nominee_destroy(struct pr_requests *requests, struct nominee *nominee, bool unlisted);

/* The holds on the node have changed. */
void pr_nominees_note_node(struct pr_requests *requests, pr_node_id node);

/* Brings the cluster up to date with all of the above. */
void pr_nominees_sync(struct pr_requests *requests);

#endif
