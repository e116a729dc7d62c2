#include "base/error.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

int pr_fail(struct pr_error *err, const char *format, ...)
{
    va_list args;

    if (!err)
        return -1;
    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    size_t length = pr_utf8_prefix(text, sizeof err->text - 1);
    memcpy(err->text, text, length);
    err->text[length] = '\0';
    free(text);
    return -1;
}

int pr_fail_at(struct pr_error *err, const char *format, ...)
{
    va_list args;

    if (!err)
        return -1;
    va_start(args, format);
    char *place = pr_vformat(format, args);
    va_end(args);
    pr_fail(err, "%s: %s", place, err->text);
    free(place);
    return -1;
}
