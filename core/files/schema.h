/* The fields of each kind, as far as verdicts depend on them. */
#ifndef PR_FILES_SCHEMA_H
#define PR_FILES_SCHEMA_H

#include <stdint.h>

#include "model/kind.h"

enum pr_form {
    PR_FORM_ANY,
    PR_FORM_TEXT,
    PR_FORM_NAME,      /* a DNS subdomain, or "" */
    PR_FORM_LABEL,     /* a label's value */
    PR_FORM_WORD,      /* one of `words` */
    PR_FORM_OPEN_WORD, /* any text, but no misspelling of `words` */
    PR_FORM_TIME,
    PR_FORM_QUANTITY,
    PR_FORM_INTEGER,
    PR_FORM_BOOLEAN,
    PR_FORM_LIST,
    PR_FORM_MAP,
    PR_FORM_FIELDS,
};

/* What the keys of a PR_FORM_MAP are. */
enum pr_keys {
    PR_KEYS_ANY,
    PR_KEYS_LABELS,
    PR_KEYS_RESOURCES,
    PR_KEYS_POD_RESOURCES, /* only the standard ones may lack a domain */
    PR_KEYS_PARAMETERS,
};

struct pr_schema_field {
    const char *name;
    const struct pr_schema *schema;
    bool required;
    const char *default_json; /* or NULL */
};

/* Lists of words are separated by spaces. */
struct pr_schema {
    enum pr_form form;
    const char *words;
    int64_t least, most;            /* an integer, or a length; no bounds if `most` is 0 */
    const struct pr_schema *member; /* of a list or map */
    enum pr_keys keys;
    const struct pr_schema_field *fields; /* ends with a NULL name */
    const char *unchecked;                /* fields that exist, and are passed on as they are */
    const char *unread;                   /* fields that exist and that nothing reads */
    bool preserves_unknown;               /* the server keeps unknown fields here and below */
};

const struct pr_schema *pr_schema_of(enum pr_kind kind);

#endif
