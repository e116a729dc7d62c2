/* An API server writes nearly every object without blanks, in ASCII and with whole numbers. This
 * reads such text faster than jansson, and leaves it all other text and every error. */
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/json.h"

enum {
    MAX_DEPTH = 32,
    MAX_DIGITS = 18,
};

struct text {
    const char *at, *end;
};

static json_t *read_value(struct text *in, int depth);

static bool take(struct text *in, char wanted)
{
    bool found = in->at < in->end && *in->at == wanted;

    in->at += found;
    return found;
}

static bool take_word(struct text *in, const char *word)
{
    size_t length = strlen(word);
    bool found = (size_t)(in->end - in->at) >= length && memcmp(in->at, word, length) == 0;

    in->at += found ? length : 0;
    return found;
}

/* Takes the characters that stand for themselves within a string. */
static size_t take_plain(struct text *in)
{
    const char *start = in->at, *at = start;

    while (at < in->end && (signed char)*at >= ' ' && *at != '"' && *at != '\\')
        at++;
    in->at = at;
    return (size_t)(at - start);
}

/* `in` is at the first backslash of the string that began at `start`. */
static json_t *read_escaped(struct text *in, const char *start)
{
    while (take(in, '\\')) {
        if (!take(in, '"') && !take(in, '\\') && !take(in, 'n'))
            return NULL;
        (void)take_plain(in);
    }
    const char *end = in->at;
    if (!take(in, '"'))
        return NULL;
    char *plain = pr_resize_array(NULL, (size_t)(end - start), 1);
    size_t length = 0;

    for (const char *at = start; at < end; at++) {
        bool escaped = *at == '\\';

        at += escaped;
        plain[length++] = (char)(escaped && *at == 'n' ? '\n' : *at);
    }
    json_t *string = json_stringn_nocheck(plain, length);
    free(plain);
    return string;
}

static json_t *read_string(struct text *in)
{
    const char *start = in->at;
    size_t length = take_plain(in);

    return take(in, '"') ? json_stringn_nocheck(start, length) : read_escaped(in, start);
}

/* A fraction or an exponent is left over, and fails the container. */
static json_t *read_integer(struct text *in)
{
    bool negative = take(in, '-');
    const char *start = in->at;
    json_int_t value = 0;

    if (take(in, '0'))
        return json_integer(0);
    while (in->at < in->end && *in->at >= '0' && *in->at <= '9' && in->at - start < MAX_DIGITS)
        value = value * 10 + (*in->at++ - '0');
    return in->at > start ? json_integer(negative ? -value : value) : NULL;
}

static bool read_member(struct text *in, json_t *object, int depth)
{
    if (!take(in, '"'))
        return false;
    const char *key = in->at;
    size_t length = take_plain(in);
    json_t *value = take(in, '"') && take(in, ':') ? read_value(in, depth) : NULL;

    return value && json_object_setn_new_nocheck(object, key, length, value) == 0;
}

static bool read_item(struct text *in, json_t *array, int depth)
{
    json_t *value = read_value(in, depth);

    return value && json_array_append_new(array, value) == 0;
}

static json_t *read_container(struct text *in, char closer, int depth)
{
    json_t *container = closer == '}' ? json_object() : json_array();
    bool good = depth <= MAX_DEPTH;

    if (take(in, closer))
        return container;
    do
        good = good && (closer == '}' ? read_member : read_item)(in, container, depth);
    while (good && take(in, ','));
    if (good && take(in, closer))
        return container;
    json_decref(container);
    return NULL;
}

static json_t *read_value(struct text *in, int depth)
{
    if (take(in, '"'))
        return read_string(in);
    if (take(in, '{'))
        return read_container(in, '}', depth + 1);
    if (take(in, '['))
        return read_container(in, ']', depth + 1);
    if (take_word(in, "true"))
        return json_true();
    if (take_word(in, "false"))
        return json_false();
    return take_word(in, "null") ? json_null() : read_integer(in);
}

json_t *pr_json_parse(const char *text, size_t length, size_t flags, json_error_t *error)
{
    struct text in = { text, text + length };
    json_t *object = take(&in, '{') ? read_container(&in, '}', 1) : NULL;

    if (object && in.at == in.end)
        return object;
    json_decref(object);
    return json_loadb(text, length, flags, error);
}
