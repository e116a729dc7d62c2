#include "files/documents.h"

#include "files/parser.h"

/* If the text is neither, the parser that got further has the better account of why. */
static int parse_rest_as_yaml(struct pr_parser *parser)
{
    struct pr_error as_json = *parser->err;
    uint32_t json_line = parser->fault_line;

    parser->fault_line = 0;
    if (pr_parse_yaml(parser) == 0)
        return 0;
    if (parser->fault_line && parser->fault_line <= json_line)
        *parser->err = as_json;
    return -1;
}

int pr_documents_read(struct pr_text *text, const struct pr_document_sink *sink,
                      struct pr_error *err)
{
    struct pr_error failure = { 0 };
    struct pr_parser parser = {
        .text = text,
        .builder = pr_builder_create(text, sink, &failure),
        .err = &failure,
        .line = 1,
    };
    enum pr_json_result result = pr_parse_json(&parser);
    bool done =
        result == PR_JSON_DONE || (result == PR_JSON_NOT_JSON && parse_rest_as_yaml(&parser) == 0);

    pr_builder_destroy(parser.builder);
    pr_buffer_free(&parser.window);
    if (done)
        return 0;
    if (text->no_break_space_line)
        return pr_fail(err, "%s (line %zu has a no-break space, which is not a space here)",
                       failure.text, text->no_break_space_line);
    return pr_fail(err, "%s", failure.text);
}
