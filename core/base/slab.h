/* Small, lasting objects that come by the hundred thousand, without malloc's header and rounding.
 * Freed room is used again for the same size, never given back. Main thread only. */
#ifndef PR_BASE_SLAB_H
#define PR_BASE_SLAB_H

#include "base/alloc.h"

/* Zeroed, and aligned for pointers and int64_t. It is freed with the same size, which is not 0. */
PR_NEVER_NULL void *pr_slab_alloc(size_t size);
void pr_slab_free(void *memory, size_t size);

#endif
