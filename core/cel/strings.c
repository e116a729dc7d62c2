/* Functions on strings, whose positions count code points, and those that lists share with them. */
#include "cel/functions.h"

enum {
    FIRST,
    LAST,
    ANYWHERE
};

static bool starts_character(char byte)
{
    return (byte & 0xc0) != 0x80;
}

static size_t characters_in(struct pr_cel_run *run, struct pr_cel_value text, size_t length)
{
    size_t count = 0;

    (void)pr_cel_charge(run, length / 10);
    for (size_t i = 0; i < length; i++)
        count += starts_character(text.text[i]);
    return count;
}

static size_t next_character(struct pr_cel_value text, size_t at)
{
    while (++at < text.length && !starts_character(text.text[at]))
        continue;
    return at;
}

/* The byte at which a position is, or SIZE_MAX if it is out of range. */
static size_t offset_of(struct pr_cel_run *run, struct pr_cel_value text, pr_quantity position)
{
    size_t at = 0;

    for (; position > 0 && at < text.length; position--)
        at = next_character(text, at);
    (void)pr_cel_charge(run, at / 10);
    return position ? SIZE_MAX : at;
}

/* The first byte from `from` on at which `part` stands, or SIZE_MAX. */
static size_t search(struct pr_cel_run *run, struct pr_cel_value text, size_t from,
                     struct pr_cel_value part)
{
    if (from > text.length || !pr_cel_charge(run, 1 + part.length / 10))
        return SIZE_MAX;
    const char *found = memmem(text.text + from, text.length - from, part.text, part.length);

    (void)pr_cel_charge(run, ((found ? (size_t)(found - text.text) : text.length) - from) / 10);
    return found ? (size_t)(found - text.text) : SIZE_MAX;
}

static struct pr_cel_value size(const struct pr_cel_call *call)
{
    struct pr_cel_value of = call->args[0];

    if (!strchr("sylm", of.type))
        return pr_cel_error(call->run, "%s has no size", pr_cel_type_name(of.type));
    return pr_cel_whole(PR_CEL_INT, of.type == PR_CEL_STRING
                                        ? characters_in(call->run, of, of.length)
                                    : of.type == PR_CEL_BYTES ? of.length
                                                              : of.count);
}

static struct pr_cel_value has_part(const struct pr_cel_call *call)
{
    struct pr_cel_value text = call->args[0], part = call->args[1];
    size_t from = call->variant == LAST ? text.length - part.length : 0;
    size_t at = part.length > text.length ? SIZE_MAX : search(call->run, text, from, part);

    return pr_cel_bool(call->variant == FIRST ? at == 0 : at != SIZE_MAX);
}

static struct pr_cel_value index_in_text(const struct pr_cel_call *call)
{
    struct pr_cel_value text = call->args[0], part = call->args[1];
    bool last = call->variant == LAST;
    size_t limit = call->count > 2 ? offset_of(call->run, text, call->args[2].integer)
                   : last          ? text.length
                                   : 0;

    if (limit == SIZE_MAX)
        return pr_cel_error(call->run, "index out of range");
    size_t found = last ? SIZE_MAX : search(call->run, text, limit, part);

    for (size_t at = 0; last && (at = search(call->run, text, at, part)) <= limit;
         at = next_character(text, at))
        found = at;
    return pr_cel_whole(
        PR_CEL_INT, found == SIZE_MAX ? -1 : (pr_quantity)characters_in(call->run, text, found));
}

static struct pr_cel_value index_in_list(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];

    for (size_t i = 0; i < list.count; i++) {
        size_t at = call->variant == LAST ? list.count - 1 - i : i;

        if (pr_cel_equal(call->run, list.items[at], call->args[1]))
            return pr_cel_whole(PR_CEL_INT, at);
    }
    return pr_cel_whole(PR_CEL_INT, -1);
}

/* With a variant, one character at most. */
static struct pr_cel_value substring(const struct pr_cel_call *call)
{
    struct pr_cel_value text = call->args[0];
    size_t from = offset_of(call->run, text, call->args[1].integer);
    size_t to = call->count > 2 ? offset_of(call->run, text, call->args[2].integer) : text.length;

    if (to == SIZE_MAX || from > to)
        return pr_cel_error(call->run, "index out of range");
    if (call->variant && from < to)
        to = next_character(text, from);
    return pr_cel_text(call->run, PR_CEL_STRING, text.text + from, to - from);
}

/* The variant is the first letter of the case to leave. */
static struct pr_cel_value change_case(const struct pr_cel_call *call)
{
    struct pr_buffer text = { 0 };

