/* The one place where a file's bytes become text. Files may be UTF-8, or UTF-16 as PowerShell
 * writes it. What comes out is valid UTF-8 with no byte order mark and no NUL, in which every
 * line ends in LF alone. Error messages begin with "NAME:LINE: " or "NAME: ". */
#ifndef PR_OS_TEXT_H
#define PR_OS_TEXT_H

#include <sys/types.h>

#include "base/buffer.h"
#include "base/error.h"

/* The whole of a small file, such as a configuration. The caller frees it. NULL on failure. */
char *pr_text_load(const char *path, struct pr_error *err);

/* Text of any length, a piece at a time. */
struct pr_text;

/* "-" is standard input. NULL on failure. */
struct pr_text *pr_text_open(const char *path, struct pr_error *err);

/* Copies `name`; `bytes` must outlive the result. */
struct pr_text *pr_text_from_bytes(const char *name, const void *bytes, size_t length);
void pr_text_close(struct pr_text *text); /* text may be NULL */

/* Borrowed. What messages call the input. */
const char *pr_text_name(const struct pr_text *text);

/* Appends the next piece. Returns its length, 0 at the end, or -1. */
ssize_t pr_text_read(struct pr_text *text, struct pr_buffer *into, struct pr_error *err);

/* How many bytes of input were taken so far, and how many there are (0 if that is unknown). */
size_t pr_text_bytes_read(const struct pr_text *text);
size_t pr_text_bytes_total(const struct pr_text *text);

/* The first line so far with a no-break space, as copying from a web page leaves; or 0. */
size_t pr_text_odd_space_line(const struct pr_text *text);

#endif
