/* The text of --help, from what each command declares. */
#include <stdlib.h>
#include <string.h>

#include "cli/commands.h"

enum {
    OPTION_WIDTH = 28
};

void pr_help_overview(FILE *out, const struct pr_command *const *commands, size_t count)
{
    (void)fprintf(out, "Usage: provreq COMMAND [OPTION]... [ARGUMENT]...\n\n"
                       "Decides whether a Kubernetes cluster has room for a whole job, and "
                       "books it.\n\nCommands:\n");
    for (size_t i = 0; i < count; i++)
        (void)fprintf(out, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    (void)fprintf(out, "\nOptions:\n"
                       "  -h, --help     show this help; after a command, that command's\n"
                       "      --version  show the version\n"
                       "\nExamples:\n"
                       "  provreq plan cluster.yaml job.yaml\n"
                       "  provreq serve --config provreq.conf\n"
                       "  kubectl provreq explain -n training big-job\n");
}

static void print_option(const struct pr_option *option)
{
    char letter[] = { '-', option->letter, ',', '\0' };
    char *usage = pr_format("%3s --%s%s%s", option->letter ? letter : "", option->name,
                            option->value ? " " : "", option->value ? option->value : "");

    if (strlen(usage) > OPTION_WIDTH)
        (void)printf("  %s\n  %*s  %s\n", usage, OPTION_WIDTH, "", option->help);
    else
        (void)printf("  %-*s  %s\n", OPTION_WIDTH, usage, option->help);
    free(usage);
}

static void print_indented(const char *lines)
{
    while (*lines) {
        int length = (int)strcspn(lines, "\n");

        (void)printf("%s%.*s\n", length && *lines != ' ' ? "  " : "", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

void pr_help_command(const struct pr_command *command)
{
    const struct pr_option *option;

    (void)printf("Usage: provreq %s [OPTION]...%s%s\n\n%s\nOptions:\n", command->name,
                 command->operands ? " " : "", command->operands ? command->operands : "",
                 command->description);
    for (size_t i = 0; (option = pr_command_option(command, i)); i++)
        print_option(option);
    (void)printf("\nExamples:\n");
    print_indented(command->examples);
}
