#include "base/alloc.h"

#include <jansson.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    EXIT_OUT_OF_MEMORY = 2,
    KEPT_FREE_BYTES = 16 << 20,
};

void pr_out_of_memory(void)
{
    (void)fputs("provreq: out of memory\n", stderr);
    _exit(EXIT_OUT_OF_MEMORY);
}

static void *checked(void *memory)
{
    if (!memory)
        pr_out_of_memory();
    return memory;
}

static void *checked_malloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void pr_alloc_init(void)
{
    json_set_alloc_funcs(checked_malloc, free);
#ifdef M_TRIM_THRESHOLD
    /* Without a high trim threshold, malloc returns each placement's arrays to the kernel, and they
     * are faulted in again. */
    (void)mallopt(M_TRIM_THRESHOLD, KEPT_FREE_BYTES);
    (void)mallopt(M_MMAP_THRESHOLD, KEPT_FREE_BYTES / 4);
#endif
}

void *pr_alloc(size_t size)
{
    return pr_alloc_array(1, size);
}

void *pr_alloc_array(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size ? size : 1));
}

void *pr_resize_array(void *array, size_t count, size_t size)
{
    return checked(reallocarray(array, count ? count : 1, size ? size : 1));
}

void *pr_lengthen_array(void *array, size_t old_count, size_t count, size_t size)
{
    char *bytes = pr_resize_array(array, count, size);

    memset(bytes + old_count * size, 0, (count - old_count) * size);
    return bytes;
}

void *pr_copy_array(const void *array, size_t count, size_t size)
{
    void *copy = pr_resize_array(NULL, count, size);

    if (count)
        memcpy(copy, array, count * size);
    return copy;
}

void *pr_grow_array(void *array, size_t count, size_t size)
{
    /* The capacity is the next power of two, so it need not be stored. */
    if (array && (count & (count - 1)))
        return array;
    return pr_resize_array(array, count ? 2 * count : 1, size);
}

char *pr_strdup(const char *text)
{
    return checked(strdup(text));
}

char *pr_strndup(const char *text, size_t length)
{
    return checked(strndup(text, length));
}

char *pr_vformat(const char *format, va_list args)
{
    char *text = NULL;

    if (vasprintf(&text, format, args) < 0)
        pr_out_of_memory();
    return text;
}

char *pr_format(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    return text;
}
