#include "os/text.h"

#include <errno.h>
#include <iconv.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    PIECE = 64 * 1024,
    MAX_LOADED_MIB = 16,
};

struct pr_text {
    char *name;
    FILE *file; /* or NULL, for bytes */
    const char *bytes;
    size_t taken;
    size_t total;
    const char *encoding; /* NULL until the first bytes are seen */
    iconv_t decoder;
    size_t line;
    size_t odd_space_line;
    char previous;
    size_t raw_length;
    char raw[PIECE];
    char decoded[2 * PIECE];
};

static struct pr_text *create(const char *name)
{
    struct pr_text *text = pr_alloc(sizeof *text);

    text->name = pr_strdup(name);
    text->line = 1;
    return text;
}

struct pr_text *pr_text_open(const char *path, struct pr_error *err)
{
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rbe");
    struct stat facts;

    if (!file) {
        pr_fail(err, "%s: %s", path, strerror(errno));
        return NULL;
    }
    struct pr_text *text = create(is_stdin ? "<stdin>" : path);
    text->file = file;
    if (fstat(fileno(file), &facts) == 0 && S_ISREG(facts.st_mode))
        text->total = (size_t)facts.st_size;
    return text;
}

struct pr_text *pr_text_from_bytes(const char *name, const void *bytes, size_t length)
{
    struct pr_text *text = create(name);

    text->bytes = bytes;
    text->total = length;
    return text;
}

void pr_text_close(struct pr_text *text)
{
    if (!text)
        return;
    if (text->file && text->file != stdin)
        (void)fclose(text->file);
    if (text->encoding)
        (void)iconv_close(text->decoder);
    free(text->name);
    free(text);
}

const char *pr_text_name(const struct pr_text *text)
{
    return text->name;
}

size_t pr_text_bytes_read(const struct pr_text *text)
{
    return text->taken;
}

size_t pr_text_bytes_total(const struct pr_text *text)
{
    return text->total;
}

size_t pr_text_odd_space_line(const struct pr_text *text)
{
    return text->odd_space_line;
}

static ssize_t fill(struct pr_text *text, struct pr_error *err)
{
    size_t length = sizeof text->raw - text->raw_length;

    if (text->file) {
        length = fread(text->raw + text->raw_length, 1, length, text->file);
        if (ferror(text->file))
            return pr_fail(err, "%s: %s", text->name, strerror(errno));
    } else {
        length = PR_MIN(length, text->total - text->taken);
        if (length)
            memcpy(text->raw + text->raw_length, text->bytes + text->taken, length);
    }
    text->taken += length;
    text->raw_length += length;
    return (ssize_t)length;
}

static int open_decoder(struct pr_text *text, struct pr_error *err)
{
    bool wide = memcmp(text->raw, "\xff\xfe", 2) == 0 || memcmp(text->raw, "\xfe\xff", 2) == 0;
    const char *encoding = wide ? "UTF-16" : "UTF-8";

    text->decoder = iconv_open("UTF-8", encoding);
    if ((intptr_t)text->decoder == -1)
        return pr_fail(err, "%s: this system cannot decode %s", text->name, encoding);
    text->encoding = encoding;
    return 0;
}

static int fail_encoding(const struct pr_text *text, struct pr_error *err)
{
    return pr_fail(err, "%s:%zu: this is not %s text; save the file as UTF-8", text->name,
                   text->line, text->encoding);
}

/* Files that were joined with `cat` have a byte order mark at the start of later lines too. */
static bool is_mark(const struct pr_text *text, const char *at)
{
    return (text->previous == '\0' || text->previous == '\n') && memcmp(at, "\xef\xbb\xbf", 3) == 0;
}

/* iconv lets code points beyond Unicode's last through. */
static bool is_beyond_unicode(const unsigned char *at)
{
    return at[0] > 0xf4 || (at[0] == 0xf4 && at[1] > 0x8f);
}

/* Evens out line ends in place. Returns the new length. */
static ssize_t tidy(struct pr_text *text, size_t length, struct pr_error *err)
{
    char *out = text->decoded;

    for (const char *at = text->decoded, *end = at + length; at < end; at++) {
        char c = *at;

        if (c == '\0')
            return pr_fail(err,
                           "%s:%zu: found a NUL byte: this is a binary file, or UTF-16 without a "
                           "byte order mark; save it as UTF-8",
                           text->name, text->line);
        if (is_beyond_unicode((const unsigned char *)at))
            return fail_encoding(text, err);
        if (c == '\xc2' && at[1] == '\xa0' && !text->odd_space_line)
            text->odd_space_line = text->line;
        if (c == '\xef' && is_mark(text, at)) {
            at += 2;
            continue;
        }
        if (c == '\r' || (c == '\n' && text->previous != '\r')) {
            *out++ = '\n';
            text->line++;
        } else if (c != '\n') {
            *out++ = c;
        }
        text->previous = c;
    }
    return out - text->decoded;
}

/* Decodes what is whole of the raw bytes. */
static ssize_t decode(struct pr_text *text, bool at_end, struct pr_error *err)
{
    char *in = text->raw, *out = text->decoded;
    size_t room = sizeof text->decoded;
    bool broken = iconv(text->decoder, &in, &text->raw_length, &out, &room) == (size_t)-1 &&
                  (errno != EINVAL || at_end);
    ssize_t length = tidy(text, (size_t)(out - text->decoded), err);

    memmove(text->raw, in, text->raw_length);
    return length >= 0 && broken ? fail_encoding(text, err) : length;
}

ssize_t pr_text_read(struct pr_text *text, struct pr_buffer *into, struct pr_error *err)
{
    ssize_t got, length;

    do {
        got = fill(text, err);
        if (got < 0 || (!text->encoding && open_decoder(text, err) != 0))
            return -1;
        length = decode(text, got == 0, err);
    } while (length == 0 && got > 0);
    if (length >= 0)
        pr_buffer_add(into, text->decoded, (size_t)length);
    return length;
}

char *pr_text_load(const char *path, struct pr_error *err)
{
    struct pr_text *text = pr_text_open(path, err);
    struct pr_buffer whole = { 0 };
    ssize_t got = text ? 1 : -1;

    while (got > 0) {
        got = pr_text_read(text, &whole, err);
        if (whole.length > (size_t)MAX_LOADED_MIB << 20)
            got = pr_fail(err, "%s: larger than the limit of %d MiB", path, MAX_LOADED_MIB);
    }
    pr_text_close(text);
    if (got == 0)
        return pr_buffer_take(&whole);
    pr_buffer_free(&whole);
    return NULL;
}
