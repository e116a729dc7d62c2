/* Taints and tolerations from JSON, into the reader's pool. */
#ifndef PR_MODEL_TAINTS_H
#define PR_MODEL_TAINTS_H

#include "model/internal.h"
#include "model/reader.h"

/* Sets the node's taints and its cordon. */
void pr_read_taints(const struct pr_field *spec, struct pr_node *node);

/* With the two that admission gives to every pod. */
const struct pr_toleration *pr_read_tolerations(const struct pr_field *parent, size_t *count);

#endif
