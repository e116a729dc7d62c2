/* The labels that a job's pods will have though their template lacks them: the job's controller
 * adds them, or Kueue has stripped them. */
#ifndef PR_MODEL_JOB_LABELS_H
#define PR_MODEL_JOB_LABELS_H

#include <jansson.h>

/* A Job's pods bear its name and uid under two keys each. Adds the one that the other shows. */
void pr_restore_job_labels(json_t *pod);

/* That, and each label of a known controller that the pod's own rules select by. Where the rules do
 * not show its value, one is made from `job`, which names what all of the job's templates share. */
void pr_predict_job_labels(json_t *pod, const char *template_name, const char *job);

/* Of a real pod, Kueue copies the spec alone. Gives it the labels that its rules show or suggest.
 * It must have passed pr_check_pod(). */
void pr_infer_own_labels(json_t *pod, const char *namespace_name);

#endif
