/* Functions on lists, on lists as sets, and on optionals. */
#include "cel/functions.h"

enum set_test {
    CONTAINS,
    INTERSECTS,
    EQUIVALENT
};

static struct pr_cel_value is_sorted(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];

    for (size_t i = 1; i < list.count && pr_cel_charge(call->run, 1); i++) {
        struct pr_cel_value order = pr_cel_compare(call->run, list.items[i - 1], list.items[i]);

        if (order.type == PR_CEL_ERROR || order.integer > 0)
            return order.type == PR_CEL_ERROR ? order : pr_cel_bool(false);
    }
    return pr_cel_bool(true);
}

static struct pr_cel_value sum(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];
    struct pr_cel_value total = list.count ? list.items[0] : pr_cel_whole(PR_CEL_INT, 0);

    for (size_t i = 1; i < list.count && total.type != PR_CEL_ERROR && pr_cel_charge(call->run, 1);
         i++)
        total = pr_cel_add(call->run, total, list.items[i]);
    return total;
}

/* The variant is -1 for the least, and 1 for the greatest. */
static struct pr_cel_value extreme(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];
    size_t best = 0;

    for (size_t i = 1; i < list.count && pr_cel_charge(call->run, 1); i++) {
        struct pr_cel_value order = pr_cel_compare(call->run, list.items[i], list.items[best]);

        if (order.type == PR_CEL_ERROR)
            return order;
        best = order.integer * call->variant > 0 ? i : best;
    }
    return list.count ? list.items[best] : pr_cel_error(call->run, "the list is empty");
}

/* How many of the items are in the set. */
static size_t count_in(struct pr_cel_run *run, struct pr_cel_value set, struct pr_cel_value items)
{
    size_t count = 0;

    for (size_t i = 0; i < items.count && pr_cel_charge(run, 1); i++) {
        size_t at = 0;

        while (at < set.count && !pr_cel_equal(run, set.items[at], items.items[i]))
            at++;
        count += at < set.count;
    }
    return count;
}

static struct pr_cel_value test_sets(const struct pr_cel_call *call)
{
    struct pr_cel_value a = call->args[0], b = call->args[1];
    size_t shared = count_in(call->run, a, b);

    if (call->variant == INTERSECTS)
        return pr_cel_bool(shared);
    return pr_cel_bool(shared == b.count &&
                       (call->variant == CONTAINS || count_in(call->run, b, a) == a.count));
}

static struct pr_cel_value distinct(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0], one = list;
    struct pr_cel_value made = pr_cel_collection(call->run, PR_CEL_LIST, list.count);

    for (one.count = 1; one.items < list.items + list.count; one.items++)
        if (!count_in(call->run, made, one))
            pr_cel_append(&made, *one.items);
    return made;
}

static struct pr_cel_value slice(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];
    pr_quantity from = call->args[1].integer, to = call->args[2].integer;

    if (from < 0 || from > to || to > list.count)
        return pr_cel_error(call->run, "index out of range");
    list.items += from;
    list.count = (size_t)(to - from);
    return list;
}

static struct pr_cel_value range(const struct pr_cel_call *call)
{
    size_t count = (size_t)PR_MAX(call->args[0].integer, 0);
    struct pr_cel_value list = pr_cel_collection(
        call->run, PR_CEL_LIST, PR_MIN(count, (size_t)PR_MAX(call->run->budget + 1, 0)));

    while (list.count < count && call->run->budget >= 0)
        pr_cel_append(&list, pr_cel_whole(PR_CEL_INT, list.count));
    return list;
}

/* With a variant, the last. */
static struct pr_cel_value first(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];

    return pr_cel_optional(call->run,
                           list.count ? &list.items[call->variant ? list.count - 1 : 0] : NULL);
}

static bool is_zero(struct pr_cel_value value)
{
    if (strchr("lm", value.type))
        return !value.count;
    if (strchr("sy", value.type))
        return !value.length;
    return value.type == PR_CEL_DOUBLE ? value.real == 0
                                       : strchr("nbiur", value.type) && !value.integer;
}

/* With a variant, a zero value gives none. */
static struct pr_cel_value optional_of(const struct pr_cel_call *call)
{
    bool none = !call->count || (call->variant && is_zero(call->args[0]));

    return pr_cel_optional(call->run, none ? NULL : &call->args[0]);
}

static struct pr_cel_value has_value(const struct pr_cel_call *call)
{
    return pr_cel_bool(call->args[0].count);
}

static struct pr_cel_value value(const struct pr_cel_call *call)
{
    return call->args[0].count ? call->args[0].items[0]
                               : pr_cel_error(call->run, "the optional has no value");
}

const struct pr_cel_function pr_cel_collection_functions[] = {
    { ".isSorted", "l", is_sorted, 0 },
    { ".sum", "l", sum, 0 },
    { ".min", "l", extreme, -1 },
    { ".max", "l", extreme, 1 },
    { ".distinct", "l", distinct, 0 },
    { ".slice", "lii", slice, 0 },
    { ".first", "l", first, false },
    { ".last", "l", first, true },
    { "lists.range", "i", range, 0 },
    { "sets.contains", "ll", test_sets, CONTAINS },
    { "sets.intersects", "ll", test_sets, INTERSECTS },
    { "sets.equivalent", "ll", test_sets, EQUIVALENT },
    { "optional.of", "*", optional_of, false },
    { "optional.ofNonZeroValue", "*", optional_of, true },
    { "optional.none", "", optional_of, false },
    { ".hasValue", "o", has_value, 0 },
    { ".value", "o", value, 0 },
    { 0 },
};
