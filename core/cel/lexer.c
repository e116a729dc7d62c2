/* Cuts an expression into tokens. */
#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "cel/syntax.h"

#define DIGITS "0123456789"
#define HEX_DIGITS DIGITS "abcdefABCDEF"

static const char *skip_blanks(const char *text)
{
    for (;;) {
        text += strspn(text, " \t\r\n\f");
        if (!pr_starts_with(text, "//"))
            return text;
        text += strcspn(text, "\n");
    }
}

static struct pr_cel_value read_number(struct pr_cel_run *run, const char *text, const char **end)
{
    bool hex = pr_starts_with(text, "0x") && isxdigit((unsigned char)text[2]);
    const char *after = text + strspn(text, DIGITS);
    char *stop = NULL;

    errno = 0;
    if (!hex && ((*after == '.' && isdigit((unsigned char)after[1])) ||
                 tolower((unsigned char)*after) == 'e')) {
        double real = strtod(text, &stop);

        *end = stop;
        return isinf(real) ? pr_cel_error(run, "a number is too large") : pr_cel_double(real);
    }
    unsigned long long whole = strtoull(text, &stop, hex ? 16 : 10);
    bool is_unsigned = tolower((unsigned char)*stop) == 'u';

    *end = stop + is_unsigned;
    return errno ? pr_cel_error(run, "a number is too large")
                 : pr_cel_whole(is_unsigned ? PR_CEL_UINT : PR_CEL_INT, whole);
}

static void add_code_point(struct pr_buffer *text, unsigned long code)
{
    int trailing = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
    unsigned char lead = (trailing ? 0xff80 >> trailing : 0) | code >> 6 * trailing;

    pr_buffer_add(text, &lead, 1);
    while (trailing--)
        pr_buffer_add(text, &(unsigned char){ 0x80 | (code >> 6 * trailing & 0x3f) }, 1);
}

/* `at` follows a backslash. Returns the end of the escape, or NULL if it is none. */
static const char *add_escape(struct pr_buffer *text, const char *at, bool bytes)
{
    static const char letters[] = "abfnrtv\\'\"`?", meanings[] = "\a\b\f\n\r\t\v\\'\"`?";
    const char *letter = *at ? strchr(letters, *at) : NULL;
    bool octal = *at >= '0' && *at <= '3';
    size_t length = octal                                ? 3
                    : tolower((unsigned char)*at) == 'x' ? 2
                    : *at == 'u'                         ? 4
                    : *at == 'U'                         ? 8
                                                         : 0;
    char digits[9] = "";

    if (letter) {
        pr_buffer_add(text, &meanings[letter - letters], 1);
        return at + 1;
    }
    if (!length || (bytes && length > 3) ||
        strspn(at + !octal, octal ? "01234567" : HEX_DIGITS) < length)
        return NULL;
    memcpy(digits, at + !octal, length);
    unsigned long code = strtoul(digits, NULL, octal ? 8 : 16);

    if (code > 0x10ffff || (code >= 0xd800 && code <= 0xdfff))
        return NULL;
    if (bytes)
        pr_buffer_add(text, &(unsigned char){ code }, 1);
    else
        add_code_point(text, code);
    return at + !octal + length;
}

/* `prefix` is the length of the letters, r for raw and b for bytes, before the quote. */
static struct pr_cel_value read_string(struct pr_cel_run *run, const char *start, size_t prefix,
                                       const char **end)
{
    bool raw = strcspn(start, "rR") < prefix, bytes = strcspn(start, "bB") < prefix;
    const char *quote = start + prefix;
    size_t quotes = quote[1] == *quote && quote[2] == *quote ? 3 : 1;
    const char *at = quote + quotes;
    struct pr_buffer text = { 0 };

    while (at && strncmp(at, quote, quotes) != 0) {
        if (!*at || (quotes == 1 && (*at == '\n' || *at == '\r')))
            at = NULL;
        else if (*at == '\\' && !raw)
            at = add_escape(&text, at + 1, bytes);
        else
            pr_buffer_add(&text, at++, 1);
    }
    struct pr_cel_value value = pr_cel_take_text(run, bytes ? PR_CEL_BYTES : PR_CEL_STRING, &text);

    *end = at ? at + quotes : quote;
    return at ? value : pr_cel_error(run, "a string has no end, or a bad escape");
}

struct pr_cel_token pr_cel_next_token(struct pr_cel_run *run, const char *text)
{
    const char *at = skip_blanks(text);
    struct pr_cel_token token = { .kind = PR_CEL_TOKEN_LITERAL, .start = at, .end = at };
    size_t prefix = strspn(at, "rRbB");

    if (!*at) {
        token.kind = PR_CEL_TOKEN_END;
    } else if (isdigit((unsigned char)at[*at == '.'])) {
        token.value = read_number(run, at, &token.end);
    } else if (prefix <= 2 && (at[prefix] == '\'' || at[prefix] == '"')) {
        token.value = read_string(run, at, prefix, &token.end);
    } else if (isalpha((unsigned char)*at) || *at == '_') {
        while (isalnum((unsigned char)*token.end) || *token.end == '_')
            token.end++;
        token.kind = PR_CEL_TOKEN_NAME;
        token.value = pr_cel_text(run, PR_CEL_STRING, at, (size_t)(token.end - at));
    } else {
        token.kind = PR_CEL_TOKEN_SYMBOL;
        token.end +=
            1 + ((strchr("=!<>", *at) && at[1] == '=') || (strchr("&|", *at) && at[1] == *at));
    }
    return token;
}