    pr_buffer_add(&text, call->args[0].text, call->args[0].length);
    for (size_t i = 0; i < text.length; i++)
        if (text.data[i] >= call->variant && text.data[i] < call->variant + 26)
            text.data[i] ^= 'a' ^ 'A';
    return pr_cel_take_text(call->run, PR_CEL_STRING, &text);
}

static struct pr_cel_value trim(const struct pr_cel_call *call)
{
    return pr_cel_capture(call->run, "(?s)^[\\s\\x85\\pZ]*+(.*[^\\s\\x85\\pZ])?", call->args[0], 1);
}

/* At most `limit` pieces, or all if that is negative. An empty separator stands between
 * characters, and with `at_ends` before the first and after the last too. */
static struct pr_cel_value cut(struct pr_cel_run *run, struct pr_cel_value text,
                               struct pr_cel_value separator, pr_quantity limit, bool at_ends)
{
    struct pr_cel_value list = pr_cel_collection(run, PR_CEL_LIST, text.length + 2);
    size_t from = 0;

    if (!limit || (!text.length && !separator.length && !at_ends))
        return list;
    while (list.count + 1 != limit && run->budget >= 0) {
        size_t at = separator.length         ? search(run, text, from, separator)
                    : at_ends && !list.count ? 0
                                             : next_character(text, from);

        if (at > text.length || (at == text.length && !separator.length && !at_ends))
            break;
        pr_cel_append(&list, pr_cel_text(run, PR_CEL_STRING, text.text + from, at - from));
        from = at + separator.length;
    }
    pr_cel_append(&list, pr_cel_text(run, PR_CEL_STRING, text.text + from, text.length - from));
    return list;
}

static struct pr_cel_value split(const struct pr_cel_call *call)
{
    return cut(call->run, call->args[0], call->args[1],
               call->count > 2 ? call->args[2].integer : -1, false);
}

static struct pr_cel_value join(const struct pr_cel_call *call)
{
    struct pr_cel_value list = call->args[0];
    struct pr_buffer text = { 0 };

    for (size_t i = 0; i < list.count; i++) {
        size_t gap = i && call->count > 1 ? call->args[1].length : 0;

        if (list.items[i].type != PR_CEL_STRING ||
            !pr_cel_charge(call->run, 1 + (gap + list.items[i].length) / 10)) {
            pr_buffer_free(&text);
            return pr_cel_error(call->run, "join() takes strings");
        }
        pr_buffer_add(&text, call->args[1].text, gap);
        pr_buffer_add(&text, list.items[i].text, list.items[i].length);
    }
    return pr_cel_take_text(call->run, PR_CEL_STRING, &text);
}

static struct pr_cel_value replace(const struct pr_cel_call *call)
{
    pr_quantity pieces =
        call->count > 3 && call->args[3].integer >= 0 ? call->args[3].integer + 1 : -1;
    struct pr_cel_value list = cut(call->run, call->args[0], call->args[1], pieces, true);

    return join(&(struct pr_cel_call){ call->run, { list, call->args[2] }, 2, 0 });
}

static struct pr_cel_value quote(const struct pr_cel_call *call)
{
    static const char escaped[] = "\a\b\f\n\r\t\v\\\"", letters[] = "abfnrtv\\\"";
    struct pr_cel_value plain = call->args[0];
    struct pr_buffer text = { 0 };

    pr_buffer_puts(&text, "\"");
    for (size_t i = 0; i < plain.length; i++) {
        const char *at = plain.text[i] ? strchr(escaped, plain.text[i]) : NULL;

        pr_buffer_puts(&text, at ? "\\" : "");
        pr_buffer_add(&text, at ? &letters[at - escaped] : &plain.text[i], 1);
    }
    pr_buffer_puts(&text, "\"");
    return pr_cel_take_text(call->run, PR_CEL_STRING, &text);
}

const struct pr_cel_function pr_cel_string_functions[] = {
    { "size", "*", size, 0 },
    { ".size", "*", size, 0 },
    { ".contains", "ss", has_part, ANYWHERE },
    { ".startsWith", "ss", has_part, FIRST },
    { ".endsWith", "ss", has_part, LAST },
    { ".indexOf", "ss|i", index_in_text, FIRST },
    { ".indexOf", "l*", index_in_list, FIRST },
    { ".lastIndexOf", "ss|i", index_in_text, LAST },
    { ".lastIndexOf", "l*", index_in_list, LAST },
    { ".charAt", "si", substring, true },
    { ".substring", "si|i", substring, false },
    { ".lowerAscii", "s", change_case, 'A' },
    { ".upperAscii", "s", change_case, 'a' },
    { ".trim", "s", trim, 0 },
    { ".split", "ss|i", split, 0 },
    { ".join", "l|s", join, 0 },
    { ".replace", "sss|i", replace, 0 },
    { "strings.quote", "s", quote, 0 },
    { 0 },
};
