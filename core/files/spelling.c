#include "files/spelling.h"

#include <ctype.h>
#include <string.h>

#include "base/alloc.h"

enum {
    LONGEST = sizeof((struct pr_guess *)0)->best - 1,
    TELLING_PREFIX = 20, /* two words that share so much are one, however they end */
};

struct folded {
    char letters[LONGEST];
    size_t length;
};

static struct folded fold(const char *word, size_t length)
{
    struct folded folded = { 0 };

    for (size_t i = 0; i < length && folded.length < LONGEST; i++)
        if (!strchr("_- ", word[i]))
            folded.letters[folded.length++] = (char)tolower((unsigned char)word[i]);
    return folded;
}

/* Letters to add, drop, change or swap with the next. */
static size_t count_slips(const struct folded *a, const struct folded *b)
{
    unsigned char cost[LONGEST + 1][LONGEST + 1] = { 0 };
    const char *x = a->letters, *y = b->letters;

    for (size_t i = 0; i <= a->length; i++) {
        for (size_t j = 0; j <= b->length; j++) {
            int least = (int)(i + j);

            if (i && j)
                least = PR_MIN(PR_MIN(cost[i - 1][j], cost[i][j - 1]) + 1,
                               cost[i - 1][j - 1] + (x[i - 1] != y[j - 1]));
            if (i > 1 && j > 1 && x[i - 1] == y[j - 2] && x[i - 2] == y[j - 1])
                least = PR_MIN(least, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)least;
        }
    }
    return cost[a->length][b->length];
}

static bool is_near(const struct folded *word, const struct folded *known, size_t *distance)
{
    size_t allowed = known->length < 3 ? 0 : known->length < 8 ? 1 : known->length < 16 ? 2 : 3;

    if (known->length >= TELLING_PREFIX && !memcmp(word->letters, known->letters, TELLING_PREFIX))
        allowed = LONGEST;
    if (word->length > known->length + allowed || known->length > word->length + allowed)
        return false;
    *distance = count_slips(word, known);
    return *distance <= allowed;
}

bool pr_guess_among(struct pr_guess *guess, const char *candidates)
{
    struct folded word = fold(guess->word, strlen(guess->word));
    bool improved = false;

    for (const char *at = candidates; at && *at; at += strspn(at, " ")) {
        size_t length = PR_MIN(strcspn(at, " "), LONGEST), distance;
        struct folded known = fold(at, length);

        if (is_near(&word, &known, &distance) && (!*guess->best || distance < guess->distance)) {
            memcpy(guess->best, at, length);
            guess->best[length] = '\0';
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
