/* Memory that is taken piece by piece and given back all at once. Start from { 0 }. */
#ifndef PR_BASE_ARENA_H
#define PR_BASE_ARENA_H

#include <stddef.h>

struct pr_arena {
    struct pr_arena_block *block;
    size_t used;  /* of that block */
    size_t total; /* of all blocks */
};

/* Aligned for pointers, and not zeroed. */
void *pr_arena_take(struct pr_arena *arena, size_t size);

/* Gives back all that was taken since `earlier` was copied from the arena. */
void pr_arena_rewind(struct pr_arena *arena, const struct pr_arena *earlier);
void pr_arena_free(struct pr_arena *arena);

#endif
