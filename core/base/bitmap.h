/* A set of small integers, such as node ids. Start from { 0 }; it grows as bits are set. */
#ifndef PR_BASE_BITMAP_H
#define PR_BASE_BITMAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pr_bitmap {
    uint64_t *words;
    size_t word_count;
};

#define PR_BITMAP_END UINT32_MAX

/* Visits the members in rising order. The body may clear bits. */
#define PR_BITMAP_EACH(bit, bitmap)                                                                \
    for (uint32_t bit = pr_bitmap_next((bitmap), 0); (bit) != PR_BITMAP_END;                       \
         (bit) = pr_bitmap_next((bitmap), (bit) + 1))

static inline bool pr_bitmap_has(const struct pr_bitmap *bitmap, uint32_t bit)
{
    return bit / 64 < bitmap->word_count && (bitmap->words[bit / 64] >> (bit % 64) & 1);
}

/* The first member from `bit` on, or PR_BITMAP_END. */
static inline uint32_t pr_bitmap_next(const struct pr_bitmap *bitmap, uint32_t bit)
{
    uint64_t mask = ~UINT64_C(0) << (bit % 64);

    for (size_t i = bit / 64; i < bitmap->word_count; i++, mask = ~UINT64_C(0))
        if (bitmap->words[i] & mask)
            return (uint32_t)(i * 64) + (uint32_t)__builtin_ctzll(bitmap->words[i] & mask);
    return PR_BITMAP_END;
}

void pr_bitmap_set(struct pr_bitmap *bitmap, uint32_t bit);
void pr_bitmap_clear(struct pr_bitmap *bitmap, uint32_t bit);
void pr_bitmap_clear_all(struct pr_bitmap *bitmap);
size_t pr_bitmap_count(const struct pr_bitmap *bitmap);
bool pr_bitmap_is_empty(const struct pr_bitmap *bitmap);

/* Each changes `into`. */
void pr_bitmap_copy(struct pr_bitmap *into, const struct pr_bitmap *other);
void pr_bitmap_or(struct pr_bitmap *into, const struct pr_bitmap *other);
void pr_bitmap_and(struct pr_bitmap *into, const struct pr_bitmap *other);
void pr_bitmap_and_not(struct pr_bitmap *into, const struct pr_bitmap *other);

void pr_bitmap_free(struct pr_bitmap *bitmap);

#endif
