/* Which pod templates the API server might admit otherwise than admission.c predicts, and the pods
 * that ask it in a dry run. */
#ifndef PR_MODEL_ADMISSION_SCOPE_H
#define PR_MODEL_ADMISSION_SCOPE_H

#include "model/cluster.h"

/* With the value "true" on a webhook configuration or policy, that one calls for no dry run. */
#define PR_SKIP_DRY_RUN_LABEL "provreq.x-k8s.io/skip-dry-run"

enum pr_dry_run_need {
    PR_DRY_RUN_NONE,
    PR_DRY_RUN_PROBE,    /* all that is unknown is whether ExtendedResourceToleration is on */
    PR_DRY_RUN_TEMPLATE, /* only the template's own pod will tell */
};

/* `blind` says that some such kind cannot be read. Sets *digest to pr_template_digest(), unless
 * the need is none, which it also is for a template that is missing or malformed. */
enum pr_dry_run_need pr_dry_run_need(const struct pr_cluster *cluster, const char *namespace_name,
                                     const char *template_name, bool blind, uint64_t *digest);

/* Whether Kueue copied the template from pods that exist, and wait at its scheduling gate. */
bool pr_template_is_of_real_pod(const struct pr_cluster *cluster, const char *namespace_name,
                                const char *name);

/* Of a PodTemplate object. Equal for equal pods, whatever the templates are called. */
uint64_t pr_template_digest(const json_t *template);

/* New Pod objects: that of a whole PodTemplate, and one that asks for a made-up resource. */
json_t *pr_template_pod(const json_t *template);
json_t *pr_probe_pod(void);

/* Of a pod that came back: whether the probe got its toleration, and the part that placement
 * reads, as text that the caller frees. */
bool pr_probe_is_tolerant(const json_t *pod);
char *pr_admitted_pod_text(const json_t *pod);

#endif
