/* Lists of words that are separated by spaces, and which of them a wrong word was meant to be. */
#ifndef PR_FILES_WORDS_H
#define PR_FILES_WORDS_H

#include <stdbool.h>
#include <stddef.h>

/* Start from { .word = ... }. */
struct pr_guess {
    const char *word;
    char best[64]; /* "" until a candidate is near enough */
    size_t distance;
};

/* Returns whether one of the candidates, which may be NULL, became the best. A guess here makes an
 * error of what would otherwise pass, so it allows fewer edits than base/spelling.h alone. */
bool pr_guess_among(struct pr_guess *guess, const char *candidates);

bool pr_is_among(const char *word, const char *words);

/* Whether it has only ASCII letters, digits and characters of `marks`. */
bool pr_is_alphanumeric_or(const char *word, const char *marks);

#endif
