#include "fit/waste.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit/room.h"

void pr_scales_start(struct pr_scales *scales, struct pr_trial *trial, uint32_t set)
{
    const struct pr_cluster *cluster = trial->cluster;

    *scales = (struct pr_scales){ .trial = trial, .set = set };
    scales->basics[0] = pr_trial_gauge(trial, pr_interned("cpu"));
    scales->basics[1] = pr_trial_gauge(trial, pr_interned("memory"));
    for (size_t i = 0; i < cluster->column_count; i++)
        if (strchr(cluster->columns[i].resource, '/'))
            PR_APPEND(scales->devices, scales->device_count) =
                pr_trial_gauge(trial, cluster->columns[i].resource);
}

void pr_scales_free(struct pr_scales *scales)
{
    free(scales->devices);
}

static inline int64_t left_of(const struct pr_scales *scales, const struct pr_gauge *gauge,
                              pr_node_id node)
{
    if (scales->trial->first_lot[node])
        return pr_room_left(scales->trial, gauge, scales->set, node);
    return pr_gauge_free(gauge, node);
}

uint32_t pr_waste(const struct pr_scales *scales, pr_node_id node)
{
    float basics = 1, devices = 0;

    for (size_t i = 0; i < PR_COUNT(scales->basics); i++) {
        const struct pr_gauge *gauge = &scales->basics[i];
        int64_t after = left_of(scales, gauge, node) - gauge->asks[scales->set];

        if (after < 0)
            return PR_NO_FIT;
        if (gauge->allocatable[node])
            basics = PR_MIN(basics, (float)after / (float)gauge->allocatable[node]);
    }
    for (size_t i = 0; i < scales->device_count; i++) {
        const struct pr_gauge *gauge = &scales->devices[i];
        int64_t after = left_of(scales, gauge, node) - gauge->asks[scales->set];

        if (after < 0)
            return PR_NO_FIT;
        if (after)
            devices = PR_MAX(devices, (float)after / (float)gauge->allocatable[node]);
    }
    return (uint32_t)((8 * PR_MAX(devices - basics, 0) + 2 * devices + basics) * (1 << 22));
}
