/* Two ways to own decoded data: a pool that is freed at once, and blocks shared by content. */
#ifndef PR_MODEL_POOL_H
#define PR_MODEL_POOL_H

#include "base/alloc.h"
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
const char *pr_pool_format(struct pr_pool *pool, const char *format, ...) PR_PRINTF(2, 3);
void pr_pool_free(struct pr_pool *pool);

/* Start from { .clear = ... }, which is called just before a block is freed. */
struct pr_shared_table {
    struct pr_table blocks;
    void (*clear)(void *block, size_t size);
};

/* The `clear` of blocks whose last member is a pool. */
void pr_clear_last_pool(void *block, size_t size);

/* A reference to the block of this key. A fresh one is zeroed, for the caller to fill. */
void *pr_shared_take(struct pr_shared_table *table, const void *key, size_t key_length, size_t size,
                     bool *fresh);

/* Gives the reference back: now, or when the pool is freed. */
void pr_shared_drop(const void *block);
void pr_shared_drop_with(struct pr_pool *pool, const void *block);

/* For a table of structs whose first member is a pointer, and their key. Start from { 0 }. */
void pr_add_by_pointer(struct pr_table *table, void *item);
void *pr_find_by_pointer(const struct pr_table *table, const void *key);

#endif
