#include "base/intern.h"

#include <string.h>

#include "base/slab.h"
#include "base/table.h"

struct entry {
    uint32_t hash;
    uint32_t references;
    uint32_t length;
    char text[];
};

struct key {
    const void *bytes;
    size_t length;
    uint32_t hash;
};

static uint32_t hash_of(const void *entry)
{
    return ((const struct entry *)entry)->hash;
}

static struct pr_table entries = { .hash = hash_of };

static struct entry *entry_of(const char *interned)
{
    return (struct entry *)(void *)(interned - offsetof(struct entry, text));
}

static struct key key_of(const void *bytes, size_t length)
{
    return (struct key){ bytes, length, (uint32_t)pr_hash_bytes(0, bytes, length) };
}

static bool has_key(const void *item, const void *wanted)
{
    const struct entry *entry = item;
    const struct key *key = wanted;

    return entry->hash == key->hash && entry->length == key->length &&
           memcmp(entry->text, key->bytes, key->length) == 0;
}

const char *pr_intern_bytes(const void *bytes, size_t length)
{
    struct key key = key_of(bytes, length);
    struct entry *entry = pr_table_find(&entries, key.hash, has_key, &key);

    if (!entry) {
        if (length > UINT32_MAX)
            pr_out_of_memory();
        entry = pr_slab_alloc(sizeof *entry + length + 1);
        entry->hash = key.hash;
        entry->length = (uint32_t)length;
        memcpy(entry->text, bytes, length);
        pr_table_add(&entries, entry);
    }
    entry->references++;
    return entry->text;
}

const char *pr_intern(const char *text)
{
    return text ? pr_intern_bytes(text, strlen(text)) : NULL;
}

const char *pr_intern_again(const char *interned)
{
    if (interned)
        entry_of(interned)->references++;
    return interned;
}

void pr_unintern(const char *interned)
{
    struct entry *entry = interned ? entry_of(interned) : NULL;

    if (entry && --entry->references == 0) {
        pr_table_remove(&entries, entry);
        pr_slab_free(entry, sizeof *entry + entry->length + 1);
    }
}

const char *pr_interned(const char *text)
{
    if (!text)
        return NULL;
    struct key key = key_of(text, strlen(text));
    const struct entry *entry = pr_table_find(&entries, key.hash, has_key, &key);

    return entry ? entry->text : NULL;
}

size_t pr_intern_references(const char *interned)
{
    return entry_of(interned)->references;
}

size_t pr_intern_count(void)
{
    return entries.count;
}
