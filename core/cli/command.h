/* What a command declares about itself, and the arguments that it is run with. Parsing and
 * --help both come from the declaration. */
#ifndef PR_CLI_COMMAND_H
#define PR_CLI_COMMAND_H

#include <limits.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/times.h"

enum pr_exit_status {
    PR_EXIT_OK = 0,
    PR_EXIT_FAILED = 1,
    PR_EXIT_BAD_INPUT = 2, /* bad usage too */
};

struct pr_option {
    const char *name;  /* without the dashes; NULL ends a list */
    char letter;       /* or 0 */
    const char *value; /* "FILE", or "text|json" to allow only those words; NULL for a flag */
    const char *help;
};

/* Rows that several commands have. All have --help, --log-level and --log-format unasked. */
/* clang-format off */
#define PR_OPTION_CONFIG { "config", 'c', "FILE", "the configuration file" }
#define PR_OPTION_CLASS_PREFIX { "class-prefix", 0, "PREFIX", "the shard, in place of class_prefix" }
#define PR_OPTION_KUBECONFIG { "kubeconfig", 0, "FILE", "in place of $KUBECONFIG and ~/.kube/config" }
#define PR_OPTION_CONTEXT { "context", 0, "NAME", "the kubeconfig context to use" }
/* clang-format on */

#define PR_ANY_OPERANDS INT_MAX

struct pr_arguments;

/* Each is a constant in its own file, and has a row in main.c. In `description` and
 * `examples`, every line ends in a newline. */
struct pr_command {
    const char *name;
    const char *operands; /* "FILE...", or NULL */
    int min_operands;
    int max_operands;
    const char *summary; /* one line, for the list of commands */
    const char *description;
    const char *examples;
    const struct pr_option *options; /* or NULL */
    bool logs_progress;              /* logs from `info` up by default, not from `warning` */
    int (*run)(const struct pr_arguments *arguments); /* returns the exit status */
};

struct pr_given_option {
    const struct pr_option *option;
    const char *value; /* "" for a flag */
};

struct pr_arguments {
    const struct pr_command *command;
    struct pr_given_option *given; /* in order, for an option that may be repeated */
    size_t given_count;
    char *const *operands;
    size_t operand_count;
};

/* Reads argv from argv[1] on, and may reorder it. Results point into argv. Free them even
 * after a failure. */
int pr_arguments_parse(struct pr_arguments *arguments, const struct pr_command *command, int argc,
                       char **argv, struct pr_error *err);
void pr_arguments_free(struct pr_arguments *arguments);

/* The last value given, or NULL. */
const char *pr_option_value(const struct pr_arguments *arguments, const char *name);
bool pr_option_given(const struct pr_arguments *arguments, const char *name);

/* Leaves *value alone if the option was not given. */
int pr_option_duration(const struct pr_arguments *arguments, const char *name, pr_millis *value,
                       struct pr_error *err);

/* Reads --config if it was given, and applies --class-prefix and --listen. Changes nothing else,
 * so a reload is one more call. NULL on failure. */
struct pr_config *pr_config_for(const struct pr_arguments *arguments, struct pr_error *err);

/* A quiet client with an event loop of its own, for --kubeconfig and --context. NULL on failure. */
struct pr_client *pr_client_for(const struct pr_arguments *arguments, struct pr_error *err);
void pr_client_close(struct pr_client *client); /* may be NULL */

/* From -n, else the context of `client`, which may be NULL, else "default". */
const char *pr_namespace_for(const struct pr_arguments *arguments, const struct pr_client *client);

/* The command's own options, then those that all have. NULL past the last. */
const struct pr_option *pr_command_option(const struct pr_command *command, size_t index);

/* Each prints "provreq: MESSAGE" on standard error, with control characters escaped. The first
 * returns `status`; the second points to --help and returns PR_EXIT_BAD_INPUT. */
int pr_complain(enum pr_exit_status status, const char *format, ...) PR_PRINTF(2, 3);
int pr_usage_error(const struct pr_command *command, const char *format, ...) PR_PRINTF(2, 3);

#endif
