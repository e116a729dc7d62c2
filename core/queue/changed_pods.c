#include "queue/changed_pods.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "fit/fit.h"

/* With more, comparing them with a request would cost as much as deciding it. */
enum {
    MAX_CHANGED_PODS = 4096
};

void pr_changed_pods_add(struct pr_changed_pods *changed_pods, const struct pr_footprint *footprint)
{
    if (changed_pods->unknown || pr_bitmap_has(&changed_pods->ids, footprint->id))
        return;
    pr_bitmap_set(&changed_pods->ids, footprint->id);
    PR_APPEND(changed_pods->items, changed_pods->count) = pr_footprint_ref(footprint);
    changed_pods->unknown = changed_pods->count == MAX_CHANGED_PODS;
}

void pr_changed_pods_clear(struct pr_changed_pods *changed_pods)
{
    for (size_t i = 0; i < changed_pods->count; i++)
        pr_footprint_unref(changed_pods->items[i]);
    free((void *)changed_pods->items);
    pr_bitmap_free(&changed_pods->ids);
    *changed_pods = (struct pr_changed_pods){ 0 };
}

bool pr_changed_pods_concern(const struct pr_changed_pods *changed_pods,
                             const struct pr_cluster *cluster, const struct pr_pod_info *pod_info)
{
    bool concern = changed_pods->unknown;

    for (size_t i = 0; !concern && i < changed_pods->count; i++)
        concern = pr_fit_are_related(cluster, pod_info, changed_pods->items[i]);
    return concern;
}
