#include "cli/command.h"

#include <stdlib.h>

#include "base/buffer.h"
#include "cli/logging.h"
#include "runner.h"

static const struct pr_command command = {
    .name = "try",
    .operands = "FILE [FILE]",
    .min_operands = 1,
    .max_operands = 2,
    .options =
        (const struct pr_option[]){
            PR_OPTION_CONFIG, { "output", 'o', "table|json", "" }, { "live", 0, NULL, "" }, { 0 } },
};

static const struct {
    const char *line, *result;
} lines[] = {
    { "a", "[a]" },
    { "a -c f --live -", "config=f live= [a] [-]" },
    { "--config=f -ojson a", "config=f output=json [a]" },
    { "-o=json a", "output=json [a]" },
    { "-c =f a", "config==f [a]" },
    { "--config= a", "config= [a]" },
    { "-- --live", "[--live]" },
    { "--help", "help=" },
    { "", "try needs FILE [FILE]" },
    { "a b c", "unexpected argument \"c\"" },
    { "a --config", "--config needs a value" },
    { "a --live=yes", "--live takes no value" },
    { "a -x", "unknown option -x" },
    { "a --ouptut=json", "unknown option --ouptut; did you mean --output?" },
    { "a --zebra", "unknown option --zebra" },
    { "a -o js", "--output must be one of table|json, not \"js\"" },
    { "a -o table|json", "--output must be one of table|json, not \"table|json\"" },
};

START_TEST(parses)
{
    char *line = pr_strdup(lines[_i].line), *argv[8] = { "provreq" }, *rest;
    struct pr_buffer result = { 0 };
    struct pr_arguments arguments;
    struct pr_error err;
    int argc = 1;

    for (char *word = strtok_r(line, " ", &rest); word; word = strtok_r(NULL, " ", &rest))
        argv[argc++] = word;
    if (pr_arguments_parse(&arguments, &command, argc, argv, &err) < 0) {
        pr_buffer_printf(&result, " %s", err.text);
    } else {
        for (size_t i = 0; i < arguments.given_count; i++)
            pr_buffer_printf(&result, " %s=%s", arguments.given[i].option->name,
                             pr_option_value(&arguments, arguments.given[i].option->name));
        for (size_t i = 0; i < arguments.operand_count; i++)
            pr_buffer_printf(&result, " [%s]", arguments.operands[i]);
    }
    ck_assert_str_eq(pr_buffer_text(&result) + 1, lines[_i].result);
    pr_arguments_free(&arguments);
    pr_buffer_free(&result);
    free(line);
}
END_TEST

START_TEST(a_message_cannot_forge_a_log_line)
{
    const char *message = "a\"b\nerror \x1b[2J \xc2\x9b";
    char *text = pr_log_line(PR_LOG_TEXT, 1500, PR_INFO, message);
    char *json = pr_log_line(PR_LOG_JSON, 1500, PR_WARNING, message);

    ck_assert_str_eq(text, "1970-01-01T00:00:01.500000Z info    a\"b\\x0aerror \\x1b[2J \\u009b\n");
    ck_assert_str_eq(json, "{\"time\":\"1970-01-01T00:00:01.500000Z\",\"level\":\"warning\","
                           "\"message\":\"a\\\"b\\nerror \\u001B[2J \\u009B\"}\n");
    free(text);
    free(json);
}
END_TEST

void add_tests(TCase *tests)
{
    ADD_TABLE_TEST(tests, parses, lines);
    tcase_add_test(tests, a_message_cannot_forge_a_log_line);
}
