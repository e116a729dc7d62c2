#include "base/log.h"

#include <stdlib.h>

const char *const pr_log_level_names[] = {
    [PR_DEBUG] = "debug", [PR_INFO] = "info", [PR_WARNING] = "warning", [PR_ERROR] = "error", NULL,
};
const char *const pr_log_format_names[] = { [PR_LOG_TEXT] = "text", [PR_LOG_JSON] = "json", NULL };

static struct {
    pr_log_sink *sink;
    void *context;
    _Atomic enum pr_log_level lowest;
} output;

void pr_log_to(pr_log_sink *sink, void *context, enum pr_log_level lowest)
{
    output.sink = sink;
    output.context = context;
    output.lowest = lowest;
}

void pr_log(enum pr_log_level level, const char *format, ...)
{
    va_list args;

    if (!output.sink || level < output.lowest)
        return;
    va_start(args, format);
    char *message = pr_vformat(format, args);
    va_end(args);
    output.sink(output.context, level, message);
    free(message);
}
