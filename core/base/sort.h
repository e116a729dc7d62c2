/* Sorting by an integer key, and searching what is sorted. */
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

/* Binary search. Sets `at` to the first index below `count` for which `precedes`, an expression in
 * `at`, is false; or to `count`. */
#define PR_LOWER_BOUND(at, count, precedes)                                                        \
    for (size_t low_ = 0, high_ = (count); (at) = low_ + (high_ - low_) / 2, low_ < high_;)        \
    (precedes) ? (low_ = (at) + 1) : (high_ = (at))

#endif
