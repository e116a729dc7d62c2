#include "cli/progress.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "cli/table.h"
#include "os/clock.h"

#define ERASE_LINE "\r\033[K"

enum {
    FIRST_AFTER = 500,
    THEN_EVERY = 150,
    USUAL_COLUMNS = 80,
};

static pr_millis due = PR_NEVER; /* steady */
static _Atomic bool shown;       /* a plugin's thread may log */

void pr_progress_start(void)
{
    if (isatty(STDERR_FILENO) && !pr_same_text(getenv("TERM"), "dumb"))
        due = pr_clock_steady() + FIRST_AFTER;
}

static size_t terminal_columns(void)
{
    struct winsize size;

    return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col ? size.ws_col
                                                                       : USUAL_COLUMNS;
}

void pr_progress_show(const char *format, ...)
{
    va_list args;

    if (due == PR_NEVER || pr_clock_steady() < due)
        return;
    va_start(args, format);
    char *text = pr_vformat_printable(format, args);
    va_end(args);
    /* A line that wraps could not be erased. */
    int length = (int)pr_utf8_prefix(text, terminal_columns() - 1);
    (void)fprintf(stderr, ERASE_LINE "%.*s", length, text);
    free(text);
    due = pr_clock_steady() + THEN_EVERY;
    shown = true;
}

void pr_progress_clear(void)
{
    if (shown)
        (void)fputs(ERASE_LINE, stderr);
    shown = false;
}
