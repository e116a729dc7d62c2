#include <string.h>
#include <yaml.h>

#include "files/parser.h"

struct yaml_input {
    struct pr_parser *parser;
    size_t since_event; /* libyaml holds a scalar whole before it tells of it */
    uint32_t line;      /* of the latest event */
    bool failed;
};

static int read_text(void *context, unsigned char *into, size_t room, size_t *length)
{
    struct yaml_input *input = context;
    struct pr_parser *parser = input->parser;

    input->failed = pr_builder_check_size(parser->builder, input->since_event, input->line) != 0;
    if (!input->failed && parser->at == parser->window.length) {
        pr_buffer_consume(&parser->window, parser->at);
        parser->at = 0;
        input->failed = pr_text_read(parser->text, &parser->window, parser->err) < 0;
    }
    if (input->failed)
        return 0;
    *length = PR_MIN(room, parser->window.length - parser->at);
    memcpy(into, pr_buffer_text(&parser->window) + parser->at, *length);
    parser->at += *length;
    input->since_event += *length;
    return 1;
}

static uint32_t line_of(const struct pr_parser *parser, size_t lines_before)
{
    return parser->line + (uint32_t)lines_before;
}

/* libyaml checks characters ahead of where it parses, and gives no line for a bad one. */
static uint32_t line_of_bad_character(const struct pr_parser *parser, const yaml_parser_t *yaml)
{
    size_t lines = yaml->mark.line;

    for (const yaml_char_t *c = yaml->buffer.pointer; c < yaml->buffer.last; c++)
        lines += *c == '\n';
    return line_of(parser, lines);
}

static int fail_syntax(struct pr_parser *parser, const yaml_parser_t *yaml)
{
    const char *cause = yaml->problem;

    if (yaml->error == YAML_MEMORY_ERROR)
        pr_out_of_memory();
    parser->fault_line = yaml->error == YAML_READER_ERROR
                             ? line_of_bad_character(parser, yaml)
                             : line_of(parser, yaml->problem_mark.line);
    if (yaml->error == YAML_SCANNER_ERROR && *yaml->buffer.pointer == '\t')
        cause = "found a tab; indent with spaces";
    if (yaml->error == YAML_SCANNER_ERROR && *yaml->buffer.pointer == '`')
        cause = "found a backquote; remove the ``` lines of a code block";
    if (!yaml->context || yaml->context_mark.line == yaml->problem_mark.line)
        return pr_text_fail(parser->text, parser->fault_line, parser->err, "bad YAML: %s", cause);
    return pr_text_fail(parser->text, parser->fault_line, parser->err,
                        "bad YAML: %s (%s from line %u)", cause, yaml->context,
                        line_of(parser, yaml->context_mark.line));
}

static bool tag_asks_for_string(const char *tag)
{
    return strcmp(tag, YAML_INT_TAG) != 0 && strcmp(tag, YAML_FLOAT_TAG) != 0 &&
           strcmp(tag, YAML_BOOL_TAG) != 0 && strcmp(tag, YAML_NULL_TAG) != 0;
}

static int add_scalar(struct pr_parser *parser, const yaml_event_t *event, uint32_t line)
{
    const char *tag = (const char *)event->data.scalar.tag;
    bool plain = event->data.scalar.style == YAML_PLAIN_SCALAR_STYLE;
    struct pr_token token = {
        .line = line,
        .text = (const char *)event->data.scalar.value,
        .length = event->data.scalar.length,
        .anchor = (const char *)event->data.scalar.anchor,
    };
    bool is_string = tag ? tag_asks_for_string(tag) : !plain;

    is_string |= strlen(token.text) != token.length;
    token.type = is_string ? PR_VALUE_STRING : pr_plain_type(token.text);
    token.merge = strcmp(token.text, "<<") == 0 &&
                  (!is_string || pr_same_text(tag, "tag:yaml.org,2002:merge"));
    return pr_builder_add(parser->builder, &token);
}

static int open_members(struct pr_parser *parser, enum pr_value_type type,
                        const yaml_char_t *anchor, uint32_t line)
{
    struct pr_token token = { .type = type, .line = line, .anchor = (const char *)anchor };

    return pr_builder_add(parser->builder, &token);
}

static int take_event(struct pr_parser *parser, const yaml_event_t *event, uint32_t line)
{
    switch (event->type) {
    case YAML_SCALAR_EVENT:
        return add_scalar(parser, event, line);
    case YAML_ALIAS_EVENT:
        return pr_builder_alias(parser->builder, (const char *)event->data.alias.anchor, line);
    case YAML_SEQUENCE_START_EVENT:
        return open_members(parser, PR_VALUE_LIST, event->data.sequence_start.anchor, line);
    case YAML_MAPPING_START_EVENT:
        return open_members(parser, PR_VALUE_MAP, event->data.mapping_start.anchor, line);
    case YAML_SEQUENCE_END_EVENT:
    case YAML_MAPPING_END_EVENT:
        return pr_builder_close(parser->builder);
    default:
        return 0;
    }
}

int pr_parse_yaml(struct pr_parser *parser)
{
    struct yaml_input input = { .parser = parser, .line = parser->line };
    yaml_parser_t yaml;
    yaml_event_t event;
    int rc = 0;

    if (!yaml_parser_initialize(&yaml))
        pr_out_of_memory();
    yaml_parser_set_encoding(&yaml, YAML_UTF8_ENCODING);
    yaml_parser_set_input(&yaml, read_text, &input);
    for (bool ended = false; rc == 0 && !ended;) {
        if (!yaml_parser_parse(&yaml, &event)) {
            rc = input.failed ? -1 : fail_syntax(parser, &yaml);
            break;
        }
        input.since_event = 0;
        input.line = line_of(parser, event.start_mark.line);
        ended = event.type == YAML_STREAM_END_EVENT;
        rc = take_event(parser, &event, input.line);
        yaml_event_delete(&event);
    }
    yaml_parser_delete(&yaml);
    return rc;
}
