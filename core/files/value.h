/* A piece of a YAML or JSON document as it was written. Unlike a JSON tree it knows its line and
 * the spelling of its numbers, and an alias shares its anchor's members. */
#ifndef PR_FILES_VALUE_H
#define PR_FILES_VALUE_H

#include "base/json.h"

enum pr_value_type {
    PR_VALUE_NULL,
    PR_VALUE_BOOLEAN,
    PR_VALUE_INTEGER,
    PR_VALUE_REAL,
    PR_VALUE_STRING,
    PR_VALUE_LIST,
    PR_VALUE_MAP,
};

struct pr_value {
    enum pr_value_type type;
    uint32_t line;    /* in a map, that of its key */
    const char *key;  /* in a map */
    const char *text; /* of a scalar */
    const struct pr_value *members;
    size_t count;
};

/* What an unquoted scalar is, by the rules of YAML 1.1 as kubectl applies them. */
enum pr_value_type pr_plain_type(const char *text);

/* Borrowed, or NULL. `map` may be NULL or of another type. */
const struct pr_value *pr_value_get(const struct pr_value *map, const char *key);
const char *pr_value_string(const struct pr_value *map, const char *key);

bool pr_value_is_true(const struct pr_value *boolean);

/* Whether it is a number without a fraction that 64 bits hold. */
bool pr_value_whole_number(const struct pr_value *value, int64_t *number);

/* A number in decimal, with every digit that it was written with. The caller frees it. */
char *pr_value_decimal(const struct pr_value *number);

/* "a list", "a number": for messages. */
const char *pr_value_type_name(enum pr_value_type type);

/* A new reference. */
json_t *pr_value_to_json(const struct pr_value *value);

#endif
