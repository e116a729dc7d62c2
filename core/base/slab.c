#include "base/slab.h"

#include <stdint.h>
#include <stdlib.h>
#include <string.h>

/* AddressSanitizer must see each object by itself. */
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define LARGEST 0
#endif
#elif defined(__SANITIZE_ADDRESS__)
#define LARGEST 0
#endif
#ifndef LARGEST
#define LARGEST 128
#endif

enum {
    SLAB_CELLS = 4096
};

union cell {
    union cell *next;
    int64_t alignment;
};

static union cell *freed[LARGEST / sizeof(union cell) + 1]; /* by size in cells */
static union cell *slab; /* its first cell leads to the last slab */
static size_t cells_left;

static size_t cells_for(size_t size)
{
    return (size + sizeof(union cell) - 1) / sizeof(union cell);
}

void *pr_slab_alloc(size_t size)
{
    if (size > LARGEST)
        return pr_alloc(size);
    size_t cells = cells_for(size);
    union cell *memory = freed[cells];

    if (memory) {
        freed[cells] = memory->next;
        return memset(memory, 0, size);
    }
    if (cells_left < cells) {
        memory = pr_alloc_array(SLAB_CELLS, sizeof *memory);
        memory->next = slab;
        slab = memory;
        cells_left = SLAB_CELLS - 1;
    }
    cells_left -= cells;
    return slab + 1 + cells_left;
}

void pr_slab_free(void *memory, size_t size)
{
    union cell *cell = memory;

    if (size > LARGEST) {
        free(memory);
        return;
    }
    cell->next = freed[cells_for(size)];
    freed[cells_for(size)] = cell;
}
