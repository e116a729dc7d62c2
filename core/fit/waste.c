/* Every request weighs every node, so this is written without branches, for several at a time. */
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

#define TYPICAL_DEVICES 8.0f
/* A node that offers more of something offers slots or slices, which are not worth guarding. */
#define MOST_REAL_DEVICES 64.0f

#define INLINE static inline __attribute__((always_inline))

/* One number, or one truth value of all ones or all zeros, for each node of a batch. */
typedef float numbers __attribute__((vector_size(PR_OUTLINE_LANES * sizeof(float))));
typedef int32_t truths __attribute__((vector_size(PR_OUTLINE_LANES * sizeof(int32_t))));

struct pr_scale {
    struct pr_gauge gauge;
    const struct pr_outline *outline;
    struct pr_outline own_outline; /* where the cluster has none that will do */
    float ask;
};

/* Nodes with consecutive ids. */
struct batch {
    const struct pr_scales *scales;
    size_t first;
    bool first_has_own_pods;
};

/* The share of a node's resource that is free, before the pod and after it. */
struct shares {
    numbers before, after;
};

INLINE numbers each(float value)
{
    return value - (numbers){ 0 };
}

INLINE numbers only_if(truths condition, numbers value)
{
    return (numbers)(condition & (truths)value);
}

INLINE numbers choose(truths condition, numbers if_true, numbers if_false)
{
    return (numbers)((condition & (truths)if_true) | (~condition & (truths)if_false));
}

INLINE numbers least(numbers a, numbers b)
{
    return choose(a < b, a, b);
}

INLINE numbers load(const float *by_node, struct batch batch)
{
    numbers values;

    memcpy(&values, by_node + batch.first, sizeof values);
    return values;
}

INLINE numbers left_of(const struct pr_scale *scale, struct batch batch)
{
    numbers left = load(scale->outline->free, batch);

    if (batch.first_has_own_pods)
        left[0] = (float)pr_room_left(batch.scales->trial, &scale->gauge, batch.scales->set,
                                      (pr_node_id)batch.first);
    return left;
}

/* What a node does not offer at all counts as wholly free. */
INLINE struct shares shares_of(const struct pr_scale *scale, struct batch batch, numbers left)
{
    numbers whole = load(scale->outline->allocatable, batch);
    numbers unoffered = only_if(whole == 0, each(1)), unit = 1 / (whole + unoffered);

    return (struct shares){ (left + unoffered) * unit, (left + unoffered - scale->ask) * unit };
}

/* A device is stranded when the node lacks its share of cpu or memory to run with. */
INLINE numbers device_waste(const struct pr_scale *scale, struct batch batch, numbers left,
                            struct shares basics)
{
    numbers whole = load(scale->outline->allocatable, batch);
    struct shares devices = shares_of(scale, batch, left);
    numbers surplus = devices.before - basics.before;
    numbers stranded = devices.after - basics.after - only_if(surplus > 0, surplus);
    numbers rest = only_if(left > scale->ask, left - scale->ask);
    numbers waste = LEAVING_DEVICES * devices.after;

    waste +=
        only_if(stranded > 0, STRANDING_A_DEVICE * stranded * least(whole, each(TYPICAL_DEVICES)));
    waste += only_if(left == whole, BREAKING_A_WHOLE_NODE +
                                        BREAKING_A_LARGE_NODE * rest / (rest + TYPICAL_DEVICES));
    if (scale->ask > 0)
        return waste;
    waste += CROWDING_IDLE_DEVICES * (1 + devices.after);
    return only_if((left > 0) & (whole <= MOST_REAL_DEVICES), waste);
}

INLINE numbers rarity_of(struct batch batch)
{
    const uint8_t *models = batch.scales->main_device->models + batch.first;
    const float *rarity = batch.scales->rarity;

    _Static_assert(PR_OUTLINE_LANES == 4, "each lane is named here");
    return (numbers){ rarity[models[0]], rarity[models[1]], rarity[models[2]], rarity[models[3]] };
}

