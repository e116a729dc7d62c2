#include "files/value.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "files/words.h"

#define DIGITS "0123456789"
#define NULLS "~ null Null NULL"
#define TRUTHS "true True TRUE y Y yes Yes YES on On ON"
#define FALSEHOODS "false False FALSE n N no No NO off Off OFF"

static char *without_underscores(const char *text)
{
    char *copy = pr_strdup(text), *out = copy;

    for (; *text; text++)
        if (*text != '_')
            *out++ = *text;
    *out = '\0';
    return copy;
}

static const char *after_sign(const char *text)
{
    return text + (*text == '-' || *text == '+');
}

/* As Go reads a literal: decimal, 0x, 0b, 0o, or octal after a bare 0. */
static bool parse_integer(const char *text, int64_t *number)
{
    const char *digits = after_sign(text);
    int mark = digits[0] == '0' ? tolower((unsigned char)digits[1]) : 0;
    int base = mark == 'x' ? 16 : mark == 'b' ? 2 : mark ? 8 : 10;
    char *end;

    if (mark == 'x' || mark == 'b' || mark == 'o')
        digits += 2;
    if (!*digits || digits[strspn(digits, base == 16 ? DIGITS "abcdefABCDEF" : DIGITS)])
        return false;
    errno = 0;
    unsigned long long size = strtoull(digits, &end, base);
    if (errno || *end || size > INT64_MAX)
        return false;
    *number = *text == '-' ? -(int64_t)size : (int64_t)size;
    return true;
}

static bool is_real(const char *text)
{
    const char *at = after_sign(text);
    char *end;

    if (at[strspn(at, DIGITS ".eE+-")])
        return false;
    return isfinite(strtod(text, &end)) && end != text && !*end;
}

enum pr_value_type pr_plain_type(const char *text)
{
    int64_t number;

    if (!*text || pr_is_among(text, NULLS))
        return PR_VALUE_NULL;
    if (!strchr(DIGITS "+-.", *text))
        return pr_is_among(text, TRUTHS " " FALSEHOODS) ? PR_VALUE_BOOLEAN : PR_VALUE_STRING;
    char *bare = without_underscores(text);
    enum pr_value_type type = parse_integer(bare, &number) ? PR_VALUE_INTEGER
                              : is_real(bare)              ? PR_VALUE_REAL
                                                           : PR_VALUE_STRING;
    free(bare);
    return type;
}

const struct pr_value *pr_value_get(const struct pr_value *map, const char *key)
{
    for (size_t i = 0; map && map->type == PR_VALUE_MAP && i < map->count; i++)
        if (strcmp(map->members[i].key, key) == 0)
            return &map->members[i];
    return NULL;
}

const char *pr_value_string(const struct pr_value *map, const char *key)
{
    const struct pr_value *member = pr_value_get(map, key);

    return member && member->type == PR_VALUE_STRING ? member->text : NULL;
}

bool pr_value_is_true(const struct pr_value *boolean)
{
    return pr_is_among(boolean->text, TRUTHS);
}

static double real_of(const struct pr_value *number)
{
    char *bare = without_underscores(number->text);
    double real = strtod(bare, NULL);

    free(bare);
    return real;
}

bool pr_value_whole_number(const struct pr_value *value, int64_t *number)
{
    if (value->type == PR_VALUE_INTEGER) {
        char *bare = without_underscores(value->text);
        bool whole = parse_integer(bare, number);

        free(bare);
        return whole;
    }
    if (value->type != PR_VALUE_REAL)
        return false;
    double real = real_of(value);
    if (real != floor(real) || fabs(real) > 0x1p53)
        return false;
    *number = (int64_t)real;
    return true;
}

char *pr_value_decimal(const struct pr_value *number)
{
    int64_t whole;

    if (number->type == PR_VALUE_INTEGER && pr_value_whole_number(number, &whole))
        return pr_format("%" PRId64, whole);
    return without_underscores(number->text);
}

const char *pr_value_type_name(enum pr_value_type type)
{
    static const char *const names[] = {
        [PR_VALUE_NULL] = "nothing",     [PR_VALUE_BOOLEAN] = "a boolean",
        [PR_VALUE_INTEGER] = "a number", [PR_VALUE_REAL] = "a number",
        [PR_VALUE_STRING] = "a string",  [PR_VALUE_LIST] = "a list",
        [PR_VALUE_MAP] = "a map",
    };

    return names[type];
}

static json_t *members_to_json(const struct pr_value *value)
{
    json_t *json = value->type == PR_VALUE_MAP ? json_object() : json_array();

    for (size_t i = 0; i < value->count; i++) {
        json_t *member = pr_value_to_json(&value->members[i]);

        if (value->type == PR_VALUE_MAP)
            pr_json_set(json, value->members[i].key, member);
        else
            pr_json_append(json, member);
    }
    return json;
}

json_t *pr_value_to_json(const struct pr_value *value)
{
    int64_t whole;

    switch (value->type) {
    case PR_VALUE_BOOLEAN:
        return json_boolean(pr_value_is_true(value));
    case PR_VALUE_INTEGER:
    case PR_VALUE_REAL:
        return pr_value_whole_number(value, &whole) ? json_integer(whole)
                                                    : json_real(real_of(value));
    case PR_VALUE_STRING:
        return pr_json_string(value->text);
    case PR_VALUE_LIST:
    case PR_VALUE_MAP:
        return members_to_json(value);
    case PR_VALUE_NULL:
        break;
    }
    return json_null();
}
