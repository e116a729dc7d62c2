#include "files/seen.h"

#include <string.h>

struct seen_object {
    uint64_t identity;
    bool has_uid;
    char uid[];
};

static uint32_t hash_identity(uint64_t identity)
{
    return (uint32_t)pr_hash_mix(0, identity);
}

static uint32_t hash_entry(const void *entry)
{
    return hash_identity(((const struct seen_object *)entry)->identity);
}

static bool has_identity(const void *entry, const void *identity)
{
    return ((const struct seen_object *)entry)->identity == *(const uint64_t *)identity;
}

bool pr_seen_before(struct pr_seen *seen, uint64_t identity, const char **uid)
{
    struct seen_object *entry =
        pr_table_find(&seen->table, hash_identity(identity), has_identity, &identity);

    if (entry) {
        *uid = entry->has_uid ? entry->uid : NULL;
        return true;
    }
    size_t size = *uid ? strlen(*uid) + 1 : 0;

    entry = pr_arena_take(&seen->entries, sizeof *entry + size);
    entry->identity = identity;
    entry->has_uid = *uid != NULL;
    if (*uid)
        memcpy(entry->uid, *uid, size);
    seen->table.hash = hash_entry;
    pr_table_add(&seen->table, entry);
    return false;
}

void pr_seen_free(struct pr_seen *seen)
{
    pr_table_free(&seen->table);
    pr_arena_free(&seen->entries);
}
