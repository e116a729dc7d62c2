#include "base/intern.h"

#include <stdlib.h>
#include <string.h>

#include "base/hash.h"

struct entry {
    UT_hash_handle hh;
    size_t references;
    char text[];
};

static struct entry *entries;

static struct entry *entry_of(const char *interned)
{
    return (struct entry *)(void *)(interned - offsetof(struct entry, text));
}

static struct entry *find(const void *bytes, size_t length)
{
    struct entry *entry = NULL;

    HASH_FIND(hh, entries, bytes, length, entry);
    return entry;
}

const char *pr_intern_bytes(const void *bytes, size_t length)
{
    struct entry *entry = find(bytes, length);

    if (!entry) {
        entry = pr_alloc(sizeof *entry + length + 1);
        memcpy(entry->text, bytes, length);
        HASH_ADD_KEYPTR(hh, entries, entry->text, length, entry);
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
        HASH_DELETE(hh, entries, entry);
        free(entry);
    }
}

const char *pr_interned(const char *text)
{
    const struct entry *entry = text ? find(text, strlen(text)) : NULL;

    return entry ? entry->text : NULL;
}

size_t pr_intern_count(void)
{
    return HASH_COUNT(entries);
}
