/* Every request scores every node, so scoring is branch-free and vectorized. */
#include "fit/score.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "fit/room.h"

/* The weights. Large jobs need whole nodes, a job that selects a rare GPU model has nowhere else to
 * go, and a device without cpu or memory cannot be used. tests/bench/packing measures them. */
#define BREAKING_A_WHOLE_NODE 1.0f
#define BREAKING_A_LARGE_NODE 10.0f /* on top, for the largest */
#define USING_A_RARE_MODEL 1.0f
#define CROWDING_IDLE_DEVICES 1.0f
#define STRANDING_A_DEVICE 1.0f
#define LEAVING_DEVICES 0.02f
#define LEAVING_CPU_AND_MEMORY 0.1f
#define MAX_SCORE 63.0f

#define TYPICAL_DEVICES 8.0f
/* A node that offers more of something offers time slices or the like, which are not scored. */
#define MAX_REAL_DEVICES 64.0f

#define INLINE static inline __attribute__((always_inline))

/* One number, or one truth value of all ones or all zeros, for each node of a batch. */
typedef float numbers __attribute__((vector_size(PR_SCORE_CACHE_LANES * sizeof(float))));
typedef int32_t truths __attribute__((vector_size(PR_SCORE_CACHE_LANES * sizeof(int32_t))));

struct pr_weight {
    struct pr_resource_view resource_view;
    const struct pr_score_cache *score_cache;
    struct pr_score_cache own_score_cache; /* where the cluster has none that will do */
    float ask;
};

/* Nodes with consecutive ids. */
struct batch {
    const struct pr_weights *weights;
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

INLINE numbers left_of(const struct pr_weight *weight, struct batch batch)
{
    numbers left = load(weight->score_cache->free, batch);

    if (batch.first_has_own_pods)
        left[0] = (float)pr_room_left(batch.weights->cycle, &weight->resource_view,
                                      batch.weights->set, (pr_node_id)batch.first);
    return left;
}

/* What a node does not offer at all counts as wholly free. */
INLINE struct shares shares_of(const struct pr_weight *weight, struct batch batch, numbers left)
{
    numbers whole = load(weight->score_cache->allocatable, batch);
    numbers unoffered = only_if(whole == 0, each(1)), unit = 1 / (whole + unoffered);

    return (struct shares){ (left + unoffered) * unit, (left + unoffered - weight->ask) * unit };
}

/* A device is stranded when the node lacks its share of cpu or memory to run with. */
INLINE numbers device_score(const struct pr_weight *weight, struct batch batch, numbers left,
                            struct shares basics)
{
    numbers whole = load(weight->score_cache->allocatable, batch);
    struct shares devices = shares_of(weight, batch, left);
    numbers surplus = devices.before - basics.before;
    numbers stranded = devices.after - basics.after - only_if(surplus > 0, surplus);
    numbers rest = only_if(left > weight->ask, left - weight->ask);
    numbers score = LEAVING_DEVICES * devices.after;

