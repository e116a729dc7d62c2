/* The keys of a map that has just been read: merges, and keys that were written twice. */
#ifndef PR_FILES_KEYS_H
#define PR_FILES_KEYS_H

#include "base/arena.h"
#include "base/error.h"
#include "files/value.h"

/* Told from a quoted "<<" by its address. */
extern const char pr_merge_key[];

/* Replaces merge keys by what they bring. On failure *line is where the fault is. */
int pr_settle_keys(struct pr_value *map, struct pr_arena *arena, uint32_t *line,
                   struct pr_error *err);

#endif
