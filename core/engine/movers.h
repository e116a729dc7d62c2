/* The kinds of pod that have lately come or gone, for requests that wait on rules between pods. */
#ifndef PR_ENGINE_MOVERS_H
#define PR_ENGINE_MOVERS_H

#include "model/shape.h"

/* Start from { 0 }. */
struct pr_movers {
    const struct pr_footprint **items; /* references */
    size_t count;
    struct pr_bitmap ids;
    bool unknown; /* more has changed than the items tell */
};

void pr_movers_add(struct pr_movers *movers, const struct pr_footprint *footprint);
void pr_movers_clear(struct pr_movers *movers); /* frees all that it holds */

/* Whether they may have changed what those rules say of the shape. */
bool pr_movers_concern(const struct pr_movers *movers, const struct pr_cluster *cluster,
                       const struct pr_shape *shape);

#endif
