#include "files/keys.h"

#include <string.h>

#include "base/hash.h"
#include "files/words.h"

enum {
    FEW_KEYS = 24 /* quicker to compare each with each than to hash */
};

const char pr_merge_key[] = "<<";

struct map_entry {
    const struct pr_value *member;
    const struct pr_value *merge; /* the << that brought it, or NULL */
    UT_hash_handle hh;
};

struct entries {
    struct map_entry *by_key; /* in the order of the file */
    struct pr_arena memory;
    const struct pr_text *text;
    struct pr_error *err;
};

static bool is_plainly_fine(const struct pr_value *map)
{
    if (map->count > FEW_KEYS)
        return false;
    for (size_t i = 0; i < map->count; i++) {
        const char *key = map->members[i].key;

        if (key == pr_merge_key)
            return false;
        for (size_t j = 0; j < i; j++)
            if (*key == *map->members[j].key && strcmp(key, map->members[j].key) == 0)
                return false;
    }
    return true;
}

/* Values without members may be spelt differently, as 1 and 1.0 are. */
static bool have_same_value(const struct pr_value *a, const struct pr_value *b)
{
    json_t *own = pr_value_to_json(a), *other = pr_value_to_json(b);
    bool same = json_equal(own, other);

    json_decref(own);
    json_decref(other);
    return same;
}

/* Large maps must also agree in their order, which keeps this linear. */
static bool are_equal(const struct pr_value *a, const struct pr_value *b)
{
    if (!a->count && !b->count)
        return have_same_value(a, b);
    if (a->type != b->type || a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct pr_value *own = &a->members[i], *other = &b->members[i];

        if (a->type == PR_VALUE_MAP && strcmp(own->key, other->key) != 0)
            other = a->count <= FEW_KEYS ? pr_value_get(b, own->key) : NULL;
        if (!other || !are_equal(own, other))
            return false;
    }
    return true;
}

/* Where a merge follows a key that it sets too, kubectl and the YAML standard disagree, so neither
 * is guessed. */
static int fail_conflict(const struct entries *entries, const struct pr_value *earlier,
                         const struct pr_value *later, const struct pr_value *merge)
{
    if (merge)
        return pr_text_fail(entries->text, merge->line, entries->err,
                            "this merge sets \"%s\" again, and tools differ on which wins; use one "
                            "<<, as the map's first key",
                            later->key);
    return pr_text_fail(entries->text, later->line, entries->err,
                        "duplicate key \"%s\", first given on line %u%s", later->key, earlier->line,
                        pr_is_among(later->key, "apiVersion kind metadata")
                            ? "; is a --- missing between two objects?"
                            : "");
}

/* A map's own key replaces a merged one, and of the maps in one merge the first wins. */
static int add(struct entries *entries, const struct pr_value *member, const struct pr_value *merge)
{
    struct map_entry *entry;

    HASH_FIND_STR(entries->by_key, member->key, entry);
    if (!entry)
        entry = pr_arena_take(&entries->memory, sizeof *entry);
    else if (entry->merge && !merge)
        HASH_DEL(entries->by_key, entry);
    else if ((merge && merge == entry->merge) || are_equal(entry->member, member))
        return 0;
    else
        return fail_conflict(entries, entry->member, member, merge);
    *entry = (struct map_entry){ .member = member, .merge = merge };
    HASH_ADD_KEYPTR(hh, entries->by_key, member->key, strlen(member->key), entry);
    return 0;
}

static int add_merged(struct entries *entries, const struct pr_value *merge)
{
    bool is_list = merge->type == PR_VALUE_LIST;
    const struct pr_value *maps = is_list ? merge->members : merge;

    for (size_t i = 0; i < (is_list ? merge->count : 1); i++) {
        if (maps[i].type != PR_VALUE_MAP)
            return pr_text_fail(entries->text, merge->line, entries->err,
                                "<< takes a map, or a list of maps");
        for (size_t j = 0; j < maps[i].count; j++)
            if (add(entries, &maps[i].members[j], merge) != 0)
                return -1;
    }
    return 0;
}

int pr_resolve_keys(struct pr_value *map, struct pr_arena *arena, const struct pr_text *text,
                    struct pr_error *err)
{
    struct entries entries = { .text = text, .err = err };
    int rc = 0;

    if (is_plainly_fine(map))
        return 0;
    for (const struct pr_value *at = map->members; rc == 0 && at < map->members + map->count; at++)
        rc = at->key == pr_merge_key ? add_merged(&entries, at) : add(&entries, at, NULL);
    struct pr_value *members = pr_arena_take(arena, HASH_COUNT(entries.by_key) * sizeof *members);
    map->members = members;
    map->count = 0;
    for (const struct map_entry *entry = entries.by_key; entry; entry = entry->hh.next)
        members[map->count++] = *entry->member;
    HASH_CLEAR(hh, entries.by_key);
    pr_arena_free(&entries.memory);
    return rc;
}
