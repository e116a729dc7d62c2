#include "base/arena.h"

#include <stdlib.h>

#include "base/alloc.h"

enum {
    BLOCK = 32 * 1024
};

struct pr_arena_block {
    struct pr_arena_block *older;
    size_t size;
    char bytes[];
};

void *pr_arena_take(struct pr_arena *arena, size_t size)
{
    size = (size + sizeof(void *) - 1) / sizeof(void *) * sizeof(void *);
    if (!arena->block || arena->block->size - arena->used < size) {
        size_t room = PR_MAX(size, BLOCK);
        struct pr_arena_block *block = pr_resize_array(NULL, 1, sizeof *block + room);

        block->older = arena->block;
        block->size = room;
        arena->block = block;
        arena->used = 0;
        arena->total += room;
    }
    arena->used += size;
    return arena->block->bytes + arena->used - size;
}

void pr_arena_rewind(struct pr_arena *arena, const struct pr_arena *earlier)
{
    for (struct pr_arena_block *block = arena->block, *older; block != earlier->block;
         block = older) {
        older = block->older;
        free(block);
    }
    *arena = *earlier;
}

void pr_arena_free(struct pr_arena *arena)
{
    pr_arena_rewind(arena, &(struct pr_arena){ 0 });
}
