/* A failure's message, in a buffer that the caller supplies. Every err may be NULL. */
#ifndef PR_BASE_ERROR_H
#define PR_BASE_ERROR_H

#include "base/alloc.h"

struct pr_error {
    char text[768];
};

/* Sets the message, cut at a character boundary if it is too long. Returns -1. */
int pr_fail(struct pr_error *err, const char *format, ...) PR_PRINTF(2, 3);

/* Puts a place and ": " before the message. Returns -1. */
int pr_fail_at(struct pr_error *err, const char *format, ...) PR_PRINTF(2, 3);

#endif
