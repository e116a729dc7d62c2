/* The keys of a map that has just been read: merges, and keys that were written twice. */
#ifndef PR_FILES_KEYS_H
#define PR_FILES_KEYS_H

#include "base/arena.h"
#include "files/value.h"
#include "os/text.h"

/* Told from a quoted "<<" by its address. */
extern const char pr_merge_key[];

/* Replaces merge keys by what they bring, and leaves one member for each key. */
int pr_resolve_keys(struct pr_value *map, struct pr_arena *arena, const struct pr_text *text,
                    struct pr_error *err);

#endif
