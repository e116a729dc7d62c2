#include "base/sort.h"

#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    DIGIT_BITS = 8,
    DIGITS = 1 << DIGIT_BITS,
    MOST_INSERTED = 48,
};

static void sort_by_insertion(struct pr_keyed *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct pr_keyed moved = items[i];
        size_t at = i;

        for (; at > 0 && items[at - 1].key > moved.key; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

static void sort_by_digit(struct pr_keyed *to, const struct pr_keyed *from, size_t count,
                          unsigned shift)
{
    size_t next[DIGITS + 1] = { 0 };

    for (size_t i = 0; i < count; i++)
        next[(from[i].key >> shift) % DIGITS + 1]++;
    for (size_t digit = 1; digit < DIGITS; digit++)
        next[digit] += next[digit - 1];
    for (size_t i = 0; i < count; i++)
        to[next[(from[i].key >> shift) % DIGITS]++] = from[i];
}

void pr_sort_keyed(struct pr_keyed *items, size_t count)
{
    uint64_t differing = 0;

    if (count <= MOST_INSERTED) {
        sort_by_insertion(items, count);
        return;
    }
    for (size_t i = 1; i < count; i++)
        differing |= items[i].key ^ items[0].key;

    struct pr_keyed *spare = pr_resize_array(NULL, count, sizeof *spare);
    struct pr_keyed *from = items, *to = spare;
    while (differing) {
        unsigned shift = (unsigned)__builtin_ctzll(differing);
        struct pr_keyed *sorted = to;

        sort_by_digit(to, from, count, shift);
        differing &= ~((uint64_t)(DIGITS - 1) << shift);
        to = from;
        from = sorted;
    }
    if (from != items)
        memcpy(items, from, count * sizeof *items);
    free(spare);
}
