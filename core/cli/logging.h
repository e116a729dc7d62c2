/* The program's log sink: one line on standard error for each message, as text or JSON. */
#ifndef PR_CLI_LOGGING_H
#define PR_CLI_LOGGING_H

#include "base/log.h"
#include "base/times.h"
#include "cli/command.h"

/* --log-level and --log-format win over `settings`. main() has called it with NULL, for the
 * command's defaults; call it again whenever a configuration comes into force. */
void pr_logging_configure(const struct pr_arguments *arguments,
                          const struct pr_log_settings *settings);

/* One whole line, with its newline. The caller frees it. */
char *pr_log_line(enum pr_log_format format, pr_millis time, enum pr_log_level level,
                  const char *message);

#endif
