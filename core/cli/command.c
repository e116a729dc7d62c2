#include "cli/command.h"

#include <getopt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/spelling.h"
#include "cli/progress.h"
#include "cli/table.h"
#include "config/config.h"
#include "kube/client.h"

/* getopt_long() reports an option that has no letter by this number plus its index. */
enum {
    FIRST_LONG_CODE = 256
};

static const struct pr_option common_options[] = {
    { "log-level", 0, "debug|info|warning|error", "the least that is logged" },
    { "log-format", 0, "text|json", "how log lines are written" },
    { "help", 'h', NULL, "show this help" },
};

const struct pr_option *pr_command_option(const struct pr_command *command, size_t index)
{
    size_t own = 0;

    while (command->options && command->options[own].name)
        own++;
    if (index < own)
        return &command->options[index];
    return index - own < PR_COUNT(common_options) ? &common_options[index - own] : NULL;
}

static int option_code(const struct pr_option *option, size_t index)
{
    return option->letter ? option->letter : FIRST_LONG_CODE + (int)index;
}

static const struct pr_option *option_with_code(const struct pr_command *command, int code)
{
    const struct pr_option *option;

    for (size_t i = 0; (option = pr_command_option(command, i)); i++)
        if (option_code(option, i) == code)
            break;
    return option;
}

static struct option *getopt_tables(const struct pr_command *command, struct pr_buffer *letters)
{
    const struct pr_option *option;
    struct option *table = NULL;
    size_t count = 0;

    pr_buffer_puts(letters, ":");
    for (size_t i = 0; (option = pr_command_option(command, i)); i++) {
        int takes = option->value ? required_argument : no_argument;

        PR_APPEND(table, count) =
            (struct option){ option->name, takes, NULL, option_code(option, i) };
        if (option->letter)
            pr_buffer_printf(letters, "%c%s", option->letter, option->value ? ":" : "");
    }
    PR_APPEND(table, count) = (struct option){ 0 };
    return table;
}

static int fail_unknown(const struct pr_command *command, const char *word, struct pr_error *err)
{
    const struct pr_option *option = option_with_code(command, optopt);

    if (option)
        return pr_fail(err, "--%s takes no value", option->name);
    if (optopt)
        return pr_fail(err, "unknown option -%c", optopt);

    char *name = pr_strndup(word + 2, strcspn(word + 2, "="));
    struct pr_spelling spelling = { .word = name };

    for (size_t i = 0; (option = pr_command_option(command, i)); i++)
        pr_spelling_offer(&spelling, option->name);
    if (spelling.best)
        pr_fail(err, "unknown option --%s; did you mean --%s?", name, spelling.best);
    else
        pr_fail(err, "unknown option --%s", name);
    free(name);
    return -1;
}

static bool allows(const struct pr_option *option, const char *value)
{
    if (!option->value || !strchr(option->value, '|'))
        return true;
    for (const char *word = option->value; *word; word += strspn(word, "|")) {
        size_t length = strcspn(word, "|");

        if (strlen(value) == length && strncmp(word, value, length) == 0)
            return true;
        word += length;
    }
    return false;
}

static int take_option(struct pr_arguments *arguments, int code, const char *word,
                       struct pr_error *err)
{
    const struct pr_option *option = option_with_code(arguments->command, code);
    const char *value = optarg ? optarg : "";

    if (code == ':')
        return pr_fail(err, "%s needs a value", word);
    if (!option)
        return fail_unknown(arguments->command, word, err);
    /* kubectl reads -o=json as -o json. */
    if (value == word + 2 && word[1] != '-' && *value == '=')
        value++;
    if (!allows(option, value))
        return pr_fail(err, "--%s must be one of %s, not \"%s\"", option->name, option->value,
                       value);
    PR_APPEND(arguments->given, arguments->given_count) = (struct pr_given_option){ option, value };
    return 0;
}

