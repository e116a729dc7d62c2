#include "files/keys.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "files/words.h"

enum {
    FEW_KEYS = 24 /* quicker to compare each with each than to sort */
};

const char pr_merge_key[] = "<<";

struct map_entry {
    const struct pr_value *member;
    const struct pr_value *merge; /* the << that brought it, or NULL */
    size_t position;
    bool overridden;
};

struct entries {
    struct map_entry *all;
    size_t count;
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

static void add(struct entries *entries, const struct pr_value *member,
                const struct pr_value *merge)
{
    struct map_entry entry = { .member = member, .merge = merge, .position = entries->count };

    PR_APPEND(entries->all, entries->count) = entry;
}

static bool add_merged(struct entries *entries, const struct pr_value *merge)
{
    bool is_list = merge->type == PR_VALUE_LIST;
    const struct pr_value *maps = is_list ? merge->members : merge;

    for (size_t i = 0; i < (is_list ? merge->count : 1); i++) {
        if (maps[i].type != PR_VALUE_MAP)
            return false;
        for (size_t j = 0; j < maps[i].count; j++)
            add(entries, &maps[i].members[j], merge);
    }
    return true;
}

static int by_position(const void *a, const void *b)
{
    const struct map_entry *x = a, *y = b;

    return (x->position > y->position) - (x->position < y->position);
}

static int by_key(const void *a, const void *b)
{
    const struct map_entry *x = a, *y = b;
    int order = strcmp(x->member->key, y->member->key);

    return order ? order : by_position(a, b);
}

/* Large maps must also agree in their order, which keeps this linear. */
static bool are_equal(const struct pr_value *a, const struct pr_value *b)
{
    if (a->type != b->type || a->count != b->count ||
        (a->type != PR_VALUE_NULL && !pr_same_text(a->text, b->text)))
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

/* Decides between two entries of one key, and returns the one that stands. Where a merge follows
 * the key, kubectl and the YAML standard disagree, so neither is guessed. */
static struct map_entry *contest(struct map_entry *earlier, struct map_entry *later, uint32_t *line,
                                 struct pr_error *err)
{
    const char *key = later->member->key;

    if (earlier->merge && (!later->merge || later->merge == earlier->merge)) {
        (later->merge ? later : earlier)->overridden = true;
        return later->merge ? earlier : later;
    }
    if (are_equal(earlier->member, later->member)) {
        later->overridden = true;
        return earlier;
    }
    *line = (later->merge ? later->merge : later->member)->line;
    if (later->merge)
        pr_fail(err,
                "this merge sets \"%s\" again, and tools differ on which wins; use one <<, "
                "as the map's first key",
                key);
    else
        pr_fail(err, "duplicate key \"%s\", first given on line %u%s", key, earlier->member->line,
                pr_is_among(key, "apiVersion kind metadata")
                    ? "; is a --- missing between two objects?"
                    : "");
    return NULL;
}

static int choose(struct entries *entries, uint32_t *line, struct pr_error *err)
{
    struct map_entry *standing = entries->all;

    qsort(entries->all, entries->count, sizeof *entries->all, by_key);
    for (size_t i = 1; i < entries->count; i++) {
        struct map_entry *entry = &entries->all[i];
        bool same = strcmp(standing->member->key, entry->member->key) == 0;

        standing = same ? contest(standing, entry, line, err) : entry;
        if (!standing)
            return -1;
    }
    qsort(entries->all, entries->count, sizeof *entries->all, by_position);
    return 0;
}

int pr_settle_keys(struct pr_value *map, struct pr_arena *arena, uint32_t *line,
                   struct pr_error *err)
{
    struct entries entries = { 0 };
    int rc = -1;

    if (is_plainly_fine(map))
        return 0;
    for (size_t i = 0; i < map->count; i++) {
        const struct pr_value *member = &map->members[i];

        if (member->key != pr_merge_key) {
            add(&entries, member, NULL);
        } else if (!add_merged(&entries, member)) {
            *line = member->line;
            pr_fail(err, "<< takes a map, or a list of maps");
            goto out;
        }
    }
    if (entries.count && choose(&entries, line, err) != 0)
        goto out;
    struct pr_value *members = pr_arena_take(arena, entries.count * sizeof *members);
    map->members = members;
    map->count = 0;
    for (size_t i = 0; i < entries.count; i++)
        if (!entries.all[i].overridden)
            members[map->count++] = *entries.all[i].member;
    rc = 0;
out:
    free(entries.all);
    return rc;
}
