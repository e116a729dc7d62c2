#include "base/table.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    LOOKAHEAD = 32
};

static void place(struct pr_table *table, void *item)
{
    uint32_t hash = table->hash(item);
    size_t mask = table->size - 1, i = hash & mask;

    while (table->tags[i])
        i = (i + 1) & mask;
    table->slots[i] = item;
    table->tags[i] = pr_table_tag(hash);
}

static void grow(struct pr_table *table)
{
    struct pr_table old = *table;

    table->size = old.size ? 2 * old.size : 16;
    table->slots = pr_alloc_array(table->size, sizeof *table->slots);
    table->tags = pr_alloc_array(table->size, sizeof *table->tags);
    for (size_t i = 0; i < old.size; i++) {
        __builtin_prefetch(old.slots[(i + LOOKAHEAD) & (old.size - 1)]);
        if (old.slots[i])
            place(table, old.slots[i]);
    }
    free(old.slots);
    free(old.tags);
}

void pr_table_add(struct pr_table *table, void *item)
{
    if (table->count >= table->size / 4 * 3)
        grow(table);
    place(table, item);
    table->count++;
}

void pr_table_remove(struct pr_table *table, const void *item)
{
    size_t mask = table->size - 1, hole = table->hash(item) & mask;

    while (table->slots[hole] != item)
        hole = (hole + 1) & mask;
    /* Backward-shift deletion: later items of the run move back, but not before their home slot. */
    for (size_t i = (hole + 1) & mask; table->slots[i]; i = (i + 1) & mask) {
        if (((i - table->hash(table->slots[i])) & mask) >= ((i - hole) & mask)) {
            table->slots[hole] = table->slots[i];
            table->tags[hole] = table->tags[i];
            hole = i;
        }
    }
    table->slots[hole] = NULL;
    table->tags[hole] = 0;
    if (--table->count == 0)
        pr_table_free(table);
}

void pr_table_free(struct pr_table *table)
{
    free(table->slots);
    free(table->tags);
    *table = (struct pr_table){ .hash = table->hash };
}

uint64_t pr_hash_bytes(uint64_t seed, const void *bytes, size_t length)
{
    const unsigned char *at = bytes;
    uint64_t hash = pr_hash_mix(seed, length), word;

    for (; length >= sizeof word; length -= sizeof word, at += sizeof word) {
        memcpy(&word, at, sizeof word);
        hash = pr_hash_mix(hash, word);
    }
    for (word = 0; length; length--)
        word = word << 8 | *at++;
    return pr_hash_mix(hash, word);
}
