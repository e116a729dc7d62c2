/* The functions and operators, as rows: one for each overload. */
#ifndef PR_CEL_FUNCTIONS_H
#define PR_CEL_FUNCTIONS_H

#include "cel/value.h"

enum {
    PR_CEL_MAX_ARGUMENTS = 4
};

struct pr_cel_call {
    struct pr_cel_run *run;
    struct pr_cel_value args[PR_CEL_MAX_ARGUMENTS]; /* a method's receiver first; no errors */
    size_t count;
    int variant; /* the row's */
};

struct pr_cel_function {
    const char *name; /* a method's begins with a dot */
    /* A pr_cel_type or '*' for each argument. Those after a '|' may be left out. */
    const char *signature;
    struct pr_cel_value (*call)(const struct pr_cel_call *call);
    int variant;
};

/* Each table ends with a row that has no name. The rows of one name are adjacent. */
extern const struct pr_cel_function pr_cel_operators[];
extern const struct pr_cel_function pr_cel_conversions[];
extern const struct pr_cel_function pr_cel_string_functions[];
extern const struct pr_cel_function pr_cel_pattern_functions[];
extern const struct pr_cel_function pr_cel_collection_functions[];
extern const struct pr_cel_function pr_cel_quantity_functions[];
extern const struct pr_cel_function pr_cel_semver_functions[];
extern const struct pr_cel_function pr_cel_address_functions[];

/* Variants of a function that parses: it gives the value, or tells whether it could. */
enum {
    PR_CEL_PARSE,
    PR_CEL_TEST
};

static inline struct pr_cel_value pr_cel_parsed(const struct pr_cel_call *call,
                                                struct pr_cel_value value)
{
    return call->variant == PR_CEL_TEST ? pr_cel_bool(value.type != PR_CEL_ERROR) : value;
}

/* Each gives its value, or an error. */
struct pr_cel_value pr_cel_quantity(struct pr_cel_run *run, struct pr_cel_value text);
struct pr_cel_value pr_cel_semver(struct pr_cel_run *run, struct pr_cel_value text);
struct pr_cel_value pr_cel_add(struct pr_cel_run *run, struct pr_cel_value a,
                               struct pr_cel_value b);

/* An IP or a CIDR as a string. */
struct pr_cel_value pr_cel_address_text(struct pr_cel_run *run, struct pr_cel_value address);

/* One group of the first match as a string, "" if the group took no part, null if nothing matches,
 * or an error. */
struct pr_cel_value pr_cel_capture(struct pr_cel_run *run, const char *pattern,
                                   struct pr_cel_value subject, size_t group);

/* The patterns that a program has compiled lately. */
struct pr_cel_patterns *pr_cel_patterns_create(void);
void pr_cel_patterns_destroy(struct pr_cel_patterns *patterns);

#endif
