#include "files/words.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"
#include "base/spelling.h"

enum {
    LONG_PREFIX = 20, /* a word that shares so much with a known one is near it, however it ends */
};

static bool is_near(const char *word, const char *known, size_t *distance)
{
    size_t length = strlen(known), allowed = length < 8 ? 1 : length < 16 ? 2 : 3;
    struct pr_spelling spelling = { .word = word };

    pr_spelling_offer(&spelling, known);
    *distance = spelling.best ? spelling.distance : length;
    return (spelling.best && *distance <= allowed) ||
           (length > LONG_PREFIX && strncmp(word, known, LONG_PREFIX) == 0);
}

bool pr_guess_among(struct pr_guess *guess, const char *candidates)
{
    bool improved = false;

    for (const char *at = candidates; at && *at; at += strspn(at, " ")) {
        char known[sizeof guess->best] = { 0 };
        size_t length = strcspn(at, " "), distance;

        memcpy(known, at, PR_MIN(length, sizeof known - 1));
        if (is_near(guess->word, known, &distance) &&
            (!*guess->best || distance < guess->distance)) {
            memcpy(guess->best, known, sizeof known);
            guess->distance = distance;
            improved = true;
        }
        at += length;
    }
    return improved;
}

bool pr_is_among(const char *word, const char *words)
{
    size_t length = strlen(word);

    if (!words || !length || strchr(word, ' '))
        return false;
    for (const char *at = strstr(words, word); at; at = strstr(at + 1, word))
        if ((at == words || at[-1] == ' ') && (at[length] == ' ' || !at[length]))
            return true;
    return false;
}

bool pr_is_alphanumeric_or(const char *word, const char *marks)
{
    while (*word && (isalnum((unsigned char)*word) || strchr(marks, *word)))
        word++;
    return !*word;
}
