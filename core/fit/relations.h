/* Finds the rules between pods that bind a pod set, and counts the cluster's pods for each. */
#ifndef PR_FIT_RELATIONS_H
#define PR_FIT_RELATIONS_H

#include "fit/cycle.h"

void pr_relations_add_rules(struct pr_cycle *cycle, uint32_t set);

/* Whether the set's affinity or spread counts an expendable pod. Which of them the scheduler would
 * evict is unknown, and so then is whether the rule would hold. */
bool pr_relations_depend_on_expendables(struct pr_cycle *cycle, uint32_t set);

#endif
