/* Checks a value against its schema, and makes of it the JSON that a server would send. */
#ifndef PR_FILES_CHECK_H
#define PR_FILES_CHECK_H

#include "files/walk.h"

/* A new reference; NULL if the value is absent or the walk has failed. Quantities become strings,
 * and null fields are left out. */
json_t *pr_check_value(struct pr_walk *walk, struct pr_path_step step,
                       const struct pr_schema *schema);

/* Whether it is a DNS subdomain, as most names must be. */
bool pr_is_object_name(const char *name);
#define PR_NAME_RULE                                                                               \
    "at most 253 lower-case letters, digits, '-' and '.', with a letter or digit at each end"

#endif
