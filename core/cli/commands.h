/* The commands, each a constant in its own file, and their help. */
#ifndef PR_CLI_COMMANDS_H
#define PR_CLI_COMMANDS_H

#include <stdio.h>

#include "cli/command.h"

extern const struct pr_command pr_serve_command, pr_plan_command, pr_explain_command,
    pr_status_command, pr_check_config_command, pr_classes_command, pr_cleanup_command,
    pr_new_plugin_command, pr_check_plugin_command;

/* The text of --help. main() checks the stream. */
void pr_help_overview(FILE *out, const struct pr_command *const *commands, size_t count);
void pr_help_command(const struct pr_command *command);

#endif
