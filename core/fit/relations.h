/* Finds the rules between pods that bind a job's pod sets, and counts the cluster's pods for each.
 */
#ifndef PR_FIT_RELATIONS_H
#define PR_FIT_RELATIONS_H

#include "fit/cycle.h"

/* A set whose affinity or spread counts an expendable pod also stops pre-empting: which of them the
 * scheduler would evict is unknown, and so then is whether the rule would hold. */
void pr_relations_add_rules(struct pr_cycle *cycle);

#endif
