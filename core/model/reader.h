/* Typed reading of JSON. A wrong value reads as absent and reading goes on; the first such fault
 * is kept, with its path. Null counts as absent. */
#ifndef PR_MODEL_READER_H
#define PR_MODEL_READER_H

#include <jansson.h>

#include "base/error.h"
#include "model/pool.h"
#include "model/quantity.h"

struct pr_reader {
    struct pr_pool *pool; /* owns what is decoded */
    struct pr_error *err;
    bool failed;
};

/* For a part with a pool and a `failed` of its own. It leaves the whole's first fault in place. */
static inline struct pr_reader pr_reader_within(const struct pr_reader *whole, struct pr_pool *pool)
{
    return (struct pr_reader){ .pool = pool, .err = whole->failed ? NULL : whole->err };
}

/* A value and the way to it. It must not outlive its parent. */
struct pr_field {
    json_t *value; /* NULL if absent */
    struct pr_reader *reader;
    const struct pr_field *parent;
    const char *key; /* NULL for an item of a list */
    size_t index;
};

/* `name` begins every path, and may be "". */
struct pr_field pr_field_root(struct pr_reader *reader, const json_t *object, const char *name);

/* Notes a fault at `path` below the field, or at the field itself. */
void pr_field_fail_at(const struct pr_field *parent, const char *path, const char *format, ...)
    PR_PRINTF(3, 4);
#define pr_field_fail(field, ...) pr_field_fail_at(field, NULL, __VA_ARGS__)

/* `path` is keys separated by dots; `key` is one key, whatever it contains. */
struct pr_field pr_field_at(const struct pr_field *parent, const char *path);
struct pr_field pr_field_map(const struct pr_field *parent, const char *path);
struct pr_field pr_field_list(const struct pr_field *parent, const char *path);
struct pr_field pr_field_entry(const struct pr_field *map, const char *key);
struct pr_field pr_field_item(const struct pr_field *list, size_t index);
struct pr_field pr_field_map_item(const struct pr_field *list, size_t index);
struct pr_field pr_field_entry_after(const struct pr_field *map, const char *key); /* NULL: first */

/* A zeroed array in the reader's pool, with room for each item or entry. */
void *pr_array_for(const struct pr_field *list_or_map, size_t size);

/* Visits a list of maps. */
#define PR_EACH_ITEM(item, list)                                                                   \
    for (struct pr_field item = pr_field_map_item((list), 0);                                      \
         (item).index < json_array_size((list)->value);                                            \
         (item) = pr_field_map_item((list), (item).index + 1))

#define PR_EACH_ENTRY(entry, map)                                                                  \
    for (struct pr_field entry = pr_field_entry_after((map), NULL); (entry).key;                   \
         (entry) = pr_field_entry_after((map), (entry).key))

/* Borrowed from the JSON. Absent is "" for the first, and for the second both are NULL. */
const char *pr_field_text(const struct pr_field *field);
const char *pr_read_text(const struct pr_field *parent, const char *path);

/* As pr_read_text(), but NULL is a fault. */
const char *pr_read_needed_text(const struct pr_field *parent, const char *path);

/* Borrowed. NULL only if the map lacks the key, which may have dots, as an annotation's does. */
const char *pr_read_entry(const struct pr_field *map, const char *key);

/* Interned in the reader's pool. Absent is NULL for the first, as is "", and "" for the second. */
const char *pr_read_name(const struct pr_field *parent, const char *path);
const char *pr_read_string(const struct pr_field *parent, const char *path);

/* As pr_read_string(), but "" is a fault. */
const char *pr_read_needed_string(const struct pr_field *parent, const char *path);

/* Interned in the pool, sorted, each once. */
const char *const *pr_read_strings(const struct pr_field *parent, const char *path, size_t *count);

bool pr_read_is(const struct pr_field *parent, const char *path, const char *text);
bool pr_read_bool(const struct pr_field *parent, const char *path);
int32_t pr_read_int32(const struct pr_field *parent, const char *path, int32_t fallback);

/* Whether some item of the list of maps at `path` has this text at `key`. */
bool pr_any_item_is(const struct pr_field *parent, const char *path, const char *key,
                    const char *text);

/* `list` may be NULL or of the wrong type. */
bool pr_list_has(const json_t *list, const char *text);

/* The index in `names`, which ends with NULL; or -1, also for a NULL text. */
int pr_name_index(const char *const *names, const char *text);

/* The index in `names`, which ends with NULL. Absent or "" is `fallback`, or a fault if that is
 * -1. A fault gives `fallback`. */
int pr_read_choice(const struct pr_field *parent, const char *path, const char *const *names,
                   int fallback);

/* Absent is 0. A bad or negative one is `if_bad`. */
pr_quantity pr_field_quantity(const struct pr_field *field, pr_quantity if_bad);

/* A hash of the values at `paths`, which ends with NULL, whatever the order of their keys. */
uint64_t pr_digest(const json_t *object, const char *const *paths);
#define PR_PATHS(...) ((const char *const[]){ __VA_ARGS__, NULL })
#define PR_DIGEST(object, ...) pr_digest(object, PR_PATHS(__VA_ARGS__))

#endif
