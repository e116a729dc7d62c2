/* Labels and label selectors. All strings are interned, so they are compared as pointers. */
#ifndef PR_MODEL_LABELS_H
#define PR_MODEL_LABELS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A list in no particular order, so that pods can share its tail. NULL is the empty set. */
struct pr_labels {
    const char *key;
    const char *value;
    const struct pr_labels *next;
};

enum {
    PR_MANY_LABELS = 256 /* a larger set is stored whole in its tail, for a binary search */
};

const char *pr_labels_search(const struct pr_labels *labels, const char *key);

/* `key` is interned, or NULL, which no set has. NULL if it is missing. */
static inline const char *pr_labels_get(const struct pr_labels *labels, const char *key)
{
    size_t scanned = 0;

    for (const struct pr_labels *cell = labels; cell; cell = cell->next) {
        if (cell->key == key)
            return cell->value;
        if (++scanned > PR_MANY_LABELS)
            return pr_labels_search(labels, key);
    }
    return NULL;
}

/* Whether the interned string, which may be NULL, is among them. */
static inline bool pr_is_listed(const char *string, const char *const *strings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strings[i] == string)
            return true;
    return false;
}

enum pr_operator {
    PR_OP_IN,
    PR_OP_NOT_IN,
    PR_OP_EXISTS,
    PR_OP_DOES_NOT_EXIST,
    PR_OP_GREATER,
    PR_OP_LESS,
    PR_OP_MALFORMED, /* matches nothing */
};

enum {
    /* A longer list of values, node selector terms or tolerations is sorted or indexed. */
    PR_MAX_SCANNED = 16
};

struct pr_requirement {
    const char *key;
    enum pr_operator op;
    const char *const *values; /* sorted */
    size_t value_count;
    int64_t bound; /* of PR_OP_GREATER and PR_OP_LESS */
};

/* With no requirements it matches everything. A NULL selector matches nothing. */
struct pr_selector {
    const struct pr_requirement *requirements;
    size_t count;
};

/* A decimal int64, with an optional sign. */
bool pr_label_number(const char *text, int64_t *number);

/* `value` is NULL for a missing label. */
bool pr_requirement_holds(const struct pr_requirement *requirement, const char *value);
bool pr_selector_matches(const struct pr_selector *selector, const struct pr_labels *labels);

#endif
