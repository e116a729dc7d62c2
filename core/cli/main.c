/* Finds the command among the arguments and runs it. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/spelling.h"
#include "cli/commands.h"
#include "cli/logging.h"

/* In the order that --help lists them. */
static const struct pr_command *const commands[] = {
    &pr_serve_command,   &pr_plan_command,         &pr_explain_command,
    &pr_status_command,  &pr_check_config_command, &pr_classes_command,
    &pr_cleanup_command, &pr_new_plugin_command,   &pr_check_plugin_command,
};

/* Whether some command has this option, and expects its value in the next argument. */
static bool value_follows(const char *word)
{
    const struct pr_option *option;

    for (size_t i = 0; i < PR_COUNT(commands); i++)
        for (size_t j = 0; (option = pr_command_option(commands[i], j)); j++)
            if (option->value && (word[1] == '-' ? strcmp(word + 2, option->name) == 0
                                                 : word[1] == option->letter && !word[2]))
                return true;
    return false;
}

/* Options may come first, as they may for kubectl. Returns argc if there is nothing else. */
static int first_word(int argc, char **argv)
{
    int at = 1;

    while (at < argc && argv[at][0] == '-' && argv[at][1])
        at += value_follows(argv[at]) ? 2 : 1;
    return PR_MIN(at, argc);
}

/* Complains if there is none. */
static const struct pr_command *command_named(const char *name)
{
    struct pr_spelling spelling = { .word = name };

    for (size_t i = 0; i < PR_COUNT(commands); i++) {
        if (strcmp(commands[i]->name, name) == 0)
            return commands[i];
        pr_spelling_offer(&spelling, commands[i]->name);
    }
    if (spelling.best)
        pr_usage_error(NULL, "unknown command \"%s\"; did you mean \"%s\"?", name, spelling.best);
    else
        pr_usage_error(NULL, "unknown command \"%s\"", name);
    return NULL;
}

static int help(const char *topic)
{
    if (!topic) {
        pr_help_overview(stdout, commands, PR_COUNT(commands));
        return PR_EXIT_OK;
    }

    const struct pr_command *command = command_named(topic);

    if (!command)
        return PR_EXIT_BAD_INPUT;
    pr_help_command(command);
    return PR_EXIT_OK;
}

static int version(void)
{
    return puts(PACKAGE_STRING) < 0 ? PR_EXIT_FAILED : PR_EXIT_OK;
}

static int run_without_command(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        if (strcmp(argv[i], "--help") == 0 || strcmp(argv[i], "-h") == 0)
            return help(NULL);
        if (strcmp(argv[i], "--version") == 0)
            return version();
    }
    if (argc > 1)
        return pr_usage_error(NULL, "a command is needed");
    pr_help_overview(stderr, commands, PR_COUNT(commands));
    return PR_EXIT_BAD_INPUT;
}

static int run_command(const struct pr_command *command, int argc, char **argv)
{
    struct pr_arguments arguments;
    struct pr_error err;
    int status;

    if (pr_arguments_parse(&arguments, command, argc, argv, &err) < 0) {
        status = pr_usage_error(command, "%s", err.text);
    } else if (pr_option_given(&arguments, "help")) {
        status = help(command->name);
    } else {
        pr_logging_configure(&arguments, NULL);
        status = command->run(&arguments);
    }
    pr_arguments_free(&arguments);
    return status;
}

static int dispatch(int argc, char **argv)
{
    int at = first_word(argc, argv);

    if (at == argc)
        return run_without_command(argc, argv);
    if (strcmp(argv[at], "help") == 0)
        return help(argv[at + 1]);
    if (strcmp(argv[at], "version") == 0)
        return version();

    const struct pr_command *command = command_named(argv[at]);

    if (!command)
        return PR_EXIT_BAD_INPUT;
    memmove(argv + at, argv + at + 1, (size_t)(argc - at) * sizeof *argv);
    return run_command(command, argc - 1, argv);
}

/* Debian's libcurl brings in GnuTLS for LDAP and RTMP. By this symbol, which is what its
 * GNUTLS_SKIP_GLOBAL_INIT defines, it sets itself up only on request. That saves 1 MiB. */
int pr_skip_gnutls_init(void) __asm__("_gnutls_global_init_skip");
int pr_skip_gnutls_init(void)
{
    return 1;
}

int main(int argc, char **argv)
{
    pr_alloc_init();

    int status = dispatch(argc, argv);

    /* A failed write to stdout is an error, so that truncated output is not taken for a verdict. */
    if (fflush(stdout) != 0 || ferror(stdout))
        return pr_complain(PR_EXIT_BAD_INPUT, "cannot write the output: %s", strerror(errno));
    return status;
}
