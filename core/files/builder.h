/* Makes values of what the YAML and JSON parsers find, within the limits of documents.h, and
 * hands them to the sink. */
#ifndef PR_FILES_BUILDER_H
#define PR_FILES_BUILDER_H

#include "files/documents.h"

struct pr_builder;

/* All three must outlive the builder. The calls below that fail fill `err`. */
struct pr_builder *pr_builder_create(const struct pr_text *text,
                                     const struct pr_document_sink *sink, struct pr_error *err);
void pr_builder_destroy(struct pr_builder *builder);

/* What was found and where. All is borrowed for the call. */
struct pr_token {
    enum pr_value_type type;
    uint32_t line;
    const char *text; /* of a scalar; it needs no NUL at its end */
    size_t length;
    const char *anchor; /* or NULL */
    bool merge;         /* it is the key << */
};

/* Adds a scalar, or opens a list or map. In a map, keys and values take turns. */
int pr_builder_add(struct pr_builder *builder, const struct pr_token *token);
int pr_builder_close(struct pr_builder *builder);
int pr_builder_alias(struct pr_builder *builder, const char *name, uint32_t line);

/* Fails if that much text is more than one object may have. A parser asks while it holds a scalar
 * that has not ended. */
int pr_builder_check_size(const struct pr_builder *builder, size_t bytes, uint32_t line);

/* The unfinished document will be told again. Its items that were taken are not offered twice. */
void pr_builder_restart(struct pr_builder *builder);

#endif
