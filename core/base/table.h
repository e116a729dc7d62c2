/* A set of pointers, for the few tables so large that uthash's 56 bytes an item would matter. */
#ifndef PR_BASE_TABLE_H
#define PR_BASE_TABLE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Start from { .hash = ... }. An empty table holds no memory. */
struct pr_table {
    uint32_t (*hash)(const void *item);
    void **slots;  /* NULL where free */
    uint8_t *tags; /* some of each item's hash, so a search reads few items; 0 where free */
    size_t size;   /* 0 or a power of two */
    size_t count;
};

static inline uint8_t pr_table_tag(uint32_t hash)
{
    return (uint8_t)(hash >> 24 | 1);
}

static inline void *pr_table_find(const struct pr_table *table, uint32_t hash,
                                  bool (*is)(const void *item, const void *key), const void *key)
{
    if (!table->size)
        return NULL;
    for (size_t i = hash & (table->size - 1); table->tags[i]; i = (i + 1) & (table->size - 1))
        if (table->tags[i] == pr_table_tag(hash) && is(table->slots[i], key))
            return table->slots[i];
    return NULL;
}

/* For a search that is to come. */
static inline void pr_table_prefetch(const struct pr_table *table, uint32_t hash)
{
    if (table->size) {
        __builtin_prefetch(&table->tags[hash & (table->size - 1)]);
        __builtin_prefetch((const void *)&table->slots[hash & (table->size - 1)]);
    }
}

/* The item must be absent for the first, and present for the second, which moves others. */
void pr_table_add(struct pr_table *table, void *item);
void pr_table_remove(struct pr_table *table, const void *item);

/* Forgets every item. */
void pr_table_free(struct pr_table *table);

/* Neither is stable between builds or machines: never store their values. */
static inline uint64_t pr_hash_mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    hash = (hash ^ hash >> 32) * UINT64_C(0xd6e8feb86659fd93);
    return hash ^ hash >> 29;
}

uint64_t pr_hash_bytes(uint64_t seed, const void *bytes, size_t length);

#endif
