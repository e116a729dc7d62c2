/* What the two parsers share. JSON has its own because jansson cannot stream or tell lines, and
 * libyaml is several times slower on it and refuses some of it. */
#ifndef PR_FILES_PARSER_H
#define PR_FILES_PARSER_H

#include "files/builder.h"

struct pr_parser {
    struct pr_text *text;
    struct pr_builder *builder;
    struct pr_error *err;
    struct pr_buffer window; /* text that was read */
    size_t at;               /* in the window: where to go on */
    uint32_t line;           /* of that place */
    uint32_t fault_line;     /* of a syntax error; else 0 */
};

enum pr_json_result {
    PR_JSON_FAILED = -1,
    PR_JSON_DONE,
    PR_JSON_NOT_JSON, /* the rest, from `at`, may be YAML; err is set if fault_line is */
};

/* Each reads from `at` to the end of the text. */
enum pr_json_result pr_parse_json(struct pr_parser *parser);
int pr_parse_yaml(struct pr_parser *parser);

#endif
