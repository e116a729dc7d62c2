#include "base/bitmap.h"

#include <stdlib.h>

#include "base/alloc.h"

static void widen(struct pr_bitmap *bitmap, size_t word_count)
{
    if (word_count <= bitmap->word_count)
        return;
    bitmap->words =
        pr_lengthen_array(bitmap->words, bitmap->word_count, word_count, sizeof *bitmap->words);
    bitmap->word_count = word_count;
}

void pr_bitmap_set(struct pr_bitmap *bitmap, uint32_t bit)
{
    widen(bitmap, (size_t)bit / 64 + 1);
    bitmap->words[bit / 64] |= UINT64_C(1) << (bit % 64);
}

void pr_bitmap_clear(struct pr_bitmap *bitmap, uint32_t bit)
{
    if (bit / 64 < bitmap->word_count)
        bitmap->words[bit / 64] &= ~(UINT64_C(1) << (bit % 64));
}

void pr_bitmap_clear_all(struct pr_bitmap *bitmap)
{
    for (size_t i = 0; i < bitmap->word_count; i++)
        bitmap->words[i] = 0;
}

size_t pr_bitmap_count(const struct pr_bitmap *bitmap)
{
    size_t count = 0;

    for (size_t i = 0; i < bitmap->word_count; i++)
        count += (size_t)__builtin_popcountll(bitmap->words[i]);
    return count;
}

bool pr_bitmap_is_empty(const struct pr_bitmap *bitmap)
{
    return pr_bitmap_next(bitmap, 0) == PR_BITMAP_END;
}

void pr_bitmap_copy(struct pr_bitmap *into, const struct pr_bitmap *other)
{
    pr_bitmap_clear_all(into);
    pr_bitmap_or(into, other);
}

void pr_bitmap_or(struct pr_bitmap *into, const struct pr_bitmap *other)
{
    widen(into, other->word_count);
    for (size_t i = 0; i < other->word_count; i++)
        into->words[i] |= other->words[i];
}

void pr_bitmap_and(struct pr_bitmap *into, const struct pr_bitmap *other)
{
    for (size_t i = 0; i < into->word_count; i++)
        into->words[i] &= i < other->word_count ? other->words[i] : 0;
}

void pr_bitmap_and_not(struct pr_bitmap *into, const struct pr_bitmap *other)
{
    for (size_t i = 0; i < into->word_count && i < other->word_count; i++)
        into->words[i] &= ~other->words[i];
}

void pr_bitmap_free(struct pr_bitmap *bitmap)
{
    free(bitmap->words);
    *bitmap = (struct pr_bitmap){ 0 };
}
