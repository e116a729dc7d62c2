#include "base/spelling.h"

#include <ctype.h>

#include "base/alloc.h"

enum {
    LONGEST_WORD = 63
};

/* Drops case, dashes and underscores, so that bookingTime is booking_time. */
static size_t fold(const char *word, char folded[LONGEST_WORD])
{
    size_t length = 0;

    for (; *word && length < LONGEST_WORD; word++)
        if (*word != '-' && *word != '_')
            folded[length++] = (char)tolower((unsigned char)*word);
    return length;
}

/* Damerau-Levenshtein distance: insertions, deletions, replacements and swaps of neighbours. */
static size_t edits(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];

    for (size_t i = 0; i <= a_length; i++) {
        for (size_t j = 0; j <= b_length; j++) {
            if (!i || !j) {
                cost[i][j] = i + j;
                continue;
            }
            size_t best = PR_MIN(cost[i - 1][j], cost[i][j - 1]) + 1;

            best = PR_MIN(best, cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = PR_MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = best;
        }
    }
    return cost[a_length][b_length];
}

void pr_spelling_offer(struct pr_spelling *spelling, const char *known)
{
    char typed[LONGEST_WORD], wanted[LONGEST_WORD];
    size_t typed_length = fold(spelling->word, typed), wanted_length = fold(known, wanted);
    size_t distance = edits(typed, typed_length, wanted, wanted_length);

    if (3 * distance <= wanted_length && (!spelling->best || distance < spelling->distance)) {
        spelling->best = known;
        spelling->distance = distance;
    }
}
