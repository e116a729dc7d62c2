/* Every command, in the order that --help lists them. X(name) stands for the constant
 * pr_name_command, which the command's file defines. */
#ifndef PR_CLI_COMMANDS_H
#define PR_CLI_COMMANDS_H

#include "cli/command.h"

/* clang-format off */
#define PR_EACH_COMMAND(X) \
    /* On a cluster or on files. */ \
    X(serve) \
    X(plan) \
    X(explain) \
    X(status) \
    /* Set-up. */ \
    X(check_config) \
    X(classes) \
    X(cleanup) \
    /* For plugin authors. */ \
    X(new_plugin) \
    X(check_plugin) \
    /* The end. */
/* clang-format on */

#define PR_DECLARE_COMMAND(name) extern const struct pr_command pr_##name##_command;
PR_EACH_COMMAND(PR_DECLARE_COMMAND)

#endif
