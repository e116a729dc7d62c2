/* Recursive descent from tokens to a tree. After a fault the input reads as ended, so that every
 * rule returns at once. */
#include <stdlib.h>

#include "cel/syntax.h"

static const struct macro {
    const char *name;
    enum pr_cel_node_kind kind;
    unsigned min_variables, max_variables;
    size_t max_bodies;
} MACROS[] = {
    { "all", PR_CEL_NODE_ALL, 1, 2, 1 },
    { "exists", PR_CEL_NODE_EXISTS, 1, 2, 1 },
    { "exists_one", PR_CEL_NODE_EXISTS_ONE, 1, 2, 1 },
    { "existsOne", PR_CEL_NODE_EXISTS_ONE, 1, 2, 1 },
    { "filter", PR_CEL_NODE_FILTER, 1, 1, 1 },
    { "map", PR_CEL_NODE_TO_LIST, 1, 1, 2 },
    { "transformList", PR_CEL_NODE_TO_LIST, 2, 2, 2 },
    { "transformMap", PR_CEL_NODE_TO_MAP, 2, 2, 2 },
    { "transformMapEntry", PR_CEL_NODE_TO_ENTRIES, 2, 2, 2 },
    { "optMap", PR_CEL_NODE_OPT_MAP, 1, 1, 1 },
    { "optFlatMap", PR_CEL_NODE_OPT_FLAT_MAP, 1, 1, 1 },
    { "or", PR_CEL_NODE_OR_OPTIONAL, 0, 0, 1 },
    { "orValue", PR_CEL_NODE_OR_VALUE, 0, 0, 1 },
};

/* From the weakest binding to the strongest. */
static const char *const BINARY[][8] = {
    { "||" }, { "&&" }, { "==", "!=", "<", "<=", ">", ">=", "in" }, { "+", "-" }, { "*", "/", "%" },
};

struct declaration {
    const char *name;
    const struct declaration *outer;
};

struct parser {
    struct pr_cel_run *run;
    const char *text;
    struct pr_cel_token token;
    const struct declaration *scope;
    unsigned depth;
    enum pr_cel_compilation result;
    struct pr_error *err;
};

static struct pr_cel_node *parse_expression(struct parser *parser);

static void fail(struct parser *parser, const char *what)
{
    if (parser->result == PR_CEL_COMPILED) {
        parser->result = PR_CEL_INVALID;
        pr_fail(parser->err, "at byte %td: %s", parser->token.start - parser->text + 1, what);
    }
    parser->token.kind = PR_CEL_TOKEN_END;
}

static void advance(struct parser *parser)
{
    if (parser->token.kind == PR_CEL_TOKEN_END)
        return;
    parser->token = pr_cel_next_token(parser->run, parser->token.end);
    if (parser->token.value.type == PR_CEL_ERROR)
        fail(parser, parser->token.value.text);
}

static bool is(struct pr_cel_token token, const char *text)
{
    return token.kind != PR_CEL_TOKEN_END && (size_t)(token.end - token.start) == strlen(text) &&
           pr_starts_with(token.start, text);
}

static bool accept(struct parser *parser, const char *text)
{
    bool found = is(parser->token, text);

    if (found)
        advance(parser);
    return found;
}

static void expect(struct parser *parser, const char *text)
{
    if (!accept(parser, text))
        fail(parser, pr_cel_printf(parser->run, "expected %s", text));
}

static struct pr_cel_value expect_name(struct parser *parser)
{
    struct pr_cel_value name = parser->token.value;

    if (parser->token.kind != PR_CEL_TOKEN_NAME) {
        fail(parser, "expected a name");
        name = pr_cel_text(parser->run, PR_CEL_STRING, "", 0);
    }
    advance(parser);
    return name;
}

static void add_operand(struct parser *parser, struct pr_cel_node *node,
                        struct pr_cel_node *operand)
{
    *(node->last ? &node->last->next : &node->first) = operand;
    node->last = operand;
    node->count++;
    node->height = PR_MAX(node->height, operand->height + 1);
    if (node->height > PR_CEL_MAX_DEPTH)
        fail(parser, "it is nested too deeply");
}

/* `operand` may be NULL. */
static struct pr_cel_node *make(struct parser *parser, enum pr_cel_node_kind kind,
                                struct pr_cel_node *operand)
{
    struct pr_cel_node *node = pr_arena_take(&parser->run->arena, sizeof *node);

    *node = (struct pr_cel_node){ .kind = kind };
    if (operand)
        add_operand(parser, node, operand);
    return node;
}

static struct pr_cel_node *literal(struct parser *parser, struct pr_cel_value value)
{
    struct pr_cel_node *node = make(parser, PR_CEL_NODE_LITERAL, NULL);

    node->literal = value;
    return node;
}

