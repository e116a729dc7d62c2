/* Typed, checked access to one group of a configuration file. Every call that can fail returns
 * -1, with "FILE:LINE: KEY: cause" in the section's `err`. */
#ifndef PR_FILES_SECTION_H
#define PR_FILES_SECTION_H

#include <jansson.h>
#include <libconfig.h>
#include <stdbool.h>

#include "base/times.h"

/* All borrowed. */
struct pr_section {
    const config_setting_t *group; /* NULL if the file has no such section: no key is set */
    const char *file;
    const char *folder; /* where relative paths start */
    struct pr_error *err;
};

#define PR_WORDS(...) ((const char *const[]){ __VA_ARGS__, NULL })

/* Refuses any key but these: pr_section_allow(section, PR_WORDS("a", "b")). */
int pr_section_allow(const struct pr_section *section, const char *const *keys);
bool pr_section_has(const struct pr_section *section, const char *key);
int pr_section_require(const struct pr_section *section, const char *key);

/* Each leaves the value alone if the key is absent, so set the default first. A value that is
 * replaced is freed, and the caller owns the new one. */
int pr_section_text(const struct pr_section *section, const char *key, char **value);
int pr_section_name(const struct pr_section *section, const char *key, char **value); /* not "" */
int pr_section_path(const struct pr_section *section, const char *key, char **value);
int pr_section_bool(const struct pr_section *section, const char *key, bool *value);
int pr_section_integer(const struct pr_section *section, const char *key, int64_t min, int64_t max,
                       int64_t *value);
int pr_section_number(const struct pr_section *section, const char *key, double *value);
int pr_section_duration(const struct pr_section *section, const char *key, pr_millis *value);
int pr_section_positive_duration(const struct pr_section *section, const char *key,
                                 pr_millis *value);
int pr_section_choice(const struct pr_section *section, const char *key, const char *const *words,
                      int *index);
/* Any value at all. Groups become objects; lists and arrays become arrays. */
int pr_section_json(const struct pr_section *section, const char *key, json_t **value);
/* *list is a new array, or NULL if the key is absent. `example` is for the error. */
int pr_section_strings(const struct pr_section *section, const char *key, const char *example,
                       json_t **list);

/* The group under `key`. If there is none, child->group is NULL. */
int pr_section_child(const struct pr_section *section, const char *key, struct pr_section *child);

/* Calls `read` for each group of the list under `key`, until one fails. */
int pr_section_each(const struct pr_section *section, const char *key,
                    int (*read)(const struct pr_section *item, void *context), void *context);

/* For these two, a key that is NULL or absent stands for the section itself. */
int pr_section_fail(const struct pr_section *section, const char *key, const char *format, ...)
    PR_PRINTF(3, 4);
char *pr_section_origin(const struct pr_section *section, const char *key); /* "FILE:LINE" */

/* `path` as seen from the file's folder. The caller frees it. */
char *pr_section_resolve(const struct pr_section *section, const char *path);

#endif
