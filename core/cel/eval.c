/* Evaluates a tree. An error is a value, since && and || may drop it. */
#include "cel/syntax.h"

struct binding {
    struct pr_cel_value value;
    const struct binding *outer;
};

static struct pr_cel_value evaluate(struct pr_cel_run *run, const struct pr_cel_node *node,
                                    const struct binding *scope);

static struct pr_cel_value evaluate_as(struct pr_cel_run *run, const struct pr_cel_node *node,
                                       const struct binding *scope, enum pr_cel_type type)
{
    struct pr_cel_value value = evaluate(run, node, scope);

    if (value.type == type || value.type == PR_CEL_ERROR)
        return value;
    return pr_cel_error(run, "expected %s, got %s", pr_cel_type_name(type),
                        pr_cel_type_name(value.type));
}

static bool accepts(const char *signature, const struct pr_cel_call *call)
{
    bool enough = false;

    for (size_t i = 0;; i++, signature++) {
        enough |= *signature == '|';
        signature += *signature == '|';
        if (i == call->count)
            return enough || !*signature;
        if (*signature != '*' && *signature != (char)call->args[i].type)
            return false;
    }
}

static struct pr_cel_value evaluate_call(struct pr_cel_run *run, const struct pr_cel_node *node,
                                         const struct binding *scope)
{
    struct pr_cel_call call = { .run = run };
    const char *name = node->function->name, *types = "";

    for (const struct pr_cel_node *operand = node->first; operand; operand = operand->next) {
        struct pr_cel_value value = call.args[call.count++] = evaluate(run, operand, scope);

        if (value.type == PR_CEL_ERROR)
            return value;
    }
    for (const struct pr_cel_function *row = node->function; pr_same_text(row->name, name); row++) {
        call.variant = row->variant;
        if (accepts(row->signature, &call))
            return row->call(&call);
    }
    for (size_t i = 0; i < call.count; i++)
        types =
            pr_cel_printf(run, "%s%s%s", types, i ? ", " : "", pr_cel_type_name(call.args[i].type));
    return pr_cel_error(run, "no overload of %s takes (%s)", name + (*name == '.'), types);
}

/* One step of && or ||: a `decisive` operand wins, then an error. Returns whether it has won. */
static bool combine(struct pr_cel_value *result, struct pr_cel_value operand, bool decisive)
{
    bool wins = operand.type == PR_CEL_BOOL && operand.integer == decisive;

    if (wins || (operand.type == PR_CEL_ERROR && result->type != PR_CEL_ERROR))
        *result = operand;
    return wins;
}

static struct pr_cel_value evaluate_logic(struct pr_cel_run *run, const struct pr_cel_node *node,
                                          const struct binding *scope)
{
    bool decisive = node->kind == PR_CEL_NODE_OR;
    struct pr_cel_value result = pr_cel_bool(!decisive);

    for (const struct pr_cel_node *operand = node->first; operand; operand = operand->next)
        if (combine(&result, evaluate_as(run, operand, scope, PR_CEL_BOOL), decisive))
            break;
    return result;
}

static struct pr_cel_value evaluate_collection(struct pr_cel_run *run,
                                               const struct pr_cel_node *node,
                                               const struct binding *scope)
{
    bool is_map = node->kind == PR_CEL_NODE_MAP;
    struct pr_cel_value made =
        pr_cel_collection(run, is_map ? PR_CEL_MAP : PR_CEL_LIST, node->count);

    for (const struct pr_cel_node *at = node->first; at && made.type != PR_CEL_ERROR;
         at = at->next) {
        struct pr_cel_value key = is_map ? evaluate(run, at, scope) : made;

        at = is_map ? at->next : at;
        struct pr_cel_value item =
            at->optional ? evaluate_as(run, at, scope, PR_CEL_OPTIONAL) : evaluate(run, at, scope);

        if (key.type == PR_CEL_ERROR || item.type == PR_CEL_ERROR)
            return key.type == PR_CEL_ERROR ? key : item;
        if (at->optional && !item.count)
            continue;
        item = at->optional ? item.items[0] : item;
        if (is_map)
            made = pr_cel_insert(run, made, key, item);
        else
            pr_cel_append(&made, item);
    }
    return made;
}

