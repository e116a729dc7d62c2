#include "cli/help.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

enum {
    OPTION_WIDTH = 28
};

static void print(FILE *out, struct pr_buffer *text)
{
    (void)fputs(pr_buffer_text(text), out);
    pr_buffer_free(text);
}

void pr_help_overview(FILE *out, const struct pr_command *const *commands, size_t count)
{
    struct pr_buffer text = { 0 };

    pr_buffer_puts(&text, "Usage: provreq COMMAND [OPTION]... [ARGUMENT]...\n\n"
                          "Decides whether a Kubernetes cluster has room for a whole job, and "
                          "books it.\n\nCommands:\n");
    for (size_t i = 0; i < count; i++)
        pr_buffer_printf(&text, "  %-14s%s\n", commands[i]->name, commands[i]->summary);
    pr_buffer_puts(&text, "\nOptions:\n"
                          "  -h, --help     show this help; after a command, that command's\n"
                          "      --version  show the version\n"
                          "\nExamples:\n"
                          "  provreq plan cluster.yaml job.yaml\n"
                          "  provreq serve --config provreq.conf\n"
                          "  kubectl provreq explain -n training big-job\n");
    print(out, &text);
}

static void add_option(struct pr_buffer *text, const struct pr_option *option)
{
    char letter[] = { '-', option->letter, ',', '\0' };
    char *usage = pr_format("%3s --%s%s%s", option->letter ? letter : "", option->name,
                            option->value ? " " : "", option->value ? option->value : "");

    if (strlen(usage) > OPTION_WIDTH)
        pr_buffer_printf(text, "  %s\n  %*s  %s\n", usage, OPTION_WIDTH, "", option->help);
    else
        pr_buffer_printf(text, "  %-*s  %s\n", OPTION_WIDTH, usage, option->help);
    free(usage);
}

static void add_indented(struct pr_buffer *text, const char *lines)
{
    while (*lines) {
        int length = (int)strcspn(lines, "\n");

        pr_buffer_printf(text, "%s%.*s\n", length && *lines != ' ' ? "  " : "", length, lines);
        lines += length + (lines[length] == '\n');
    }
}

void pr_help_command(FILE *out, const struct pr_command *command)
{
    const struct pr_option *option;
    struct pr_buffer text = { 0 };

    pr_buffer_printf(&text, "Usage: provreq %s [OPTION]...%s%s\n\n%s\nOptions:\n", command->name,
                     command->operands ? " " : "", command->operands ? command->operands : "",
                     command->description);
    for (size_t i = 0; (option = pr_command_option(command, i)); i++)
        add_option(&text, option);
    pr_buffer_puts(&text, "\nExamples:\n");
    add_indented(&text, command->examples);
    print(out, &text);
}
