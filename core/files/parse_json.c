#include <ctype.h>
#include <stdlib.h>

#include "files/parser.h"

enum {
    /* A document's text is kept up to this size, in case it turns out to be YAML in braces. */
    MAX_KEPT = 4 << 20,
};

struct scanner {
    struct pr_parser *parser;
    size_t at;
    size_t token; /* where the current token began */
    uint32_t line;
    size_t dropped;    /* bytes that have left the window */
    size_t line_start; /* counted with those */
    bool can_go_back;  /* to parser->at */
    bool failed;       /* to read, so err is set */
    bool after_document;
};

static bool refill(struct scanner *scanner)
{
    struct pr_parser *parser = scanner->parser;

    if (scanner->failed ||
        pr_builder_check_size(parser->builder, scanner->at - scanner->token, scanner->line) != 0) {
        scanner->failed = true;
        return false;
    }
    if (scanner->can_go_back && scanner->at - parser->at > MAX_KEPT)
        scanner->can_go_back = false;
    size_t unused = scanner->can_go_back ? parser->at : scanner->token;
    pr_buffer_consume(&parser->window, unused);
    parser->at = 0;
    scanner->at -= unused;
    scanner->token -= unused;
    scanner->dropped += unused;
    ssize_t got = pr_text_read(parser->text, &parser->window, parser->err);
    scanner->failed = got < 0;
    return got > 0;
}

/* NUL at the end of the text, or if it cannot be read. */
static char peek(struct scanner *scanner)
{
    if (scanner->at == scanner->parser->window.length && !refill(scanner))
        return '\0';
    return scanner->parser->window.data[scanner->at];
}

static char next_token(struct scanner *scanner)
{
    for (;; scanner->at++) {
        scanner->token = scanner->at;
        char c = peek(scanner);

        if (c == '\n') {
            scanner->line++;
            scanner->line_start = scanner->dropped + scanner->at + 1;
        } else if (c != ' ' && c != '\t') {
            return c;
        }
    }
}

static int expected(struct scanner *scanner, const char *what)
{
    struct pr_parser *parser = scanner->parser;
    bool ended = !peek(scanner);

    if (scanner->failed)
        return -1;
    parser->fault_line = scanner->line;
    return pr_text_fail(parser->text, scanner->line, parser->err,
                        "bad JSON at column %zu: expected %s%s",
                        scanner->dropped + scanner->at - scanner->line_start + 1, what,
                        ended ? ", but the input ends; was it cut short?" : "");
}

static int add(struct scanner *scanner, enum pr_value_type type, const char *text, size_t length)
{
    struct pr_token token = { .type = type, .line = scanner->line, .text = text, .length = length };

    return pr_builder_add(scanner->parser->builder, &token);
}

static int add_escaped(struct scanner *scanner, const char *quoted, size_t length)
{
    json_t *string = json_loadb(quoted, length, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    if (!string)
        return expected(scanner, "valid escapes in the string that ends here");
    int rc = add(scanner, PR_VALUE_STRING, json_string_value(string), json_string_length(string));
    json_decref(string);
    return rc;
}

static int parse_string(struct scanner *scanner)
{
    const struct pr_buffer *window = &scanner->parser->window;
    bool escaped = false;

    for (scanner->at++;;) {
        const unsigned char *start = (const unsigned char *)window->data + scanner->at, *at = start;

        while (*at >= ' ' && *at != '"' && *at != '\\')
            at++;
        scanner->at += (size_t)(at - start);
        unsigned char c = (unsigned char)peek(scanner);
        if (c < ' ')
            return expected(scanner, "a closing quote");
        scanner->at++;
        if (c == '"')
            break;
        escaped |= c == '\\';
        if (c == '\\' && (unsigned char)peek(scanner) >= ' ')
            scanner->at++;
    }
    const char *quoted = window->data + scanner->token;
    size_t length = scanner->at - scanner->token;
    return escaped ? add_escaped(scanner, quoted, length)
                   : add(scanner, PR_VALUE_STRING, quoted + 1, length - 2);
}

/* A number, true, false or null. Other spellings of those mean here what they would in YAML. */
static int parse_word(struct scanner *scanner)
{
    for (char c = peek(scanner); isalnum((unsigned char)c) || c == '-' || c == '+' || c == '.';
         c = peek(scanner))
        scanner->at++;
    size_t length = scanner->at - scanner->token;
    char *word = pr_strndup(pr_buffer_text(&scanner->parser->window) + scanner->token, length);
    enum pr_value_type type = pr_plain_type(word);
    int rc;

    if (length && type != PR_VALUE_STRING) {
        rc = add(scanner, type, word, length);
    } else {
        scanner->at = scanner->token;
        rc = expected(scanner, "a value");
    }
    free(word);
    return rc;
}

static int parse_key(struct scanner *scanner)
{
    if (next_token(scanner) != '"')
        return expected(scanner, "a key in double quotes");
    if (parse_string(scanner) != 0)
        return -1;
    if (next_token(scanner) != ':')
        return expected(scanner, "':'");
    scanner->at++;
    return 0;
}

static int parse_value(struct scanner *scanner);

/* The builder limits the depth of this recursion. */
static int parse_members(struct scanner *scanner, bool is_map)
{
    char closer = is_map ? '}' : ']';

    if (add(scanner, is_map ? PR_VALUE_MAP : PR_VALUE_LIST, NULL, 0) != 0)
        return -1;
    scanner->at++;
    while (next_token(scanner) != closer) {
        if ((is_map && parse_key(scanner) != 0) || parse_value(scanner) != 0)
            return -1;
        char c = next_token(scanner);
        if (c == ',')
            scanner->at++;
        else if (c != closer)
            return expected(scanner, is_map ? "',' or '}'" : "',' or ']'");
    }
    scanner->at++;
    return pr_builder_close(scanner->parser->builder);
}

static int parse_value(struct scanner *scanner)
{
    char c = next_token(scanner);

    if (c == '{' || c == '[')
        return parse_members(scanner, c == '{');
    return c == '"' ? parse_string(scanner) : parse_word(scanner);
}

static enum pr_json_result give_up(struct scanner *scanner)
{
    if (!scanner->parser->fault_line || !peek(scanner) || !scanner->can_go_back)
        return PR_JSON_FAILED;
    pr_builder_restart(scanner->parser->builder);
    return PR_JSON_NOT_JSON;
}

enum pr_json_result pr_parse_json(struct pr_parser *parser)
{
    struct scanner scanner = { .parser = parser, .line = parser->line };

    for (;;) {
        parser->at = scanner.at;
        parser->line = scanner.line;
        scanner.can_go_back = true;
        char c = next_token(&scanner);

        if (!c)
            return scanner.failed ? PR_JSON_FAILED : PR_JSON_DONE;
        if (c != '{' && c != '[') {
            if (scanner.can_go_back && !scanner.after_document)
                return PR_JSON_NOT_JSON;
            expected(&scanner, "another object, or the end");
            return give_up(&scanner);
        }
        if (parse_value(&scanner) != 0)
            return give_up(&scanner);
        scanner.after_document = true;
    }
}
