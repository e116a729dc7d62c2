/* The kinds of pod that have lately come or gone, for requests that wait on rules between pods. */
#ifndef PR_QUEUE_CHANGED_PODS_H
#define PR_QUEUE_CHANGED_PODS_H

#include "model/pod_info.h"

/* Start from { 0 }. */
struct pr_changed_pods {
    const struct pr_footprint **items; /* references */
    size_t count;
    struct pr_bitmap ids;
    bool unknown; /* more has changed than the items tell */
};

void pr_changed_pods_add(struct pr_changed_pods *changed_pods,
                         const struct pr_footprint *footprint);
void pr_changed_pods_clear(struct pr_changed_pods *changed_pods); /* frees all that it holds */

/* Whether they may have changed what those rules say of this pod. */
bool pr_changed_pods_concern(const struct pr_changed_pods *changed_pods,
                             const struct pr_cluster *cluster, const struct pr_pod_info *pod_info);

#endif
