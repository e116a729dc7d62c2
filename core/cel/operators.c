/* Arithmetic, comparison, and selecting from lists and maps. */
#include "cel/functions.h"

enum {
    LESS = 1,
    SAME = 2,
    GREATER = 4
};

enum selection {
    REQUIRED,
    OPTIONAL,
    PRESENCE
};

static struct pr_cel_value no_overload(const struct pr_cel_call *call, const char *symbol)
{
    return pr_cel_error(call->run, "no overload of %s takes (%s, %s)", symbol,
                        pr_cel_type_name(call->args[0].type), pr_cel_type_name(call->args[1].type));
}

static struct pr_cel_value join(const struct pr_cel_call *call)
{
    struct pr_cel_value a = call->args[0], b = call->args[1];
    struct pr_buffer text = { 0 };

    if (a.type == PR_CEL_LIST) {
        struct pr_cel_value list = pr_cel_collection(call->run, PR_CEL_LIST, a.count + b.count);

        for (size_t i = 0; i < a.count + b.count; i++)
            pr_cel_append(&list, i < a.count ? a.items[i] : b.items[i - a.count]);
        return list;
    }
    pr_buffer_add(&text, a.text, a.length);
    pr_buffer_add(&text, b.text, b.length);
    return pr_cel_take_text(call->run, a.type, &text);
}

/* The variant is the operator. */
static struct pr_cel_value calculate(const struct pr_cel_call *call)
{
    struct pr_cel_value a = call->args[0], b = call->args[1];
    int symbol = call->variant;
    enum pr_cel_type type = a.type;
    pr_quantity result = 0;

    if (type == PR_CEL_DOUBLE)
        return pr_cel_double(symbol == '+'   ? a.real + b.real
                             : symbol == '-' ? a.real - b.real
                             : symbol == '*' ? a.real * b.real
                                             : a.real / b.real);
    if (b.type == PR_CEL_TIMESTAMP)
        type = type == PR_CEL_TIMESTAMP ? PR_CEL_DURATION : PR_CEL_TIMESTAMP;
    if (symbol == '+' || symbol == '-')
        result = symbol == '+' ? a.integer + b.integer : a.integer - b.integer;
    else if (symbol == '*')
        result = __builtin_mul_overflow(a.integer, b.integer, &result) ? -(pr_quantity)UINT64_MAX
                                                                       : result;
    else if (b.integer)
        result = symbol == '/' ? a.integer / b.integer : a.integer % b.integer;
    else
        return pr_cel_error(call->run, "division by zero");
    return pr_cel_checked(call->run, type, result);
}

struct pr_cel_value pr_cel_add(struct pr_cel_run *run, struct pr_cel_value a, struct pr_cel_value b)
{
    const struct pr_cel_call call = { run, { a, b }, 2, '+' };

    return a.type == b.type && strchr("iudr", a.type) ? calculate(&call) : no_overload(&call, "+");
}

static struct pr_cel_value negate(const struct pr_cel_call *call)
{
    struct pr_cel_value a = call->args[0];

    if (a.type == PR_CEL_BOOL)
        return pr_cel_bool(!a.integer);
    return a.type == PR_CEL_DOUBLE ? pr_cel_double(-a.real)
                                   : pr_cel_checked(call->run, a.type, -a.integer);
}

/* Kubernetes' own types refuse to be compared with others, but only on the left of ==. */
static struct pr_cel_value equal(const struct pr_cel_call *call)
{
    struct pr_cel_value a = call->args[0], b = call->args[1];

    if (call->variant && a.type != b.type && b.type != PR_CEL_NULL && strchr("qvpcwf", a.type))
        return no_overload(call, "==");
    return pr_cel_bool(pr_cel_equal(call->run, a, b) == call->variant);
}

static struct pr_cel_value order(const struct pr_cel_call *call)
{
    struct pr_cel_value sign = pr_cel_compare(call->run, call->args[0], call->args[1]);

