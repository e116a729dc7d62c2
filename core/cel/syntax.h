/* An expression as tokens, and as a tree. */
#ifndef PR_CEL_SYNTAX_H
#define PR_CEL_SYNTAX_H

#include "cel/cel.h"
#include "cel/functions.h"

/* Kubernetes' limits. */
enum {
    PR_CEL_MAX_LENGTH = 10240,
    PR_CEL_MAX_COST = 1000000,
    PR_CEL_MAX_DEPTH = 250,
};

enum pr_cel_token_kind {
    PR_CEL_TOKEN_END,
    PR_CEL_TOKEN_LITERAL, /* an error, if the text is no token */
    PR_CEL_TOKEN_NAME,
    PR_CEL_TOKEN_SYMBOL,
};

struct pr_cel_token {
    enum pr_cel_token_kind kind;
    const char *start, *end;
    struct pr_cel_value value; /* an int may be 2^63, which needs a minus; a name is a string */
};

struct pr_cel_token pr_cel_next_token(struct pr_cel_run *run, const char *text);

enum pr_cel_node_kind {
    PR_CEL_NODE_LITERAL,
    PR_CEL_NODE_VARIABLE,
    PR_CEL_NODE_CALL,
    PR_CEL_NODE_AND,
    PR_CEL_NODE_OR,
    PR_CEL_NODE_CONDITIONAL,
    PR_CEL_NODE_LIST,
    PR_CEL_NODE_MAP,
    PR_CEL_NODE_OR_OPTIONAL,
    PR_CEL_NODE_OR_VALUE,
    /* Macros: the operands are what the variables range over, and then the bodies. */
    PR_CEL_NODE_BIND,
    PR_CEL_NODE_OPT_MAP,
    PR_CEL_NODE_OPT_FLAT_MAP,
    PR_CEL_NODE_ALL,
    PR_CEL_NODE_EXISTS,
    PR_CEL_NODE_EXISTS_ONE,
    PR_CEL_NODE_FILTER,
    PR_CEL_NODE_TO_LIST,
    PR_CEL_NODE_TO_MAP,
    PR_CEL_NODE_TO_ENTRIES,
};

struct pr_cel_node {
    enum pr_cel_node_kind kind;
    struct pr_cel_node *first, *last; /* operands */
    struct pr_cel_node *next;
    size_t count;
    unsigned height;
    bool optional;      /* an entry of a list or map that is left out if it has no value */
    unsigned variable;  /* counted outwards from the innermost; `device` is the last */
    unsigned variables; /* how many a macro declares */
    struct pr_cel_value literal;
    const struct pr_cel_function *function; /* the first row of its name */
};

struct pr_cel_program {
    struct pr_cel_run memory; /* of the tree */
    const struct pr_cel_node *root;
};

/* `device`, as an expression sees it. */
struct pr_cel_value pr_cel_device(struct pr_cel_run *run, const char *driver, const json_t *device);

#endif
