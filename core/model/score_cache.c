#include "model/score_cache.h"

#include <stdlib.h>

#include "base/alloc.h"

/* So that a sum over all nodes cannot overflow. */
#define MAX_COUNTED 0x1p31f

void pr_score_cache_resize(struct pr_score_cache *score_cache, size_t node_count)
{
    size_t old = score_cache->length, length = node_count + PR_SCORE_CACHE_LANES;

    score_cache->free =
        pr_lengthen_array(score_cache->free, old, length, sizeof *score_cache->free);
    score_cache->allocatable =
        pr_lengthen_array(score_cache->allocatable, old, length, sizeof *score_cache->allocatable);
    score_cache->models =
        pr_lengthen_array(score_cache->models, old, length, sizeof *score_cache->models);
    score_cache->length = length;
    if (!score_cache->free_by_model)
        score_cache->free_by_model = pr_alloc_array(PR_MACHINE_MODELS, sizeof(int64_t));
}

void pr_score_cache_free(struct pr_score_cache *score_cache)
{
    free(score_cache->free);
    free(score_cache->allocatable);
    free(score_cache->models);
    free(score_cache->free_by_model);
    *score_cache = (struct pr_score_cache){ 0 };
}

uint8_t pr_machine_model(int64_t devices, int64_t cpu, int64_t memory)
{
    uint64_t size = (uint64_t)devices << 48 ^ (uint64_t)cpu << 20 ^ (uint64_t)memory >> 33;

    return (uint8_t)(size * UINT64_C(0x9e3779b97f4a7c15) >> 56);
}

static void count(struct pr_score_cache *score_cache, size_t node, int sign)
{
    score_cache->free_by_model[score_cache->models[node]] +=
        sign * (int64_t)PR_MIN(score_cache->free[node], MAX_COUNTED);
}

void pr_score_cache_set_machine(struct pr_score_cache *score_cache, size_t node,
                                int64_t allocatable, uint8_t model)
{
    count(score_cache, node, -1);
    score_cache->allocatable[node] = (float)allocatable;
    score_cache->models[node] = model;
    count(score_cache, node, 1);
}

void pr_score_cache_set_free(struct pr_score_cache *score_cache, size_t node, int64_t amount)
{
    count(score_cache, node, -1);
    score_cache->free[node] = (float)amount;
    count(score_cache, node, 1);
}
