/* Counts the cluster's pods, by node, for a batch of queries in one pass. */
#ifndef PR_FIT_POD_COUNTS_H
#define PR_FIT_POD_COUNTS_H

#include "fit/cycle.h"
#include "fit/pod_query.h"

enum {
    PR_QUERIES_PER_BATCH = 64 /* each has one bit of a mask */
};

/* Start from { 0 }, and add queries that all go by labels, or all by traits. Then call these
 * functions in their order. Counts are too low if the cycle's budget is spent. */
struct pr_pod_counts {
    struct pr_pod_query queries[PR_QUERIES_PER_BATCH];
    size_t query_count;

    uint64_t *masks;          /* by footprint id, the queries that match; NULL if none does */
    struct pr_bitmap matched; /* those ids, until `presences` passes the number of nodes */
    size_t presences;         /* pairs of such a footprint and a node */
    uint64_t met;             /* the queries that have counted a pod */
    struct pr_counted_node *nodes;
    size_t node_count;
    uint64_t *digits; /* of those nodes in turn */
    size_t digit_count;
};

/* Returns the sets whose affinity or spread matches an expendable pod. */
pr_set_mask pr_pod_counts_match(struct pr_pod_counts *counts, struct pr_cycle *cycle);

/* For the queries in `evicting`, leaves out the pods that the query's set may evict. */
void pr_pod_counts_count(struct pr_pod_counts *counts, struct pr_cycle *cycle, uint64_t evicting);

/* By node id; or NULL if no pod counts. The caller frees it. */
int64_t *pr_pod_counts_of(const struct pr_pod_counts *counts, const struct pr_cluster *cluster,
                          size_t query);
void pr_pod_counts_free(struct pr_pod_counts *counts);

#endif
