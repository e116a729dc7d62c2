/* Finds the known word that a misspelt one was meant to be. */
#ifndef PR_BASE_SPELLING_H
#define PR_BASE_SPELLING_H

#include <stddef.h>

/* Start from { .word = typed }, then offer every known word. All are borrowed. */
struct pr_spelling {
    const char *word;
    const char *best; /* NULL while nothing is close */
    size_t distance;
};

void pr_spelling_offer(struct pr_spelling *spelling, const char *known);

#endif
