/* What the API server does to a new pod: defaults, admission plugins, and the checks that can
 * fail for a pod although its template was accepted. */
#ifndef PR_MODEL_ADMISSION_H
#define PR_MODEL_ADMISSION_H

#include "model/pod_info.h"
#include "model/reader.h"

/* Changes the JSON of `spec`, which pr_check_pod() has passed, and sets its `priority`. Any other
 * result than PR_POD_INFO_OK comes with a message in the reader's err. */
enum pr_pod_info_result pr_admit(const struct pr_cluster *cluster, const char *namespace_name,
                                 const struct pr_admission *admission, const struct pr_field *spec);

/* A NULL name asks for the default. False, with `priority` unchanged, for an unknown class. */
bool pr_class_priority(const struct pr_cluster *cluster, const char *name, int32_t *priority);

/* limit_range.c: fills in the defaults of the namespace's LimitRanges; reports any breach of them;
 * and reports only a breach by the pod's ephemeral PVCs. */
void pr_fill_from_limit_ranges(const struct pr_cluster *cluster, const char *namespace_name,
                               const struct pr_field *spec);
void pr_check_limit_ranges(const struct pr_cluster *cluster, const char *namespace_name,
                           const struct pr_field *spec);
void pr_check_ephemeral_claims(const struct pr_cluster *cluster, const char *namespace_name,
                               const struct pr_field *spec);

/* pod_defaults.c */
void pr_apply_namespace_defaults(const struct pr_cluster *cluster, const char *namespace_name,
                                 const struct pr_field *spec);
void pr_tolerate_extended_resources(const struct pr_field *spec);
enum pr_pod_info_result pr_apply_runtime_class(const struct pr_cluster *cluster,
                                               const struct pr_field *spec);

#endif
