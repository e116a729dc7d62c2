#include "fit/waste.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit/room.h"

/* The weights. tests/bench/packing measures them. */
#define BREAKING_A_WHOLE_NODE 1.0f
#define BREAKING_A_LARGE_NODE 10.0f /* on top, for the largest */
#define USING_A_RARE_MODEL 1.0f
#define CROWDING_IDLE_DEVICES 1.0f
#define STRANDING_A_DEVICE 1.0f
#define LEAVING_DEVICES 0.02f
#define LEAVING_CPU_AND_MEMORY 0.1f
#define MOST_WASTE 63.0f

enum {
    MODEL_BITS = 8,
    TYPICAL_DEVICES = 8,
    /* A node that offers more of something offers slots or slices, which are not worth guarding. */
    MOST_REAL_DEVICES = 64,
};

/* The arrays of a gauge, and one set's ask. */
struct scale {
    const struct pr_gauge *gauge;
    const int64_t *allocatable, *used, *held;
    int64_t ask;
};

struct pr_scales {
    const struct pr_trial *trial;
    uint32_t set;
    struct pr_gauge *gauges;
    struct scale *items; /* cpu, memory, and then the extended resources by name */
    size_t count;
    const struct scale *main_device; /* the first that the set asks for, or NULL */
    float rarity[1 << MODEL_BITS];
};

/* Jobs select GPU models by labels that differ from cluster to cluster, but machines of one model
 * have one size. Two models that fall together here are only packed a little worse. */
static size_t model_of(const struct pr_scales *scales, pr_node_id node)
{
    uint64_t size = (uint64_t)scales->main_device->allocatable[node] << 48 ^
                    (uint64_t)scales->items[0].allocatable[node] << 20 ^
                    (uint64_t)scales->items[1].allocatable[node] >> 33;

    return size * UINT64_C(0x9e3779b97f4a7c15) >> (64 - MODEL_BITS);
}

static int64_t free_of(const struct scale *scale, pr_node_id node)
{
    return pr_less(pr_less(scale->allocatable[node], scale->used[node]), scale->held[node]);
}

static void rate_models(struct pr_scales *scales)
{
    int64_t devices[PR_COUNT(scales->rarity)] = { 0 }, total = 1;

    for (pr_node_id node = 0; node < scales->trial->cluster->node_limit; node++) {
        int64_t left = PR_MIN(free_of(scales->main_device, node), INT32_MAX);

        devices[model_of(scales, node)] += left;
        total += left;
    }
    for (size_t model = 0; model < PR_COUNT(devices); model++)
        scales->rarity[model] = 1 - (float)devices[model] / (float)total;
}

static int compare_gauges(const void *a, const void *b)
{
    return strcmp(((const struct pr_gauge *)a)->resource, ((const struct pr_gauge *)b)->resource);
}

const struct pr_scales *pr_scales_of(struct pr_trial *trial, uint32_t set)
{
    const struct pr_cluster *cluster = trial->cluster;
    struct pr_scales *scales = trial->sets[set].scales;

    if (scales)
        return scales;
    scales = trial->sets[set].scales = pr_alloc(sizeof *scales);
    scales->trial = trial;
    scales->set = set;
    PR_APPEND(scales->gauges, scales->count) = pr_trial_gauge(trial, pr_interned("cpu"));
    PR_APPEND(scales->gauges, scales->count) = pr_trial_gauge(trial, pr_interned("memory"));
    for (size_t i = 0; i < cluster->column_count; i++)
        if (strchr(cluster->columns[i].resource, '/'))
            PR_APPEND(scales->gauges, scales->count) =
                pr_trial_gauge(trial, cluster->columns[i].resource);
    qsort(scales->gauges + 2, scales->count - 2, sizeof *scales->gauges, compare_gauges);
    scales->items = pr_alloc_array(scales->count, sizeof *scales->items);
    for (size_t i = 0; i < scales->count; i++) {
        const struct pr_gauge *gauge = &scales->gauges[i];

        scales->items[i] =
            (struct scale){ gauge, gauge->allocatable, gauge->used, gauge->held, gauge->asks[set] };
        if (i >= 2 && gauge->asks[set] && !scales->main_device)
            scales->main_device = &scales->items[i];
    }
    if (scales->main_device)
        rate_models(scales);
    return scales;
}

void pr_scales_destroy(struct pr_scales *scales)
{
    if (!scales)
        return;
    free(scales->gauges);
    free(scales->items);
    free(scales);
}

/* The share of a node's resource that is free, before the pod and after it. */
struct shares {
    float before, after;
};

static inline int64_t left_of(const struct pr_scales *scales, const struct scale *scale,
                              pr_node_id node)
{
    if (scales->trial->first_lot[node])
        return pr_room_left(scales->trial, scale->gauge, scales->set, node);
    return free_of(scale, node);
}

static inline struct shares shares_of(const struct scale *scale, pr_node_id node, int64_t left)
{
    float unit;

    if (!scale->allocatable[node])
        return (struct shares){ 1, 1 };
    unit = 1 / (float)scale->allocatable[node];
    return (struct shares){ (float)left * unit, (float)(left - scale->ask) * unit };
}

/* A device is stranded when the node lacks its share of cpu or memory to run with. */
static inline float device_waste(const struct scale *scale, pr_node_id node, int64_t left,
                                 struct shares basics)
{
    int64_t whole = scale->allocatable[node];
    struct shares devices = shares_of(scale, node, left);
    float stranded = devices.after - basics.after - PR_MAX(devices.before - basics.before, 0);
    float waste = LEAVING_DEVICES * devices.after;
    float rest = (float)(left - scale->ask);

    if (stranded > 0)
        waste += STRANDING_A_DEVICE * stranded * (float)PR_MIN(whole, TYPICAL_DEVICES);
    if (left == whole)
        waste += BREAKING_A_WHOLE_NODE + BREAKING_A_LARGE_NODE * rest / (rest + TYPICAL_DEVICES);
    if (!scale->ask)
        waste += CROWDING_IDLE_DEVICES * (1 + devices.after);
    return waste;
}

uint32_t pr_waste(const struct pr_scales *scales, pr_node_id node)
{
    const struct scale *items = scales->items;
    int64_t cpu, memory;
    struct shares basics, other;
    float waste;

    if (scales->main_device && free_of(scales->main_device, node) < scales->main_device->ask)
        return PR_NO_FIT;
    cpu = left_of(scales, &items[0], node);
    memory = left_of(scales, &items[1], node);
    if (cpu < items[0].ask || memory < items[1].ask)
        return PR_NO_FIT;
    basics = shares_of(&items[0], node, cpu);
    other = shares_of(&items[1], node, memory);
    basics =
        (struct shares){ PR_MIN(basics.before, other.before), PR_MIN(basics.after, other.after) };
    waste = LEAVING_CPU_AND_MEMORY * basics.after;
    for (size_t i = 2; i < scales->count; i++) {
        int64_t left = left_of(scales, &items[i], node);

        if (left < items[i].ask)
            return PR_NO_FIT;
        if (left && (items[i].ask || items[i].allocatable[node] <= MOST_REAL_DEVICES))
            waste += device_waste(&items[i], node, left, basics);
    }
    if (scales->main_device)
        waste += USING_A_RARE_MODEL * scales->rarity[model_of(scales, node)];
    return (uint32_t)(PR_MIN(waste, MOST_WASTE) * (float)(1 << (PR_WASTE_BITS - 6)));
}
