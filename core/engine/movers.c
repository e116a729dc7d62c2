#include "engine/movers.h"

#include <stdlib.h>

#include "base/alloc.h"
#include "fit/fit.h"

/* With more, comparing them with a request would cost as much as deciding it. */
enum {
    MOST_MOVERS = 4096
};

void pr_movers_add(struct pr_movers *movers, const struct pr_footprint *footprint)
{
    if (movers->unknown || pr_bitmap_has(&movers->ids, footprint->id))
        return;
    pr_bitmap_set(&movers->ids, footprint->id);
    PR_APPEND(movers->items, movers->count) = pr_footprint_ref(footprint);
    movers->unknown = movers->count == MOST_MOVERS;
}

void pr_movers_clear(struct pr_movers *movers)
{
    for (size_t i = 0; i < movers->count; i++)
        pr_footprint_unref(movers->items[i]);
    free((void *)movers->items);
    pr_bitmap_free(&movers->ids);
    *movers = (struct pr_movers){ 0 };
}

bool pr_movers_concern(const struct pr_movers *movers, const struct pr_cluster *cluster,
                       const struct pr_shape *shape)
{
    bool concern = movers->unknown;

    for (size_t i = 0; !concern && i < movers->count; i++)
        concern = pr_fit_are_related(cluster, shape, movers->items[i]);
    return concern;
}
