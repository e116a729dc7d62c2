/* One counted copy of each string, so that equal strings are equal pointers. Main thread only. */
#ifndef PR_BASE_INTERN_H
#define PR_BASE_INTERN_H

#include <stddef.h>

/* Each of these three takes a reference, to be given back with pr_unintern(). NULL gives NULL. */
const char *pr_intern(const char *text);
const char *pr_intern_bytes(const void *bytes, size_t length);
const char *pr_intern_again(const char *interned);
void pr_unintern(const char *interned);

/* The interned copy, with no new reference, or NULL if nobody holds one. */
const char *pr_interned(const char *text);

size_t pr_intern_references(const char *interned);

/* How many strings are held: a leak shows here. */
size_t pr_intern_count(void);

#endif
