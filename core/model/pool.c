#include "model/pool.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"

struct pr_pool_block {
    struct pr_pool_block *next;
    void (*clear)(void *block);
    int64_t data[];
};

void *pr_pool_block(struct pr_pool *pool, size_t size, void (*clear)(void *block))
{
    struct pr_pool_block *block = pr_alloc(sizeof *block + size);

    block->next = pool->blocks;
    block->clear = clear;
    pool->blocks = block;
    return block->data;
}

void *pr_pool_array(struct pr_pool *pool, size_t count, size_t size)
{
    if (count > SIZE_MAX / 2 / size)
        pr_out_of_memory();
    return pr_pool_block(pool, count * size, NULL);
}

const char *pr_pool_intern_bytes(struct pr_pool *pool, const void *bytes, size_t length)
{
    const char *interned = pr_intern_bytes(bytes, length);

    PR_APPEND(pool->strings, pool->string_count) = interned;
    return interned;
}

const char *pr_pool_intern(struct pr_pool *pool, const char *text)
{
    return text ? pr_pool_intern_bytes(pool, text, strlen(text)) : NULL;
}

const char *pr_pool_format(struct pr_pool *pool, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    const char *interned = pr_pool_intern(pool, text);

    free(text);
    return interned;
}

void pr_pool_free(struct pr_pool *pool)
{
    for (struct pr_pool_block *block = pool->blocks, *next; block; block = next) {
        next = block->next;
        if (block->clear)
            block->clear(block->data);
        free(block);
    }
    for (size_t i = 0; i < pool->string_count; i++)
        pr_unintern(pool->strings[i]);
    free(pool->strings);
    *pool = (struct pr_pool){ 0 };
}

static uint32_t hash_pointer(const void *item)
{
    return (uint32_t)pr_hash_mix(0, (uintptr_t) * (const void *const *)item);
}

static bool begins_with(const void *item, const void *key)
{
    return *(const void *const *)item == key;
}

void pr_add_by_pointer(struct pr_table *table, void *item)
{
    table->hash = hash_pointer;
    pr_table_add(table, item);
}

void *pr_find_by_pointer(const struct pr_table *table, const void *key)
{
    return pr_table_find(table, hash_pointer((const void *)&key), begins_with, key);
}

struct shared {
    uint32_t hash;
    uint32_t references;
    uint32_t size, key_length;
    struct pr_shared_table *table;
    int64_t data[]; /* the block, then its key */
};

struct block_key {
    const void *bytes;
    size_t length;
    uint32_t hash;
};

static uint32_t hash_of(const void *item)
{
    return ((const struct shared *)item)->hash;
}

static bool has_key(const void *item, const void *wanted)
{
    const struct shared *shared = item;
    const struct block_key *key = wanted;

    return shared->hash == key->hash && shared->key_length == key->length &&
           memcmp((const char *)shared->data + shared->size, key->bytes, key->length) == 0;
}

void *pr_shared_take(struct pr_shared_table *table, const void *key, size_t key_length, size_t size,
                     bool *fresh)
{
    struct block_key wanted = { key, key_length, (uint32_t)pr_hash_bytes(0, key, key_length) };
    struct shared *shared = pr_table_find(&table->blocks, wanted.hash, has_key, &wanted);

    *fresh = !shared;
    if (!shared) {
        shared = pr_alloc(sizeof *shared + size + key_length);
        *shared = (struct shared){ wanted.hash, 0, (uint32_t)size, (uint32_t)key_length, table };
        memcpy((char *)shared->data + size, key, key_length);
        table->blocks.hash = hash_of;
        pr_table_add(&table->blocks, shared);
    }
    shared->references++;
    return shared->data;
}

void pr_shared_drop(const void *block)
{
    struct shared *shared = (void *)((const char *)block - offsetof(struct shared, data));

    if (--shared->references)
        return;
    pr_table_remove(&shared->table->blocks, shared);
    shared->table->clear(shared->data, shared->size);
    free(shared);
}

static void drop_held(void *held)
{
    pr_shared_drop(*(const void **)held);
}

void pr_shared_drop_with(struct pr_pool *pool, const void *block)
{
    *(const void **)pr_pool_block(pool, sizeof block, drop_held) = block;
}

void pr_clear_last_pool(void *block, size_t size)
{
    pr_pool_free((struct pr_pool *)(void *)((char *)block + size) - 1);
}
