/* Which pods a Reservation is offered to: its owners, and what these ask of a Reservation. */
#ifndef PR_REQUESTS_RESERVATION_OWNER_MATCHERS_H
#define PR_REQUESTS_RESERVATION_OWNER_MATCHERS_H

#include "model/footprint.h"
#include "model/pool.h"

#define PR_KOORDINATOR "scheduling.koordinator.sh/"
#define PR_AFFINITY_ANNOTATION PR_KOORDINATOR "reservation-affinity"

struct pr_owner_rule;

/* A Reservation's side. */
struct pr_owner_matchers {
    struct pr_pool pool;
    struct pr_owner_rule *owners; /* none if any of them is malformed */
    size_t owner_count;
    const char *name;
    const struct pr_labels *labels;
    uint64_t order; /* the lowest is used first */
    bool restricted;
    bool unschedulable;
    bool tainted;
    bool deleting;
};

/* Always sets *result. Fails if spec.owners could not be matched as written. */
int pr_owner_matchers_read(const json_t *reservation, struct pr_owner_matchers **result,
                           struct pr_error *err);
void pr_owner_matchers_destroy(struct pr_owner_matchers *matchers); /* may be NULL */

/* A pod's side. It borrows the pod's metadata and its footprint. */
struct pr_reservation_affinity {
    struct pr_pool pool;
    const json_t *metadata;
    const struct pr_footprint *footprint;
    bool ignores; /* it may use reserved room, and owns none */
    bool insists; /* it must use a Reservation, chosen by the next three */
    const char *name;
    struct pr_selector selector;
    const struct pr_node_selector *terms;
    const char *const *exact; /* resources that must be reserved in just the amount it asks for */
    size_t exact_count;
};

/* Fails, naming the cause, if the pod's annotations are malformed or ask for what is not served.
 * Clear it in either case. */
int pr_reservation_affinity_read(const json_t *pod, const struct pr_footprint *footprint,
                                 struct pr_reservation_affinity *affinity, struct pr_error *err);
void pr_reservation_affinity_clear(struct pr_reservation_affinity *affinity);

/* Whether the two suit each other, whatever is left of the `reserved` room. */
bool pr_owner_matchers_match(const struct pr_owner_matchers *matchers,
                             const struct pr_footprint *reserved,
                             const struct pr_labels *node_labels,
                             const struct pr_reservation_affinity *affinity);

#endif