    score +=
        only_if(stranded > 0, STRANDING_A_DEVICE * stranded * least(whole, each(TYPICAL_DEVICES)));
    score += only_if(left == whole, BREAKING_A_WHOLE_NODE +
                                        BREAKING_A_LARGE_NODE * rest / (rest + TYPICAL_DEVICES));
    if (weight->ask > 0)
        return score;
    score += CROWDING_IDLE_DEVICES * (1 + devices.after);
    return only_if((left > 0) & (whole <= MAX_REAL_DEVICES), score);
}

INLINE numbers rarity_of(struct batch batch)
{
    const uint8_t *models = batch.weights->main_device->models + batch.first;
    const float *rarity = batch.weights->rarity;

    _Static_assert(PR_SCORE_CACHE_LANES == 4, "each lane is named here");
    return (numbers){ rarity[models[0]], rarity[models[1]], rarity[models[2]], rarity[models[3]] };
}

/* The scores, as the bits of uint32_t. */
INLINE truths weigh(struct batch batch)
{
    const struct pr_weight *items = batch.weights->items;
    numbers cpu = left_of(&items[0], batch), memory = left_of(&items[1], batch);
    truths is_short = (cpu < items[0].ask) | (memory < items[1].ask);
    struct shares of_cpu = shares_of(&items[0], batch, cpu);
    struct shares of_memory = shares_of(&items[1], batch, memory);
    struct shares basics = { least(of_cpu.before, of_memory.before),
                             least(of_cpu.after, of_memory.after) };
    numbers score = LEAVING_CPU_AND_MEMORY * basics.after;

    for (size_t i = 2; i < batch.weights->count; i++) {
        numbers left = left_of(&items[i], batch);

        is_short |= left < items[i].ask;
        score += device_score(&items[i], batch, left, basics);
    }
    if (batch.weights->main_device)
        score += USING_A_RARE_MODEL * rarity_of(batch);
    score = only_if(~is_short, least(score, each(MAX_SCORE)));
    return is_short | __builtin_convertvector(score * (float)(1 << (PR_SCORE_BITS - 6)), truths);
}

uint32_t pr_score_beside_own_pods(const struct pr_weights *weights, pr_node_id node)
{
    return (uint32_t)weigh((struct batch){ weights, node, true })[0];
}

static void weigh_all(struct pr_weights *weights)
{
    size_t node_limit = weights->cycle->cluster->node_limit;
    uint32_t *scores = pr_resize_array(NULL, node_limit + PR_SCORE_CACHE_LANES, sizeof *scores);

    for (size_t first = 0; first < node_limit; first += PR_SCORE_CACHE_LANES) {
        truths batch = weigh((struct batch){ weights, first, false });

        memcpy(scores + first, &batch, sizeof batch);
    }
    /* The score caches do not show the room that evictions would free. */
    if (weights->cycle->preempts)
        PR_BITMAP_EACH (node, &weights->cycle->cluster->with_expendables)
            scores[node] = pr_score_beside_own_pods(weights, node);
    weights->scores = scores;
}

static void rate_models(struct pr_weights *weights)
{
    const int64_t *devices = weights->main_device->free_by_model;
    int64_t total = 1;

    for (size_t model = 0; model < PR_MACHINE_MODELS; model++)
        total += devices[model];
    for (size_t model = 0; model < PR_MACHINE_MODELS; model++)
        weights->rarity[model] = 1 - (float)devices[model] / (float)total;
}

static void add_weight(struct pr_weights *weights, struct pr_cycle *cycle, const char *resource)
{
    const struct pr_column *column = pr_cluster_column(cycle->cluster, resource);
    struct pr_weight *weight = &weights->items[weights->count++];

    weight->resource_view = pr_cycle_resource_view(cycle, resource);
    weight->ask = (float)weight->resource_view.asks[weights->set];
    if (column && !cycle->emptied) {
        weight->score_cache = &column->score_cache;
        return;
    }
    weight->score_cache = &weight->own_score_cache;
    pr_score_cache_resize(&weight->own_score_cache, cycle->cluster->node_limit);
    for (pr_node_id node = 0; column && node < cycle->cluster->node_limit; node++) {
        pr_score_cache_set_machine(&weight->own_score_cache, node, column->allocatable[node],
                                   column->score_cache.models[node]);
        pr_score_cache_set_free(&weight->own_score_cache, node,
                                pr_resource_view_free(cycle, &weight->resource_view, node));
    }
}

const struct pr_weights *pr_weights_of(struct pr_cycle *cycle, uint32_t set)
{
    const struct pr_cluster *cluster = cycle->cluster;
    struct pr_weights *weights = cycle->sets[set].weights;

    if (weights)
        return weights;
    weights = cycle->sets[set].weights = pr_alloc(sizeof *weights);
    weights->cycle = cycle;
    weights->set = set;
    weights->items = pr_alloc_array(2 + cluster->column_count, sizeof *weights->items);
    add_weight(weights, cycle, pr_interned("cpu"));
    add_weight(weights, cycle, pr_interned("memory"));
    for (size_t i = 0; i < cluster->column_count; i++)
        if (strchr(cluster->columns[i].resource, '/'))
            add_weight(weights, cycle, cluster->columns[i].resource);
    for (size_t i = 2; i < weights->count && !weights->main_device; i++)
        if (weights->items[i].ask > 0)
            weights->main_device = weights->items[i].score_cache;
    if (weights->main_device)
        rate_models(weights);
    weigh_all(weights);
    return weights;
}

void pr_weights_destroy(struct pr_weights *weights)
{
    if (!weights)
        return;
    for (size_t i = 0; i < weights->count; i++)
        pr_score_cache_free(&weights->items[i].own_score_cache);
    free(weights->items);
    free(weights->scores);
    free(weights);
}
