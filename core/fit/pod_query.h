/* Which pods a rule between pods counts. */
#ifndef PR_FIT_POD_QUERY_H
#define PR_FIT_POD_QUERY_H

#include "fit/status.h"

struct pr_pod_query {
    const struct pr_pod_info *pod_info; /* whose rule it is */
    uint32_t set;
    enum pr_reason kind;
    const char *subject;             /* a topology key, a claim's name, or NULL */
    const struct pr_pod_term *terms; /* all those of affinity, or one of anti-affinity */
    size_t term_count;
    const struct pr_spread *spread;
};

/* A pod matches if its namespace, its labels and its traits all do. `of_job`: it is one of the
 * job's own, which may come before or after the set's. */
bool pr_query_matches(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                      const struct pr_footprint *pod, bool of_job);
bool pr_query_matches_namespace(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                                const char *namespace_name);
bool pr_query_matches_traits(const struct pr_cluster *cluster, const struct pr_pod_query *query,
                             const struct pr_traits *traits, bool of_job);

/* The ids of the footprints that it can match; NULL for a query that goes by labels. */
const struct pr_bitmap *pr_query_footprints(const struct pr_cluster *cluster,
                                            const struct pr_pod_query *query);

/* `incoming`: the term is of a pod that is being scheduled. */
bool pr_term_selects(const struct pr_cluster *cluster, const struct pr_pod_term *term,
                     const struct pr_footprint *pod, bool incoming);

/* The scheduler counts no pod for a selector of {}, although it matches them all. */
static inline bool pr_query_counts_pods(const struct pr_pod_query *query)
{
    return !query->spread || (query->spread->selector && query->spread->selector->count);
}

#endif