/* The wastes, as the bits of uint32_t. */
INLINE truths weigh(struct batch batch)
{
    const struct pr_scale *items = batch.scales->items;
    numbers cpu = left_of(&items[0], batch), memory = left_of(&items[1], batch);
    truths is_short = (cpu < items[0].ask) | (memory < items[1].ask);
    struct shares of_cpu = shares_of(&items[0], batch, cpu);
    struct shares of_memory = shares_of(&items[1], batch, memory);
    struct shares basics = { least(of_cpu.before, of_memory.before),
                             least(of_cpu.after, of_memory.after) };
    numbers waste = LEAVING_CPU_AND_MEMORY * basics.after;

    for (size_t i = 2; i < batch.scales->count; i++) {
        numbers left = left_of(&items[i], batch);

        is_short |= left < items[i].ask;
        waste += device_waste(&items[i], batch, left, basics);
    }
    if (batch.scales->main_device)
        waste += USING_A_RARE_MODEL * rarity_of(batch);
    waste = only_if(~is_short, least(waste, each(MOST_WASTE)));
    return is_short | __builtin_convertvector(waste * (float)(1 << (PR_WASTE_BITS - 6)), truths);
}

uint32_t pr_waste_beside_own_pods(const struct pr_scales *scales, pr_node_id node)
{
    return (uint32_t)weigh((struct batch){ scales, node, true })[0];
}

static void weigh_all(struct pr_scales *scales)
{
    size_t node_limit = scales->trial->cluster->node_limit;
    uint32_t *wastes = pr_resize_array(NULL, node_limit + PR_OUTLINE_LANES, sizeof *wastes);

    for (size_t first = 0; first < node_limit; first += PR_OUTLINE_LANES) {
        truths batch = weigh((struct batch){ scales, first, false });

        memcpy(wastes + first, &batch, sizeof batch);
    }
    /* The outlines do not show the room that evictions would free. */
    if (scales->trial->preempts)
        PR_BITMAP_EACH (node, &scales->trial->cluster->with_expendables)
            wastes[node] = pr_waste_beside_own_pods(scales, node);
    scales->wastes = wastes;
}

static void rate_models(struct pr_scales *scales)
{
    const int64_t *devices = scales->main_device->free_by_model;
    int64_t total = 1;

    for (size_t model = 0; model < PR_MACHINE_MODELS; model++)
        total += devices[model];
    for (size_t model = 0; model < PR_MACHINE_MODELS; model++)
        scales->rarity[model] = 1 - (float)devices[model] / (float)total;
}

static void add_scale(struct pr_scales *scales, struct pr_trial *trial, const char *resource)
{
    const struct pr_column *column = pr_cluster_column(trial->cluster, resource);
    struct pr_scale *scale = &scales->items[scales->count++];

    scale->gauge = pr_trial_gauge(trial, resource);
    scale->ask = (float)scale->gauge.asks[scales->set];
    if (column && !trial->emptied) {
        scale->outline = &column->outline;
        return;
    }
    scale->outline = &scale->own_outline;
    pr_outline_resize(&scale->own_outline, trial->cluster->node_limit);
    for (pr_node_id node = 0; column && node < trial->cluster->node_limit; node++) {
        pr_outline_set_machine(&scale->own_outline, node, column->allocatable[node],
                               column->outline.models[node]);
        pr_outline_set_free(&scale->own_outline, node, pr_gauge_free(trial, &scale->gauge, node));
    }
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
    scales->items = pr_alloc_array(2 + cluster->column_count, sizeof *scales->items);
    add_scale(scales, trial, pr_interned("cpu"));
    add_scale(scales, trial, pr_interned("memory"));
    for (size_t i = 0; i < cluster->column_count; i++)
        if (strchr(cluster->columns[i].resource, '/'))
            add_scale(scales, trial, cluster->columns[i].resource);
    for (size_t i = 2; i < scales->count && !scales->main_device; i++)
        if (scales->items[i].ask > 0)
            scales->main_device = scales->items[i].outline;
    if (scales->main_device)
        rate_models(scales);
    weigh_all(scales);
    return scales;
}

void pr_scales_destroy(struct pr_scales *scales)
{
    if (!scales)
        return;
    for (size_t i = 0; i < scales->count; i++)
        pr_outline_free(&scales->items[i].own_outline);
    free(scales->items);
    free(scales->wastes);
    free(scales);
}
