/* Two ways to own decoded data: a pool that is freed at once, and blocks shared by content. */
#ifndef PR_MODEL_POOL_H
#define PR_MODEL_POOL_H

#include "base/table.h"

/* Start from { 0 }. It may be moved by assignment. */
struct pr_pool {
    struct pr_pool_block *blocks;
    const char **strings;
    size_t string_count;
};

/* Zeroed, and aligned for pointers and int64_t. `clear` is called just before it is freed. */
void *pr_pool_array(struct pr_pool *pool, size_t count, size_t size);
void *pr_pool_block(struct pr_pool *pool, size_t size, void (*clear)(void *block));

/* NULL gives NULL. */
const char *pr_pool_intern(struct pr_pool *pool, const char *text);
const char *pr_pool_intern_bytes(struct pr_pool *pool, const void *bytes, size_t length);
void pr_pool_free(struct pr_pool *pool);

/* A table of shared blocks starts as { .hash = pr_shared_hash }. */
uint32_t pr_shared_hash(const void *item);

/* A reference to the block of this key. A fresh one is zeroed, for the caller to fill. */
void *pr_shared_take(struct pr_table *table, const void *key, size_t key_length, size_t size,
                     bool *fresh);

/* With the last reference, calls `clear` and frees the block. */
void pr_shared_drop(struct pr_table *table, const void *block,
                    void (*clear)(void *block, size_t size));

#endif