    if (sign.type == PR_CEL_ERROR)
        return sign;
    return pr_cel_bool(call->variant & (sign.integer < 0 ? LESS : sign.integer ? GREATER : SAME));
}

static struct pr_cel_value select_from(const struct pr_cel_call *call)
{
    static const struct pr_cel_value none[1], empty = { .type = PR_CEL_MAP, .items = (void *)none };
    struct pr_cel_value from = call->args[0], key = call->args[1];
    enum selection selection = call->variant;
    const struct pr_cel_value *found = NULL;

    /* Once a selection is optional, so are those that follow it. */
    if (from.type == PR_CEL_OPTIONAL) {
        if (!from.count)
            return selection == PRESENCE ? pr_cel_bool(false) : from;
        selection = selection == PRESENCE ? PRESENCE : OPTIONAL;
        from = from.items[0];
    }
    if (from.type == PR_CEL_MAP) {
        found = pr_cel_find(call->run, from, key);
        found = !found && from.by_domain && key.type == PR_CEL_STRING ? &empty : found;
    } else if (from.type == PR_CEL_LIST && strchr("iu", key.type)) {
        found = key.integer >= 0 && key.integer < from.count ? &from.items[key.integer] : NULL;
    } else {
        return no_overload(call, "[]");
    }
    if (selection == PRESENCE)
        return pr_cel_bool(found);
    if (selection == OPTIONAL && !(found && found->type == PR_CEL_ERROR))
        return pr_cel_optional(call->run, found);
    if (found)
        return *found;
    return key.type == PR_CEL_STRING ? pr_cel_error(call->run, "no such key: %s", key.text)
                                     : pr_cel_error(call->run, "no such key or index");
}

static struct pr_cel_value is_in(const struct pr_cel_call *call)
{
    struct pr_cel_value item = call->args[0], among = call->args[1];

    if (among.type == PR_CEL_MAP)
        return pr_cel_bool(pr_cel_find(call->run, among, item) ||
                           (among.by_domain && item.type == PR_CEL_STRING));
    for (size_t i = 0; i < among.count; i++)
        if (pr_cel_equal(call->run, item, among.items[i]))
            return pr_cel_bool(true);
    return pr_cel_bool(false);
}

const struct pr_cel_function pr_cel_operators[] = {
    { "_._", "*s", select_from, REQUIRED },
    { "_[_]", "**", select_from, REQUIRED },
    { "_.?_", "*s", select_from, OPTIONAL },
    { "_[?_]", "**", select_from, OPTIONAL },
    { "has(_._)", "*s", select_from, PRESENCE },
    { "==", "**", equal, true },
    { "!=", "**", equal, false },
    { "<", "**", order, LESS },
    { "<=", "**", order, LESS | SAME },
    { ">", "**", order, GREATER },
    { ">=", "**", order, GREATER | SAME },
    { "in", "*l", is_in, 0 },
    { "in", "*m", is_in, 0 },
    { "!_", "b", negate, 0 },
    { "-_", "i", negate, 0 },
    { "-_", "d", negate, 0 },
    { "+", "ii", calculate, '+' },
    { "+", "uu", calculate, '+' },
    { "+", "dd", calculate, '+' },
    { "+", "rr", calculate, '+' },
    { "+", "tr", calculate, '+' },
    { "+", "rt", calculate, '+' },
    { "+", "ss", join, 0 },
    { "+", "yy", join, 0 },
    { "+", "ll", join, 0 },
    { "-", "ii", calculate, '-' },
    { "-", "uu", calculate, '-' },
    { "-", "dd", calculate, '-' },
    { "-", "rr", calculate, '-' },
    { "-", "tr", calculate, '-' },
    { "-", "tt", calculate, '-' },
    { "*", "ii", calculate, '*' },
    { "*", "uu", calculate, '*' },
    { "*", "dd", calculate, '*' },
    { "/", "ii", calculate, '/' },
    { "/", "uu", calculate, '/' },
    { "/", "dd", calculate, '/' },
    { "%", "ii", calculate, '%' },
    { "%", "uu", calculate, '%' },
    { 0 },
};
