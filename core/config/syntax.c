/* Left to itself, libconfig exits the process on an @include of a folder, takes quadratic time on
 * a long group, and in version 1.5 wraps large numbers around, refuses a trailing comma, and lets
 * an unclosed string or comment swallow the rest of the file. */
#include "config/syntax.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

enum {
    MAX_BYTES = 1 << 20,
    MAX_SETTINGS = 10000,
    MAX_DEPTH = 32,
    QUOTED_BYTES = 80,
};

struct scan {
    const char *at;
    struct pr_buffer out;           /* has the same lines as the input */
    size_t comma;                   /* where in `out` the last token is, if it is a comma; else 0 */
    const char *last, *before_last; /* where those tokens begin; "" at first */
    char open[MAX_DEPTH + 1];       /* the bracket of each depth */
    int depth;
    int settings;
    struct pr_error *err;
};

static int copy(struct scan *scan, size_t length)
{
    pr_buffer_add(&scan->out, scan->at, length);
    scan->at += length;
    return 0;
}

static int copy_block_comment(struct scan *scan)
{
    const char *end = strstr(scan->at + 2, "*/");

    if (!end)
        return pr_fail(scan->err, "this comment is never closed");
    return copy(scan, (size_t)(end + 2 - scan->at));
}

static bool value_may_follow(const struct scan *scan, char token)
{
    if (token == ',')
        return scan->depth > 0 && scan->open[scan->depth] != '{';
    return token && strchr("=:([\"", token);
}

static int copy_string(struct scan *scan)
{
    const char *end = scan->at + 1;

    /* libconfig would refuse it too, but not free it. */
    if (!value_may_follow(scan, *scan->before_last))
        return pr_fail(scan->err, "a string is out of place: write key = \"value\";");
    for (; *end != '"'; end += end[0] == '\\' && end[1] ? 2 : 1) {
        if (!*end || *end == '\n')
            return pr_fail(scan->err, "this string is not closed on its line");
        if (strncasecmp(end, "\\x00", 4) == 0)
            return pr_fail(scan->err, "a string cannot hold \\x00");
    }
    return copy(scan, (size_t)(end + 1 - scan->at));
}

static size_t word_length(const char *text)
{
    size_t length = 0;

    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("_*.+-", text[length])))
        length++;
    return length;
}

static int copy_number(struct scan *scan)
{
    const char *start = scan->at, *word_end = start + word_length(start);
    char *end;

    errno = 0;
    long long value = strtoll(start, &end, strncasecmp(start, "0x", 2) == 0 ? 16 : 10);

    if (errno == ERANGE && *end != '.')
        return pr_fail(scan->err, "this number is too large");
    if (end > start && end < word_end && !strchr(".eEL", *end))
        return pr_fail(scan->err, "put %.*s in double quotes", (int)(word_end - start), start);
    copy(scan, (size_t)(word_end - start));
    if (end == word_end && (value > INT32_MAX || value < INT32_MIN))
        pr_buffer_puts(&scan->out, "L");
    return 0;
}

static int copy_punctuation(struct scan *scan, size_t comma_before)
{
    char mark = *scan->at;

    if (mark == '@')
        return pr_fail(scan->err, "@include is not supported: keep all settings in one file");
    if ((unsigned char)mark > SCHAR_MAX)
        return pr_fail(scan->err, "only strings and comments may hold more than ASCII: is there a "
                                  "no-break space or a curly quote?");
    if (strchr("{([", mark)) {
        if (scan->depth == MAX_DEPTH)
            return pr_fail(scan->err, "nested more than %d deep", MAX_DEPTH);
        scan->open[++scan->depth] = mark;
    }
    if (strchr("=:", mark) && ++scan->settings > MAX_SETTINGS)
        return pr_fail(scan->err, "more than %d settings", MAX_SETTINGS);
    if (strchr("})]", mark)) {
        scan->depth -= scan->depth > 0;
        if (comma_before)
            scan->out.data[comma_before] = ' ';
    }
    if (mark == ',')
        scan->comma = scan->out.length;
    return copy(scan, 1);
}

static int copy_token(struct scan *scan)
{
    const unsigned char first = (unsigned char)*scan->at;
    size_t comma_before = scan->comma;
    const char *two_before = scan->before_last;

    if (isspace(first))
        return copy(scan, 1);
    if (first == '#' || pr_starts_with(scan->at, "//"))
        return copy(scan, strcspn(scan->at, "\n"));
    if (pr_starts_with(scan->at, "/*"))
        return copy_block_comment(scan);
    scan->comma = 0;
    scan->before_last = scan->last;
    scan->last = scan->at;
    /* libconfig would blame the next setting, whose name it takes for the value. */
    if (first == '=' && *two_before == '=' && isalpha((unsigned char)*scan->before_last)) {
        scan->at = two_before;
        return pr_fail(scan->err, "this setting has no value");
    }
    if (first == '"')
        return copy_string(scan);
    if (isdigit(first) || first == '-' || first == '+')
        return copy_number(scan);
    if (word_length(scan->at))
        return copy(scan, word_length(scan->at));
    return copy_punctuation(scan, comma_before);
}

static int line_at(const char *text, const char *at)
{
    int line = 1;

    for (; text < at; text++)
        line += *text == '\n';
    return line;
}

static int fail_with_line(const config_t *tree, const char *path, const char *text,
                          struct pr_error *err)
{
    int line = 1;

    for (const char *end; line < config_error_line(tree) && (end = strchr(text, '\n')); line++)
        text = end + 1;
    text += strspn(text, " \t");
    if (!*text)
        return pr_fail(err, "%s:%d: the file ends too soon: is a bracket still open?", path, line);

    size_t length = PR_MIN(strcspn(text, "\n"), pr_utf8_prefix(text, QUOTED_BYTES));

    return pr_fail(err, "%s:%d: %s at: %.*s", path, line, config_error_text(tree), (int)length,
                   text);
}

int pr_config_read_syntax(config_t *tree, const char *path, const char *text, struct pr_error *err)
{
    struct scan scan = { .at = text, .last = "", .before_last = "", .err = err };
    int rc = 0;

    if (strlen(text) > MAX_BYTES)
        return pr_fail(err, "%s: a configuration may have at most %d MiB", path, MAX_BYTES >> 20);
    while (rc == 0 && *scan.at)
        rc = copy_token(&scan);
    pr_buffer_puts(&scan.out, "\n"); /* without which a last comment is a syntax error */
    if (rc < 0)
        pr_fail_at(err, "%s:%d", path, line_at(text, scan.at));
    else if (!config_read_string(tree, scan.out.data))
        rc = fail_with_line(tree, path, text, err);
    pr_buffer_free(&scan.out);
    return rc;
}
