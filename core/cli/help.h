/* The text of --help. A write that fails shows in ferror(out). */
#ifndef PR_CLI_HELP_H
#define PR_CLI_HELP_H

#include <stdio.h>

#include "cli/command.h"

void pr_help_overview(FILE *out, const struct pr_command *const *commands, size_t count);
void pr_help_command(FILE *out, const struct pr_command *command);

#endif
