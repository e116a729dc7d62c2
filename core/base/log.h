/* Log lines, handed to a sink that the program chooses. Until it does, they are dropped. */
#ifndef PR_BASE_LOG_H
#define PR_BASE_LOG_H

#include "base/alloc.h"

enum pr_log_level {
    PR_DEBUG,
    PR_INFO,
    PR_WARNING,
    PR_ERROR,
};

enum pr_log_format {
    PR_LOG_TEXT,
    PR_LOG_JSON,
};

struct pr_log_settings {
    enum pr_log_level level;
    enum pr_log_format format;
};

/* Indexed by the enums. Each ends in NULL. */
extern const char *const pr_log_level_names[];
extern const char *const pr_log_format_names[];

/* `message` is raw: the sink escapes it. Plugins log from their own threads too. */
typedef void pr_log_sink(void *context, enum pr_log_level level, const char *message);

void pr_log_to(pr_log_sink *sink, void *context, enum pr_log_level lowest);
void pr_log(enum pr_log_level level, const char *format, ...) PR_PRINTF(2, 3);

#endif
