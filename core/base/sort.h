/* Sorting by an integer key, in time that grows no faster than the count. */
#ifndef PR_BASE_SORT_H
#define PR_BASE_SORT_H

#include <stddef.h>
#include <stdint.h>

struct pr_keyed {
    uint64_t key;
    uint32_t item;
};

/* Lowest key first. Equal keys keep their order. */
void pr_sort_keyed(struct pr_keyed *items, size_t count);

#endif
