/* The one place where a file's bytes become text. Files may be UTF-8, or UTF-16 as PowerShell
 * writes it. What comes out is valid UTF-8 with no byte order mark and no NUL, in which every
 * line ends in LF alone. Error messages begin with "NAME:LINE: " or "NAME: ". */
#ifndef PR_OS_TEXT_H
#define PR_OS_TEXT_H

#include <iconv.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/error.h"

enum {
    PR_TEXT_PIECE = 64 * 1024
};

/* Text of any length, read a piece at a time. */
struct pr_text {
    char *name;                 /* what messages call the input */
    size_t bytes_read, size;    /* `size` is 0 if it is unknown */
    size_t no_break_space_line; /* the first so far, as copying from a web page leaves; or 0 */

    /* The rest is for text.c alone. */
    FILE *file;
    const char *encoding; /* NULL until the first bytes are seen */
    iconv_t decoder;
    size_t line;
    char previous;
    size_t raw_length;
    char raw[PR_TEXT_PIECE], decoded[2 * PR_TEXT_PIECE];
};

/* "-" is standard input. NULL on failure. */
struct pr_text *pr_text_open(const char *path, struct pr_error *err);
struct pr_text *pr_text_create(const char *name, FILE *file); /* takes `file` over */
void pr_text_close(struct pr_text *text);                     /* text may be NULL */

/* Appends the next piece. Returns its length, 0 at the end, or -1. */
ssize_t pr_text_read(struct pr_text *text, struct pr_buffer *into, struct pr_error *err);

/* The whole of a small file, such as a configuration. The caller frees it. NULL on failure. */
char *pr_text_load(const char *path, struct pr_error *err);

/* Sets the message "NAME:LINE: cause". Returns -1. */
int pr_text_fail(const struct pr_text *text, size_t line, struct pr_error *err, const char *format,
                 ...) PR_PRINTF(4, 5);

#endif