static struct pr_cel_value evaluate_optional(struct pr_cel_run *run, const struct pr_cel_node *node,
                                             const struct binding *scope)
{
    struct pr_cel_value optional = evaluate_as(run, node->first, scope, PR_CEL_OPTIONAL);

    if (optional.type == PR_CEL_ERROR)
        return optional;
    if (node->kind == PR_CEL_NODE_OR_VALUE)
        return optional.count ? optional.items[0] : evaluate(run, node->last, scope);
    if (node->kind == PR_CEL_NODE_OR_OPTIONAL)
        return optional.count ? optional : evaluate_as(run, node->last, scope, PR_CEL_OPTIONAL);
    if (!optional.count)
        return optional;
    const struct binding inner = { optional.items[0], scope };

    if (node->kind == PR_CEL_NODE_OPT_FLAT_MAP)
        return evaluate_as(run, node->last, &inner, PR_CEL_OPTIONAL);
    struct pr_cel_value mapped = evaluate(run, node->last, &inner);
    return mapped.type == PR_CEL_ERROR ? mapped : pr_cel_optional(run, &mapped);
}

static struct pr_cel_value merge(struct pr_cel_run *run, struct pr_cel_value map,
                                 struct pr_cel_value more)
{
    struct pr_cel_value merged = pr_cel_collection(run, PR_CEL_MAP, map.count + more.count);

    memcpy(merged.items, map.items, 2 * map.count * sizeof *map.items);
    merged.count = map.count;
    for (size_t i = 0; i < more.count && merged.type != PR_CEL_ERROR; i++)
        merged = pr_cel_insert(run, merged, more.items[2 * i], more.items[2 * i + 1]);
    return merged;
}

/* Adds one element to what a macro builds, and returns that or an error. */
static struct pr_cel_value accumulate(struct pr_cel_run *run, const struct pr_cel_node *node,
                                      const struct binding *scope, struct pr_cel_value made)
{
    bool only_tests = node->kind == PR_CEL_NODE_FILTER || node->kind == PR_CEL_NODE_EXISTS_ONE;
    struct pr_cel_value item = pr_cel_bool(true);

    if (only_tests || node->count == 3)
        item = evaluate_as(run, node->first->next, scope, PR_CEL_BOOL);
    if (item.type == PR_CEL_ERROR || !item.integer)
        return item.type == PR_CEL_ERROR ? item : made;
    if (node->kind == PR_CEL_NODE_TO_ENTRIES)
        item = evaluate_as(run, node->last, scope, PR_CEL_MAP);
    else
        item = only_tests ? scope->value : evaluate(run, node->last, scope);
    if (item.type == PR_CEL_ERROR)
        return item;
    if (node->kind == PR_CEL_NODE_TO_ENTRIES)
        return merge(run, made, item);
    if (node->kind == PR_CEL_NODE_TO_MAP)
        return pr_cel_insert(run, made, scope->outer->value, item);
    pr_cel_append(&made, item);
    return made;
}

