/* The variable `device`, and which parts of it an expression can reach. */
#include "base/json.h"
#include "cel/syntax.h"

static struct pr_cel_value string_of(const char *text)
{
    return (struct pr_cel_value){ .type = PR_CEL_STRING, .text = text, .length = strlen(text) };
}

/* An attribute or a capacity. Files may give a quantity as a number. */
static struct pr_cel_value value_of(struct pr_cel_run *run, const char *name, const json_t *entry)
{
    const json_t *whole = pr_json_at(entry, "int"), *flag = pr_json_at(entry, "bool");
    const json_t *amount = pr_json_at(entry, "value");
    const char *text = pr_json_text(entry, "string"), *version = pr_json_text(entry, "version");

    if (json_is_integer(whole))
        return pr_cel_whole(PR_CEL_INT, json_integer_value(whole));
    if (json_is_boolean(flag))
        return pr_cel_bool(json_is_true(flag));
    if (text)
        return string_of(text);
    if (version)
        return pr_cel_semver(run, string_of(version));
    if (json_is_string(amount))
        return pr_cel_quantity(run, string_of(json_string_value(amount)));
    if (json_is_number(amount))
        return pr_cel_quantity(run,
                               string_of(pr_cel_printf(run, "%.9f", json_number_value(amount))));
    return pr_cel_error(run, "the type of %s is not supported", name);
}

static struct pr_cel_value by_domain(struct pr_cel_run *run, const char *driver, json_t *entries)
{
    size_t count = json_object_size(entries);
    struct pr_cel_value domains = pr_cel_collection(run, PR_CEL_MAP, count);
    const char *key = NULL;
    json_t *entry = NULL;

    json_object_foreach (entries, key, entry) {
        const char *slash = strchr(key, '/');
        struct pr_cel_value name = string_of(slash ? slash + 1 : key);
        struct pr_cel_value domain =
            slash ? pr_cel_text(run, PR_CEL_STRING, key, (size_t)(slash - key)) : string_of(driver);
        struct pr_cel_value *names = pr_cel_find(run, domains, domain);

        if (run->budget < 0)
            break;
        if (!names) {
            domains =
                pr_cel_insert(run, domains, domain, pr_cel_collection(run, PR_CEL_MAP, count));
            names = &domains.items[2 * domains.count - 1];
        }
        if (!pr_cel_find(run, *names, name))
            *names = pr_cel_insert(run, *names, name, value_of(run, key, entry));
    }
    domains.by_domain = true;
    return domains;
}

struct pr_cel_value pr_cel_device(struct pr_cel_run *run, const char *driver, const json_t *device)
{
    const struct pr_cel_value fields[] = {
        string_of("attributes"),
        by_domain(run, driver, pr_json_at(device, "attributes")),
        string_of("driver"),
        string_of(driver),
        string_of("capacity"),
        by_domain(run, driver, pr_json_at(device, "capacity")),
        string_of("allowMultipleAllocations"),
        pr_cel_bool(json_is_true(pr_json_at(device, "allowMultipleAllocations"))),
    };
    struct pr_cel_value map = pr_cel_collection(run, PR_CEL_MAP, PR_COUNT(fields) / 2);

    memcpy(map.items, fields, sizeof fields);
    map.count = PR_COUNT(fields) / 2;
    return map;
}

/* The constant key by which the node selects from its first operand, or NULL. */
static const char *selected_key(const struct pr_cel_node *node)
{
    static const char *const selections[] = { "_._", "_.?_", "_[_]", "_[?_]", "has(_._)" };

    for (size_t i = 0; node->function && i < PR_COUNT(selections); i++)
        if (strcmp(node->function->name, selections[i]) == 0 &&
            node->last->kind == PR_CEL_NODE_LITERAL && node->last->literal.type == PR_CEL_STRING)
            return node->last->literal.text;
    return NULL;
}

/* `keys` are the last three by which the node's value is selected from, innermost first. `depth`
 * counts the variables that hide `device`. Any use but device.FIELD[DOMAIN].NAME may read all. */
static bool may_read(const struct pr_cel_node *node, unsigned depth, const char *const keys[3],
                     const char *name)
{
    const char *key = selected_key(node);

    if (key)
        return may_read(node->first, depth, (const char *[]){ key, keys[0], keys[1] }, name);
    if (node->kind == PR_CEL_NODE_VARIABLE && node->variable == depth) {
        bool is_map = pr_same_text(keys[0], "attributes") || pr_same_text(keys[0], "capacity");

        return !keys[0] || (is_map && (!keys[2] || strcmp(keys[2], name) == 0));
    }
    for (const struct pr_cel_node *operand = node->first; operand; operand = operand->next)
        if (may_read(operand, depth + (operand == node->first ? 0 : node->variables),
                     (const char *[3]){ NULL }, name))
            return true;
    return false;
}

bool pr_cel_may_read(const struct pr_cel_program *program, const char *name)
{
    return may_read(program->root, 0, (const char *[3]){ NULL }, name);
}
