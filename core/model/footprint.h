/* What a pod, running or booked, means for others. Equal footprints are one shared object. */
#ifndef PR_MODEL_FOOTPRINT_H
#define PR_MODEL_FOOTPRINT_H

#include <jansson.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "model/rules.h"

/* cpu in millicores, everything else in whole units. */
struct pr_amount {
    const char *resource; /* interned */
    int64_t value;
};

/* 0 for a resource that is not among them. `resource` is interned, or NULL. */
static inline int64_t pr_amount_of(const struct pr_amount *amounts, size_t count,
                                   const char *resource)
{
    for (size_t i = 0; i < count; i++)
        if (amounts[i].resource == resource)
            return amounts[i].value;
    return 0;
}

/* One of a pod's spec.resourceClaims. The names are interned, or NULL. */
struct pr_pod_claim {
    const char *claim_name; /* of one that pods share */
    const char *template_name;
    const struct pr_claim_spec *spec; /* of a claim for each pod; NULL if its template is missing */
};

/* What few pods have. Equal traits are one shared object. */
struct pr_traits {
    const struct pr_host_port *ports;
    size_t port_count;
    const struct pr_pod_term *anti_affinity;
    size_t anti_affinity_count;
    const struct pr_mount *mounts;
    size_t mount_count;
    /* Only of pods to come: the devices of a bound pod count through its allocated claims. */
    const struct pr_pod_claim *claims;
    size_t claim_count;
};

bool pr_host_ports_clash(const struct pr_traits *a, const struct pr_traits *b);

struct pr_footprint {
    const char *namespace_name; /* interned */
    const struct pr_labels *labels;
    const struct pr_amount *requests; /* by name; none is 0; "pods" is there, as 1 */
    size_t request_count;
    const struct pr_traits *traits; /* never NULL */
    uint32_t id;                    /* small and dense; used again once the footprint is gone */
    uint32_t references;
};

/* These three return a reference, or NULL with err set. */
const struct pr_footprint *pr_footprint_of_pod(const json_t *pod, struct pr_error *err);
const struct pr_footprint *pr_footprint_from_json(const json_t *stored, struct pr_error *err);
const struct pr_footprint *pr_footprint_ref(const struct pr_footprint *footprint);
void pr_footprint_unref(const struct pr_footprint *footprint); /* may be NULL */

/* The form that booking records store: reading it gives the same footprint. A new reference. */
json_t *pr_footprint_to_json(const struct pr_footprint *footprint);

/* 0 for a resource that it does not ask for. `resource` need not be interned. */
int64_t pr_footprint_request(const struct pr_footprint *footprint, const char *resource);

/* How many of `part`'s labels `whole` lacks, or has with another value. */
size_t pr_footprint_labels_missing(const struct pr_footprint *whole,
                                   const struct pr_footprint *part);

#endif
