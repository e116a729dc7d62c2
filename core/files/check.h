/* Holds an object against its kind's schema, and makes of it the JSON that a server would send. */
#ifndef PR_FILES_CHECK_H
#define PR_FILES_CHECK_H

#include "base/error.h"
#include "files/schema.h"
#include "files/value.h"

struct pr_checker {
    void *context;
    /* Of what is odd but may be right. `topic` is the same for the same oddity in other objects. */
    void (*doubt)(void *context, uint32_t line, const char *topic, const char *message);
    uint32_t fault_line; /* set on failure */
};

/* A new reference, or NULL. Messages begin with the field's path. Quantities become strings, null
 * fields are left out, and so is the bulk of any kind that is not printed again. */
json_t *pr_check_object(struct pr_checker *checker, enum pr_kind kind,
                        const struct pr_value *object, struct pr_error *err);

/* Whether it is a DNS subdomain, as most names must be. */
bool pr_is_object_name(const char *name);
#define PR_NAME_RULE                                                                               \
    "at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"

#define PR_LETTERS_AND_DIGITS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

#endif