static struct pr_cel_value evaluate_loop(struct pr_cel_run *run, const struct pr_cel_node *node,
                                         const struct binding *scope)
{
    struct pr_cel_value range = evaluate(run, node->first, scope);
    bool is_map = range.type == PR_CEL_MAP, exists = node->kind == PR_CEL_NODE_EXISTS;
    bool quantifies = exists || node->kind == PR_CEL_NODE_ALL;
    bool makes_map = node->kind == PR_CEL_NODE_TO_MAP || node->kind == PR_CEL_NODE_TO_ENTRIES;

    if (range.type == PR_CEL_ERROR)
        return range;
    if (!is_map && range.type != PR_CEL_LIST)
        return pr_cel_error(run, "expected list or map, got %s", pr_cel_type_name(range.type));
    struct pr_cel_value result =
        quantifies ? pr_cel_bool(!exists)
                   : pr_cel_collection(run, makes_map ? PR_CEL_MAP : PR_CEL_LIST, range.count);

    for (size_t i = 0; i < range.count && run->budget >= 0; i++) {
        const struct binding key = { is_map ? range.items[2 * i] : pr_cel_whole(PR_CEL_INT, i),
                                     scope };
        const struct binding item = { range.items[is_map ? 2 * i + 1 : i],
                                      node->variables == 2 ? &key : scope };
        const struct binding *inner = is_map && node->variables == 1 ? &key : &item;

        if (quantifies ? combine(&result, evaluate_as(run, node->last, inner, PR_CEL_BOOL), exists)
                       : (result = accumulate(run, node, inner, result)).type == PR_CEL_ERROR)
            return result;
    }
    return node->kind == PR_CEL_NODE_EXISTS_ONE ? pr_cel_bool(result.count == 1) : result;
}

static struct pr_cel_value evaluate(struct pr_cel_run *run, const struct pr_cel_node *node,
                                    const struct binding *scope)
{
    if (!pr_cel_charge(run, 1))
        return (struct pr_cel_value){ .type = PR_CEL_ERROR, .text = "" };
    switch (node->kind) {
    case PR_CEL_NODE_LITERAL:
        return node->literal;
    case PR_CEL_NODE_VARIABLE:
        for (unsigned i = 0; i < node->variable && scope->outer; i++)
            scope = scope->outer;
        return scope->value;
    case PR_CEL_NODE_CALL:
        return evaluate_call(run, node, scope);
    case PR_CEL_NODE_AND:
    case PR_CEL_NODE_OR:
        return evaluate_logic(run, node, scope);
    case PR_CEL_NODE_CONDITIONAL: {
        struct pr_cel_value test = evaluate_as(run, node->first, scope, PR_CEL_BOOL);

        if (test.type == PR_CEL_ERROR)
            return test;
        return evaluate(run, test.integer ? node->first->next : node->last, scope);
    }
    case PR_CEL_NODE_LIST:
    case PR_CEL_NODE_MAP:
        return evaluate_collection(run, node, scope);
    case PR_CEL_NODE_BIND:
        return evaluate(run, node->last,
                        &(struct binding){ evaluate(run, node->first, scope), scope });
    case PR_CEL_NODE_OR_OPTIONAL:
    case PR_CEL_NODE_OR_VALUE:
    case PR_CEL_NODE_OPT_MAP:
    case PR_CEL_NODE_OPT_FLAT_MAP:
        return evaluate_optional(run, node, scope);
    default:
        return evaluate_loop(run, node, scope);
    }
}

enum pr_cel_match pr_cel_match(struct pr_cel_program *program, const char *driver,
                               const json_t *device, int64_t *cost, struct pr_error *err)
{
    struct pr_cel_run run = { .budget = PR_CEL_MAX_COST, .patterns = program->memory.patterns };
    const struct binding scope = { pr_cel_device(&run, driver, device), NULL };
    struct pr_cel_value result = evaluate_as(&run, program->root, &scope, PR_CEL_BOOL);
    enum pr_cel_match match = PR_CEL_FAILED;

    if (run.budget < 0)
        pr_fail(err, "it passes the cost limit of %d", PR_CEL_MAX_COST);
    else if (result.type == PR_CEL_ERROR)
        pr_fail(err, "%s", result.text);
    else
        match = result.integer ? PR_CEL_MATCH : PR_CEL_NO_MATCH;
    if (cost)
        *cost = PR_CEL_MAX_COST - PR_MAX(run.budget, 0);
    pr_arena_free(&run.arena);
    return match;
}
