#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>

void pr_buffer_reserve(struct pr_buffer *buffer, size_t length)
{
    if (buffer->data && buffer->capacity - buffer->length > length)
        return;
    buffer->capacity = PR_MAX(2 * buffer->capacity, buffer->length + length + 64);
    buffer->data = pr_resize_array(buffer->data, buffer->capacity, 1);
    buffer->data[buffer->length] = '\0';
}

void pr_buffer_puts(struct pr_buffer *buffer, const char *text)
{
    pr_buffer_add(buffer, text, strlen(text));
}

void pr_buffer_printf(struct pr_buffer *buffer, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    pr_buffer_puts(buffer, text);
    free(text);
}

void pr_buffer_put_printable(struct pr_buffer *buffer, const char *text)
{
    for (const unsigned char *c = (const unsigned char *)text; *c; c++) {
        if (c[0] == 0xc2 && c[1] >= 0x80 && c[1] <= 0x9f)
            pr_buffer_printf(buffer, "\\u%04x", *++c);
        else if (*c < 0x20 || *c == 0x7f)
            pr_buffer_printf(buffer, "\\x%02x", *c);
        else
            pr_buffer_add(buffer, c, 1);
    }
}

void pr_buffer_consume(struct pr_buffer *buffer, size_t length)
{
    length = PR_MIN(length, buffer->length);
    if (!length)
        return;
    buffer->length -= length;
    memmove(buffer->data, buffer->data + length, buffer->length + 1);
}

const char *pr_buffer_text(const struct pr_buffer *buffer)
{
    return buffer->data ? buffer->data : "";
}

char *pr_buffer_take(struct pr_buffer *buffer)
{
    char *text = buffer->data ? buffer->data : pr_strdup("");

    *buffer = (struct pr_buffer){ 0 };
    return text;
}

void pr_buffer_free(struct pr_buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct pr_buffer){ 0 };
}

size_t pr_utf8_prefix(const char *text, size_t limit)
{
    size_t length = strnlen(text, limit);

    while (length && ((unsigned char)text[length] & 0xc0) == 0x80)
        length--;
    return length;
}

bool pr_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool pr_same_text(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

size_t pr_utf8_length(const char *text)
{
    size_t length = 0;

    for (; *text; text++)
        length += (*text & 0xc0) != 0x80;
    return length;
}

int pr_compare_texts(const void *a, const void *b)
{
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}
