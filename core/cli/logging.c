#include "cli/logging.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/json.h"
#include "cli/progress.h"
#include "os/clock.h"

static _Atomic enum pr_log_format current_format;

char *pr_log_line(enum pr_log_format format, pr_millis time, enum pr_log_level level,
                  const char *message)
{
    struct pr_time_text when = pr_micro_time_text(time);
    struct pr_buffer line = { 0 };

    if (format == PR_LOG_JSON) {
        json_t *entry = json_object();

        pr_json_set_text(entry, "time", when.text);
        pr_json_set_text(entry, "level", pr_log_level_names[level]);
        pr_json_set_text(entry, "message", message);

        char *text = json_dumps(entry, JSON_COMPACT | JSON_ENSURE_ASCII);

        if (!text)
            pr_out_of_memory();
        pr_buffer_puts(&line, text);
        free(text);
        json_decref(entry);
    } else {
        pr_buffer_printf(&line, "%s %-7s ", when.text, pr_log_level_names[level]);
        pr_buffer_put_printable(&line, message);
    }
    pr_buffer_puts(&line, "\n");
    return pr_buffer_take(&line);
}

static void write_line(PR_UNUSED void *context, enum pr_log_level level, const char *message)
{
    char *line = pr_log_line(current_format, pr_clock_now().wall, level, message);

    pr_progress_clear();
    /* One call holds the stream's lock, so threads cannot mix their lines. A log that cannot be
     * written has nowhere to say so. */
    (void)fputs(line, stderr);
    free(line);
}

static int chosen(const char *const *names, const char *name, int fallback)
{
    for (int i = 0; names[i]; i++)
        if (pr_same_text(names[i], name))
            return i;
    return fallback;
}

void pr_logging_configure(const struct pr_arguments *arguments,
                          const struct pr_log_settings *settings)
{
    const struct pr_log_settings defaults = {
        .level = arguments->command->logs_progress ? PR_INFO : PR_WARNING,
    };
    const char *format = pr_option_value(arguments, "log-format");
    const char *level = pr_option_value(arguments, "log-level");

    if (!settings)
        settings = &defaults;
    current_format = chosen(pr_log_format_names, format, settings->format);
    pr_log_to(write_line, NULL, chosen(pr_log_level_names, level, settings->level));
}
