/* Allocation that is checked in one place. Out of memory, the process says so and exits: all
 * lasting state is in the API server, so a restart is safer than a half-applied event. */
#ifndef PR_BASE_ALLOC_H
#define PR_BASE_ALLOC_H

#include <stdarg.h>
#include <stddef.h>

#define PR_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define PR_MIN(a, b) ((a) < (b) ? (a) : (b))
#define PR_MAX(a, b) ((a) > (b) ? (a) : (b))
#define PR_PRINTF(text, first) __attribute__((format(printf, text, first)))
#define PR_UNUSED __attribute__((unused))
#define PR_NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

/* Puts jansson under the same rule. Call first in main(). */
void pr_alloc_init(void);
_Noreturn void pr_out_of_memory(void);

/* The caller frees every result with free(). pr_alloc and pr_alloc_array zero theirs, and
 * pr_lengthen_array the items that it adds. */
PR_NEVER_NULL void *pr_alloc(size_t size);
PR_NEVER_NULL void *pr_alloc_array(size_t count, size_t size);
PR_NEVER_NULL void *pr_resize_array(void *array, size_t count, size_t size);
PR_NEVER_NULL void *pr_lengthen_array(void *array, size_t old_count, size_t count, size_t size);
PR_NEVER_NULL void *pr_copy_array(const void *array, size_t count, size_t size);
PR_NEVER_NULL char *pr_strdup(const char *text);
PR_NEVER_NULL char *pr_strndup(const char *text, size_t length);
PR_NEVER_NULL char *pr_format(const char *format, ...) PR_PRINTF(1, 2);
PR_NEVER_NULL char *pr_vformat(const char *format, va_list args) PR_PRINTF(1, 0);

/* Makes room for one more item in an array that only this function has sized. */
PR_NEVER_NULL void *pr_grow_array(void *array, size_t count, size_t size);

/* Appends an item and yields it, unset: PR_APPEND(items, count) = value. Start from NULL and 0. */
#define PR_APPEND(array, count)                                                                    \
    (*((array) = pr_grow_array((array), (count), sizeof(*(array))), &(array)[(count)++]))

#endif
