/* Sorting by an integer key. */
#ifndef PR_BASE_SORT_H
#define PR_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct pr_keyed {
    uint64_t key;
    uint32_t item;
};

/* Lowest key first. Of equal keys, the lowest item is first. */
void pr_sort_keyed(struct pr_keyed *items, size_t count);

#endif