static int check_operands(const struct pr_arguments *arguments, struct pr_error *err)
{
    const struct pr_command *command = arguments->command;

    if (arguments->operand_count < (size_t)command->min_operands)
        return pr_fail(err, "%s needs %s", command->name, command->operands);
    if (arguments->operand_count > (size_t)command->max_operands)
        return pr_fail(err, "unexpected argument \"%s\"",
                       arguments->operands[command->max_operands]);
    return 0;
}

int pr_arguments_parse(struct pr_arguments *arguments, const struct pr_command *command, int argc,
                       char **argv, struct pr_error *err)
{
    struct pr_buffer letters = { 0 };
    struct option *table = getopt_tables(command, &letters);
    int code, rc = 0;

    *arguments = (struct pr_arguments){ .command = command };
    opterr = 0;
    optind = 0; /* not 1: this also resets the parser's hidden state */
    while (rc == 0 && (code = getopt_long(argc, argv, letters.data, table, NULL)) != -1)
        rc = take_option(arguments, code, argv[optind - 1], err);
    free(table);
    pr_buffer_free(&letters);
    if (rc < 0)
        return -1;
    arguments->operands = argv + optind;
    arguments->operand_count = (size_t)(argc - optind);
    return pr_option_given(arguments, "help") ? 0 : check_operands(arguments, err);
}

void pr_arguments_free(struct pr_arguments *arguments)
{
    free(arguments->given);
    *arguments = (struct pr_arguments){ 0 };
}

const char *pr_option_value(const struct pr_arguments *arguments, const char *name)
{
    for (size_t i = arguments->given_count; i > 0; i--)
        if (strcmp(arguments->given[i - 1].option->name, name) == 0)
            return arguments->given[i - 1].value;
    return NULL;
}

bool pr_option_given(const struct pr_arguments *arguments, const char *name)
{
    return pr_option_value(arguments, name) != NULL;
}

int pr_option_duration(const struct pr_arguments *arguments, const char *name, pr_millis *value,
                       struct pr_error *err)
{
    const char *text = pr_option_value(arguments, name);

    return text && pr_duration_parse(text, value, err) != 0 ? pr_fail_at(err, "--%s", name) : 0;
}

PR_PRINTF(1, 0) static void complain(const char *format, va_list args)
{
    char *message = pr_vformat_printable(format, args);

    pr_progress_clear();
    (void)fprintf(stderr, "provreq: %s\n", message);
    free(message);
}

int pr_complain(enum pr_exit_status status, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    complain(format, args);
    va_end(args);
    return status;
}

int pr_usage_error(const struct pr_command *command, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    complain(format, args);
    va_end(args);
    (void)fprintf(stderr, "Try 'provreq %s%s--help'.\n", command ? command->name : "",
                  command ? " " : "");
    return PR_EXIT_BAD_INPUT;
}

struct pr_config *pr_config_for(const struct pr_arguments *arguments, struct pr_error *err)
{
    struct pr_config *config = pr_config_load(pr_option_value(arguments, "config"), err);

    if (config && pr_config_override(config, pr_option_value(arguments, "class-prefix"),
                                     pr_option_value(arguments, "listen"), err) < 0) {
        pr_config_destroy(config);
        return NULL;
    }
    return config;
}

struct pr_client *pr_client_for(const struct pr_arguments *arguments, struct pr_error *err)
{
    struct event_base *base = event_base_new();

    if (!base) {
        pr_fail(err, "cannot make an event loop");
        return NULL;
    }
    struct pr_client *client = pr_client_open(base, pr_option_value(arguments, "kubeconfig"),
                                              pr_option_value(arguments, "context"), err);

    if (client)
        pr_client_set_quiet(client, true);
    else
        event_base_free(base);
    return client;
}

void pr_client_close(struct pr_client *client)
{
    if (!client)
        return;
    struct event_base *base = pr_client_base(client);

    pr_client_destroy(client);
    event_base_free(base);
}

const char *pr_namespace_for(const struct pr_arguments *arguments, const struct pr_client *client)
{
    const char *given = pr_option_value(arguments, "namespace");

    if (given && *given)
        return given;
    return client ? pr_client_namespace(client) : "default";
}