static const struct pr_cel_function *find_function(struct parser *parser, const char *name)
{
    static const struct pr_cel_function *const tables[] = {
        pr_cel_operators,         pr_cel_conversions,          pr_cel_string_functions,
        pr_cel_pattern_functions, pr_cel_collection_functions, pr_cel_quantity_functions,
        pr_cel_semver_functions,  pr_cel_address_functions,
    };

    for (size_t i = 0; i < PR_COUNT(tables); i++)
        for (const struct pr_cel_function *row = tables[i]; row->name; row++)
            if (strcmp(row->name, name) == 0)
                return row;
    if (parser->result == PR_CEL_COMPILED) {
        parser->result = PR_CEL_UNSUPPORTED;
        pr_fail(parser->err, "the function %.64s() is not supported", name + (*name == '.'));
    }
    parser->token.kind = PR_CEL_TOKEN_END;
    return NULL;
}

/* Either operand may be NULL. */
static struct pr_cel_node *call(struct parser *parser, const char *name, struct pr_cel_node *a,
                                struct pr_cel_node *b)
{
    struct pr_cel_node *node = make(parser, PR_CEL_NODE_CALL, a);

    node->function = find_function(parser, name);
    if (b)
        add_operand(parser, node, b);
    return node;
}

/* Up to and including the closing parenthesis. */
static void parse_arguments(struct parser *parser, struct pr_cel_node *node, size_t max_count)
{
    for (bool more = !is(parser->token, ")"); more; more = accept(parser, ","))
        add_operand(parser, node, parse_expression(parser));
    if (node->count > max_count)
        fail(parser, "too many arguments");
    expect(parser, ")");
}

/* `range` is NULL for cel.bind(), whose value follows its variable. */
static struct pr_cel_node *parse_macro(struct parser *parser, const struct macro *macro,
                                       struct pr_cel_node *range)
{
    struct pr_cel_node *node = make(parser, macro->kind, range);
    const struct declaration *outer = parser->scope, *scope = outer;
    struct declaration declared[2];

    while (node->variables < macro->min_variables ||
           (node->variables < macro->max_variables && parser->token.kind == PR_CEL_TOKEN_NAME &&
            is(pr_cel_next_token(parser->run, parser->token.end), ","))) {
        declared[node->variables] = (struct declaration){ expect_name(parser).text, scope };
        scope = &declared[node->variables++];
        expect(parser, ",");
    }
    if (!range) {
        add_operand(parser, node, parse_expression(parser));
        expect(parser, ",");
    }
    if (is(parser->token, ")"))
        fail(parser, "too few arguments");
    parser->scope = scope;
    parse_arguments(parser, node, 1 + macro->max_bodies);
    parser->scope = outer;
    return node;
}

static struct pr_cel_node *parse_has(struct parser *parser)
{
    struct pr_cel_node *node = parse_expression(parser);

    if (node->function && strcmp(node->function->name, "_._") == 0)
        node->function = find_function(parser, "has(_._)");
    else
        fail(parser, "has() needs a field, as in has(a.b)");
    expect(parser, ")");
    return node;
}

/* A variable, or a function whose name may have a namespace, as in sets.contains(). */
static struct pr_cel_node *parse_name(struct parser *parser)
{
    const char *name = expect_name(parser).text;
    struct pr_cel_node *node = make(parser, PR_CEL_NODE_VARIABLE, NULL);

    for (const struct declaration *known = parser->scope; known && !is(parser->token, "(");
         known = known->outer, node->variable++)
        if (strcmp(known->name, name) == 0)
            return node;
    if (accept(parser, "."))
        name = pr_cel_printf(parser->run, "%s.%s", name, expect_name(parser).text);
    if (!accept(parser, "(")) {
        fail(parser, pr_cel_printf(parser->run, "%s is not declared", name));
        return node;
    }
    if (strcmp(name, "has") == 0)
        return parse_has(parser);
    if (strcmp(name, "cel.bind") == 0)
        return parse_macro(parser, &(struct macro){ name, PR_CEL_NODE_BIND, 1, 1, 1 }, NULL);
    node = call(parser, name, NULL, NULL);
    parse_arguments(parser, node, PR_CEL_MAX_ARGUMENTS);
    return node;
}

static struct pr_cel_node *parse_collection(struct parser *parser, enum pr_cel_node_kind kind,
                                            const char *close)
{
    struct pr_cel_node *node = make(parser, kind, NULL);

    for (bool more = true; more && !is(parser->token, close); more = accept(parser, ",")) {
        bool optional = accept(parser, "?");

        add_operand(parser, node, parse_expression(parser));
        if (kind == PR_CEL_NODE_MAP) {
            expect(parser, ":");
            add_operand(parser, node, parse_expression(parser));
        }
        node->last->optional = optional;
    }
    expect(parser, close);
    return node;
}

static struct pr_cel_node *parse_primary(struct parser *parser, bool negated)
{
    struct pr_cel_value value = parser->token.value;

