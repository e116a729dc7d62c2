#include "cel/value.h"

#include <math.h>
#include <stdlib.h>

enum {
    BYTES_PER_COST = 10, /* as in Kubernetes' own estimate */
    MAX_MESSAGE_BYTES = 200,
};

struct pr_cel_value pr_cel_error(struct pr_cel_run *run, const char *format, ...)
{
    va_list args;

    va_start(args, format);
    char *text = pr_vformat(format, args);
    va_end(args);
    struct pr_cel_value error =
        pr_cel_text(run, PR_CEL_ERROR, text, pr_utf8_prefix(text, MAX_MESSAGE_BYTES));

    free(text);
    return error;
}

struct pr_cel_value pr_cel_checked(struct pr_cel_run *run, enum pr_cel_type type,
                                   pr_quantity integer)
{
    bool fits = type == PR_CEL_UINT ? integer >= 0 && integer <= UINT64_MAX
                                    : integer >= INT64_MIN && integer <= INT64_MAX;

    return fits ? pr_cel_whole(type, integer)
                : pr_cel_error(run, "%s overflow", pr_cel_type_name(type));
}

struct pr_cel_value pr_cel_text(struct pr_cel_run *run, enum pr_cel_type type, const char *text,
                                size_t length)
{
    char *copy = pr_arena_take(&run->arena, length + 1);

    (void)pr_cel_charge(run, length / BYTES_PER_COST);
    memcpy(copy, text, length);
    copy[length] = '\0';
    return (struct pr_cel_value){ .type = type, .text = copy, .length = length };
}

struct pr_cel_value pr_cel_take_text(struct pr_cel_run *run, enum pr_cel_type type,
                                     struct pr_buffer *buffer)
{
    struct pr_cel_value value = pr_cel_text(run, type, pr_buffer_text(buffer), buffer->length);

    pr_buffer_free(buffer);
    return value;
}

struct pr_cel_value pr_cel_collection(struct pr_cel_run *run, enum pr_cel_type type, size_t room)
{
    struct pr_cel_value collection = { .type = type };

    room *= type == PR_CEL_MAP ? 2 : 1;
    (void)pr_cel_charge(run, room);
    collection.items = pr_arena_take(&run->arena, room * sizeof *collection.items);
    collection.count = 0;
    return collection;
}

void pr_cel_append(struct pr_cel_value *list, struct pr_cel_value item)
{
    list->items[list->count++] = item;
}

struct pr_cel_value pr_cel_insert(struct pr_cel_run *run, struct pr_cel_value map,
                                  struct pr_cel_value key, struct pr_cel_value value)
{
    if (pr_cel_find(run, map, key))
        return pr_cel_error(run, "a map has a key twice");
    map.items[2 * map.count] = key;
    map.items[2 * map.count++ + 1] = value;
    return map;
}

struct pr_cel_value pr_cel_optional(struct pr_cel_run *run, const struct pr_cel_value *item)
{
    struct pr_cel_value optional = pr_cel_collection(run, PR_CEL_OPTIONAL, 1);

    if (item)
        pr_cel_append(&optional, *item);
    return optional;
}

struct pr_cel_value *pr_cel_find(struct pr_cel_run *run, struct pr_cel_value map,
                                 struct pr_cel_value key)
{
    for (size_t i = 0; i < map.count && run->budget >= 0; i++)
        if (pr_cel_equal(run, map.items[2 * i], key))
            return &map.items[2 * i + 1];
    return NULL;
}

static bool is_number(struct pr_cel_value value)
{
    return value.type == PR_CEL_INT || value.type == PR_CEL_UINT || value.type == PR_CEL_DOUBLE;
}

static double real_of(struct pr_cel_value number)
{
    return number.type == PR_CEL_DOUBLE ? number.real : (double)number.integer;
}

static int compare_text(struct pr_cel_run *run, struct pr_cel_value a, struct pr_cel_value b)
{
    size_t shorter = PR_MIN(a.length, b.length);
    int order = memcmp(a.text, b.text, shorter);

    (void)pr_cel_charge(run, shorter / BYTES_PER_COST);
    return order ? order : (a.length > b.length) - (a.length < b.length);
}

static bool equal_items(struct pr_cel_run *run, struct pr_cel_value a, struct pr_cel_value b)
{
    bool is_map = a.type == PR_CEL_MAP;

    for (size_t i = 0; i < a.count && a.count == b.count; i++) {
        const struct pr_cel_value *other =
            is_map ? pr_cel_find(run, b, a.items[2 * i]) : &b.items[i];

        if (!other || !pr_cel_equal(run, a.items[is_map ? 2 * i + 1 : i], *other))
            return false;
    }
    return a.count == b.count;
}

bool pr_cel_equal(struct pr_cel_run *run, struct pr_cel_value a, struct pr_cel_value b)
{
    if (!pr_cel_charge(run, 1) || (a.type != b.type && !(is_number(a) && is_number(b))))
        return false;
    if (a.type == PR_CEL_DOUBLE || b.type == PR_CEL_DOUBLE)
        return real_of(a) == real_of(b);
    if (strchr("lmo", a.type))
        return equal_items(run, a, b);
    return strchr("nbiutrq", a.type) ? a.integer == b.integer : compare_text(run, a, b) == 0;
}

struct pr_cel_value pr_cel_compare(struct pr_cel_run *run, struct pr_cel_value a,
                                   struct pr_cel_value b)
{
    bool numbers = is_number(a) && is_number(b);

    if (numbers && (isnan(real_of(a)) || isnan(real_of(b))))
        return pr_cel_error(run, "NaN has no order");
    if (numbers && (a.type == PR_CEL_DOUBLE || b.type == PR_CEL_DOUBLE))
        return pr_cel_whole(PR_CEL_INT, (real_of(a) > real_of(b)) - (real_of(a) < real_of(b)));
    if (numbers || (a.type == b.type && strchr("btr", a.type)))
        return pr_cel_whole(PR_CEL_INT, (a.integer > b.integer) - (a.integer < b.integer));
    if (a.type == b.type && strchr("sy", a.type))
        return pr_cel_whole(PR_CEL_INT, compare_text(run, a, b));
    return pr_cel_error(run, "%s and %s have no order", pr_cel_type_name(a.type),
                        pr_cel_type_name(b.type));
}

const char *pr_cel_type_name(enum pr_cel_type type)
{
    static const char *const names[] = {
        [PR_CEL_ERROR] = "error",       [PR_CEL_NULL] = "null",
        [PR_CEL_BOOL] = "bool",         [PR_CEL_INT] = "int",
        [PR_CEL_UINT] = "uint",         [PR_CEL_DOUBLE] = "double",
        [PR_CEL_STRING] = "string",     [PR_CEL_BYTES] = "bytes",
        [PR_CEL_LIST] = "list",         [PR_CEL_MAP] = "map",
        [PR_CEL_OPTIONAL] = "optional", [PR_CEL_TIMESTAMP] = "timestamp",
        [PR_CEL_DURATION] = "duration", [PR_CEL_QUANTITY] = "Quantity",
        [PR_CEL_SEMVER] = "Semver",     [PR_CEL_IP] = "IP",
        [PR_CEL_CIDR] = "CIDR",         [PR_CEL_URL] = "URL",
        [PR_CEL_FORMAT] = "Format",
    };

    return names[type];
}
