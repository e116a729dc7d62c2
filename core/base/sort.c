#include "base/sort.h"

#include <stdlib.h>

static int compare(const void *left, const void *right)
{
    const struct pr_keyed *a = left, *b = right;

    if (a->key != b->key)
        return a->key < b->key ? -1 : 1;
    return (a->item > b->item) - (a->item < b->item);
}

void pr_sort_keyed(struct pr_keyed *items, size_t count)
{
    qsort(items, count, sizeof *items, compare);
}