    if (parser->token.kind == PR_CEL_TOKEN_LITERAL) {
        if (value.type == PR_CEL_INT && value.integer - negated > INT64_MAX)
            fail(parser, "a number is too large");
        advance(parser);
        return literal(parser, value);
    }
    if (accept(parser, "true") || accept(parser, "false"))
        return literal(parser, pr_cel_bool(*value.text == 't'));
    if (accept(parser, "null"))
        return literal(parser, pr_cel_whole(PR_CEL_NULL, 0));
    if (accept(parser, "["))
        return parse_collection(parser, PR_CEL_NODE_LIST, "]");
    if (accept(parser, "{"))
        return parse_collection(parser, PR_CEL_NODE_MAP, "}");
    if (!accept(parser, "("))
        return parse_name(parser);
    struct pr_cel_node *node = parse_expression(parser);

    expect(parser, ")");
    return node;
}

static struct pr_cel_node *parse_member(struct parser *parser, struct pr_cel_node *node)
{
    if (accept(parser, "?"))
        return call(parser, "_.?_", node, literal(parser, expect_name(parser)));
    struct pr_cel_value name = expect_name(parser);

    if (!accept(parser, "("))
        return call(parser, "_._", node, literal(parser, name));
    for (size_t i = 0; i < PR_COUNT(MACROS); i++)
        if (strcmp(MACROS[i].name, name.text) == 0)
            return parse_macro(parser, &MACROS[i], node);
    node = call(parser, pr_cel_printf(parser->run, ".%s", name.text), node, NULL);
    parse_arguments(parser, node, PR_CEL_MAX_ARGUMENTS);
    return node;
}

static struct pr_cel_node *parse_unary(struct parser *parser)
{
    const char *sign = is(parser->token, "!") ? "!" : "-";
    size_t signs = 0;

    while (accept(parser, sign))
        signs++;
    bool negated = signs % 2 && *sign == '-';
    struct pr_cel_node *node = parse_primary(parser, negated);

    for (;;) {
        if (accept(parser, ".")) {
            node = parse_member(parser, node);
        } else if (accept(parser, "[")) {
            const char *name = accept(parser, "?") ? "_[?_]" : "_[_]";

            node = call(parser, name, node, parse_expression(parser));
            expect(parser, "]");
        } else {
            return signs % 2 ? call(parser, negated ? "-_" : "!_", node, NULL) : node;
        }
    }
}

static const char *accept_operator(struct parser *parser, size_t level)
{
    const char *const *symbol = BINARY[level];

    while (*symbol && !accept(parser, *symbol))
        symbol++;
    return *symbol;
}

/* A run of && or of || is one node, so that its length does not count as nesting. */
static struct pr_cel_node *parse_binary(struct parser *parser, size_t level)
{
    if (level == PR_COUNT(BINARY))
        return parse_unary(parser);
    struct pr_cel_node *node = parse_binary(parser, level + 1), *chain = NULL;

    for (const char *symbol; (symbol = accept_operator(parser, level));) {
        if (!strchr("&|", *symbol))
            node = call(parser, symbol, node, NULL);
        else if (!chain)
            node = chain = make(parser, *symbol == '&' ? PR_CEL_NODE_AND : PR_CEL_NODE_OR, node);
        add_operand(parser, node, parse_binary(parser, level + 1));
    }
    return node;
}

static struct pr_cel_node *parse_expression(struct parser *parser)
{
    if (++parser->depth > PR_CEL_MAX_DEPTH)
        fail(parser, "it is nested too deeply");
    struct pr_cel_node *node = parse_binary(parser, 0);

    if (accept(parser, "?")) {
        node = make(parser, PR_CEL_NODE_CONDITIONAL, node);
        add_operand(parser, node, parse_binary(parser, 0));
        expect(parser, ":");
        add_operand(parser, node, parse_expression(parser));
    }
    parser->depth--;
    return node;
}

enum pr_cel_compilation pr_cel_compile(const char *expression, struct pr_cel_program **program,
                                       struct pr_error *err)
{
    if (strlen(expression) > PR_CEL_MAX_LENGTH) {
        pr_fail(err, "it is longer than %d bytes", PR_CEL_MAX_LENGTH);
        return PR_CEL_INVALID;
    }
    struct pr_cel_program *made = pr_alloc(sizeof *made);
    struct parser parser = {
        .run = &made->memory,
        .text = expression,
        .token = { .kind = PR_CEL_TOKEN_SYMBOL, .end = expression },
        .scope = &(struct declaration){ "device", NULL },
        .err = err,
    };

    made->memory.patterns = pr_cel_patterns_create();
    advance(&parser);
    made->root = parse_expression(&parser);
    if (parser.token.kind != PR_CEL_TOKEN_END)
        fail(&parser, "expected an operator or the end");
    if (parser.result == PR_CEL_COMPILED)
        *program = made;
    else
        pr_cel_destroy(made);
    return parser.result;
}

void pr_cel_destroy(struct pr_cel_program *program)
{
    if (!program)
        return;
    pr_cel_patterns_destroy(program->memory.patterns);
    pr_arena_free(&program->memory.arena);
    free(program);
}
