/* A growing run of bytes, and small facts about text. */
#ifndef PR_BASE_BUFFER_H
#define PR_BASE_BUFFER_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#include "base/alloc.h"

/* Start from { 0 }. Once anything is added, data ends in a NUL that length does not count. */
struct pr_buffer {
    char *data;
    size_t length;
    size_t capacity;
};

/* Makes room for `length` more bytes. */
void pr_buffer_reserve(struct pr_buffer *buffer, size_t length);

static inline void pr_buffer_add(struct pr_buffer *buffer, const void *bytes, size_t length)
{
    if (!buffer->data || buffer->capacity - buffer->length <= length)
        pr_buffer_reserve(buffer, length);
    if (length)
        memcpy(buffer->data + buffer->length, bytes, length);
    buffer->length += length;
    buffer->data[buffer->length] = '\0';
}

void pr_buffer_puts(struct pr_buffer *buffer, const char *text);
void pr_buffer_printf(struct pr_buffer *buffer, const char *format, ...) PR_PRINTF(2, 3);

/* Adds text with its control characters escaped, so it cannot forge a line or steer a terminal. */
void pr_buffer_put_printable(struct pr_buffer *buffer, const char *text);

/* Drops the first `length` bytes. */
void pr_buffer_consume(struct pr_buffer *buffer, size_t length);

/* Borrowed; "" while the buffer is empty. */
const char *pr_buffer_text(const struct pr_buffer *buffer);

/* Hands the text to the caller, who frees it, and leaves the buffer empty. */
char *pr_buffer_take(struct pr_buffer *buffer);
void pr_buffer_free(struct pr_buffer *buffer);

/* The length of the longest prefix of at most `limit` bytes that splits no character. */
size_t pr_utf8_prefix(const char *text, size_t limit);
size_t pr_utf8_length(const char *text); /* in characters */
bool pr_starts_with(const char *text, const char *prefix);

/* Either may be NULL, which equals only NULL. */
bool pr_same_text(const char *a, const char *b);

/* For qsort() on an array of strings. */
int pr_compare_texts(const void *a, const void *b);

#endif
