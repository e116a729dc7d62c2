/* Short ways to read and build JSON. Every object read from may be NULL or of the wrong type. */
#ifndef PR_BASE_JSON_H
#define PR_BASE_JSON_H

#include <jansson.h>
#include <stdbool.h>
#include <stdint.h>

/* Borrowed. `path` is keys separated by dots, as in "spec.nodeName". NULL if any is missing. */
json_t *pr_json_at(const json_t *object, const char *path);
const char *pr_json_text(const json_t *object, const char *path);
const char *pr_json_text_or(const json_t *object, const char *path, const char *fallback);
int64_t pr_json_integer_or(const json_t *object, const char *path, int64_t fallback);

/* Borrowed. One annotation or label of a Kubernetes object, or NULL. */
const char *pr_json_annotation(const json_t *object, const char *key);
const char *pr_json_label(const json_t *object, const char *key);

/* Borrowed. The first item of a list that has this text at `path`, or NULL. */
json_t *pr_json_find(const json_t *list, const char *path, const char *text);

/* Borrowed. Of a list of owner references, the controller, or else the first; or NULL. */
json_t *pr_json_controller(const json_t *owners);

/* Borrowed. The entry of status.conditions that has this type, or NULL. */
json_t *pr_json_condition(const json_t *status, const char *type);

/* A new string; bytes that are not UTF-8 become '?'. Never NULL. */
json_t *pr_json_string(const char *text);

/* These take over `value`. With allocation checked, they can fail only by a mistake of the
 * caller's, such as a NULL value, and then abort. */
void pr_json_set(json_t *object, const char *key, json_t *value);
void pr_json_append(json_t *array, json_t *value);
void pr_json_set_text(json_t *object, const char *key, const char *text);

/* Borrowed. The object at `key`; an empty one is put there if it has none. */
json_t *pr_json_ensure_object(json_t *parent, const char *key);

/* Compact, with sorted keys. The caller frees it. */
char *pr_json_dump(const json_t *value);

/* Gives what json_loadb() gives, but sooner: for what every verdict reads. `flags` may have
 * JSON_ALLOW_NUL and JSON_DECODE_ANY; `error`, which may be NULL, is set only on failure. */
json_t *pr_json_parse(const char *text, size_t length, size_t flags, json_error_t *error);

#endif
