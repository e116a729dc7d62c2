/* A pod's spec.resourceClaims, as a part of its footprint. Each template is replaced by its spec,
 * so that a booking record says which devices it holds even after the template has changed. */
#ifndef PR_MODEL_DEVICES_POD_CLAIMS_H
#define PR_MODEL_DEVICES_POD_CLAIMS_H

#include "model/pod_info.h"
#include "model/reader.h"

/* From a stored footprint, into the reader's pool; and back, as a new reference. */
const struct pr_pod_claim *pr_read_pod_claims(const struct pr_field *stored, size_t *count);
json_t *pr_pod_claim_to_json(const struct pr_pod_claim *claim);

/* Notes the faults in a pod's spec.resourceClaims. */
void pr_check_pod_claims(const struct pr_field *pod);

/* Replaces the footprint by one with the pod's claims. Fails with PR_POD_INFO_UNJUDGED if they use
 * a field or function that is not known here. A missing object is left for the filter to name. */
enum pr_pod_info_result pr_pod_info_add_claims(const struct pr_cluster *cluster,
                                               const struct pr_field *spec,
                                               struct pr_pod_info *pod_info);

#endif
