/* Which known word a wrong one was meant to be. */
#ifndef PR_FILES_SPELLING_H
#define PR_FILES_SPELLING_H

#include <stdbool.h>
#include <stddef.h>

/* Start from { .word = ... }. */
struct pr_guess {
    const char *word;
    char best[64]; /* "" until a candidate is near enough */
    size_t distance;
};

/* `candidates` are separated by spaces, and may be NULL. Returns whether one became the best.
 * Case, '_' and '-' cost nothing; a longer word may have more slips. */
bool pr_guess_among(struct pr_guess *guess, const char *candidates);

bool pr_is_among(const char *word, const char *words);

#endif
