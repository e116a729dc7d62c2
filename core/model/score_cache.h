/* One resource on every node, in the rounded form that packing reads several nodes at a time. It
 * says which node is better, never whether a pod fits. */
#ifndef PR_MODEL_SCORE_CACHE_H
#define PR_MODEL_SCORE_CACHE_H

#include <stddef.h>
#include <stdint.h>

enum {
    PR_SCORE_CACHE_LANES = 4, /* so many entries can be read from any node on */
    PR_MACHINE_MODELS = 256,
};

/* Start from { 0 }. The arrays are by node id. */
struct pr_score_cache {
    float *free;
    float *allocatable;
    uint8_t *models;
    int64_t *free_by_model;
    size_t length;
};

/* Only grows. */
void pr_score_cache_resize(struct pr_score_cache *score_cache, size_t node_count);
void pr_score_cache_free(struct pr_score_cache *score_cache);

/* Jobs select GPU models by labels that differ from cluster to cluster, but machines of one model
 * have one size. Two models that fall together here are only packed a little worse. */
uint8_t pr_machine_model(int64_t devices, int64_t cpu, int64_t memory);

void pr_score_cache_set_machine(struct pr_score_cache *score_cache, size_t node,
                                int64_t allocatable, uint8_t model);
void pr_score_cache_set_free(struct pr_score_cache *score_cache, size_t node, int64_t amount);

#endif
