/* YAML or JSON that a test, benchmark or fuzzer has in memory, read as a file would be. */
#ifndef PR_TESTS_YAML_TEXT_H
#define PR_TESTS_YAML_TEXT_H

#include "files/documents.h"

/* `bytes` must outlive the result. */
static inline struct pr_text *text_from_bytes(const char *name, const void *bytes, size_t length)
{
    FILE *file = fmemopen((void *)bytes, length, "r");

    if (!file)
        pr_out_of_memory();
    return pr_text_create(name, file);
}

static inline int keep_first_document(void *context, const struct pr_value *document,
                                      struct pr_error *err PR_UNUSED)
{
    json_t **first = context;

    if (json_is_null(*first))
        *first = pr_value_to_json(document);
    return 0;
}

/* A new reference to the first document that is not empty, or JSON null. NULL on failure. */
static inline json_t *yaml_parse(const char *name, const void *bytes, size_t length,
                                 struct pr_error *err)
{
    json_t *first = json_null();
    struct pr_document_sink sink = { .context = &first, .document = keep_first_document };
    struct pr_text *text = text_from_bytes(name, bytes, length);
    int rc = pr_documents_read(text, &sink, err);

    pr_text_close(text);
    if (rc == 0)
        return first;
    json_decref(first);
    return NULL;
}

#endif
