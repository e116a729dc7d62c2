#include "os/text.h"

#include <errno.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum {
    MAX_LOADED_MIB = 16
};

struct pr_text *pr_text_create(const char *name, FILE *file)
{
    struct pr_text *text = pr_alloc(sizeof *text);
    struct stat facts;

    text->name = pr_strdup(name);
    text->file = file;
    text->line = 1;
    if (fstat(fileno(file), &facts) == 0 && S_ISREG(facts.st_mode))
        text->size = (size_t)facts.st_size;
    return text;
}

struct pr_text *pr_text_open(const char *path, struct pr_error *err)
{
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rbe");

    if (file)
        return pr_text_create(file == stdin ? "<stdin>" : path, file);
    pr_fail(err, "%s: %s", path, strerror(errno));
    return NULL;
}

void pr_text_close(struct pr_text *text)
{
    if (!text)
        return;
    if (text->file != stdin)
        (void)fclose(text->file);
    if (text->encoding)
        (void)iconv_close(text->decoder);
    free(text->name);
    free(text);
}

int pr_text_fail(const struct pr_text *text, size_t line, struct pr_error *err, const char *format,
                 ...)
{
    va_list args;

    va_start(args, format);
    char *cause = pr_vformat(format, args);
    va_end(args);
    pr_fail(err, "%s:%zu: %s", text->name, line, cause);
    free(cause);
    return -1;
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
    return pr_text_fail(text, text->line, err, "this is not %s text; save the file as UTF-8",
                        text->encoding);
}

/* Files that were joined with `cat` have a byte order mark at the start of later lines too. */
static bool is_byte_order_mark(const struct pr_text *text, const char *at)
{
    return (text->previous == '\0' || text->previous == '\n') && memcmp(at, "\xef\xbb\xbf", 3) == 0;
}

/* iconv lets code points beyond Unicode's last through. */
static bool is_beyond_unicode(const unsigned char *at)
{
    return at[0] > 0xf4 || (at[0] == 0xf4 && at[1] > 0x8f);
}

/* Drops byte order marks and makes each line end in LF, in place. Returns the new length. */
static ssize_t normalize(struct pr_text *text, size_t length, struct pr_error *err)
{
    char *out = text->decoded;

    for (const char *at = text->decoded, *end = at + length; at < end; at++) {
        char c = *at;

        if (c == '\0')
            return pr_text_fail(text, text->line, err,
                                "found a NUL byte: this is a binary file, or UTF-16 without a "
                                "byte order mark; save it as UTF-8");
        if (is_beyond_unicode((const unsigned char *)at))
            return fail_encoding(text, err);
        if (c == '\xc2' && at[1] == '\xa0' && !text->no_break_space_line)
            text->no_break_space_line = text->line;
        if (c == '\xef' && is_byte_order_mark(text, at)) {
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
    ssize_t length = normalize(text, (size_t)(out - text->decoded), err);

    memmove(text->raw, in, text->raw_length);
    return length >= 0 && broken ? fail_encoding(text, err) : length;
}

ssize_t pr_text_read(struct pr_text *text, struct pr_buffer *into, struct pr_error *err)
{
    size_t got;
    ssize_t length;

    do {
        got = fread(text->raw + text->raw_length, 1, PR_TEXT_PIECE - text->raw_length, text->file);
        if (ferror(text->file))
            return pr_fail(err, "%s: %s", text->name, strerror(errno));
        text->bytes_read += got;
        text->raw_length += got;
        if (!text->encoding && open_decoder(text, err) != 0)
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
