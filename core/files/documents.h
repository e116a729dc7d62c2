/* A stream of YAML or JSON documents, handed over piece by piece so that a list of any length
 * takes the memory of one item. */
#ifndef PR_FILES_DOCUMENTS_H
#define PR_FILES_DOCUMENTS_H

#include "files/value.h"
#include "os/text.h"

/* docs/input.md states these. An object is a document, or one item of a list. */
enum {
    PR_MAX_DEPTH = 200,
    PR_MAX_OBJECT_VALUES = 500000, /* with aliases expanded */
    PR_MAX_OBJECT_MIB = 16,        /* of text, likewise */
    PR_MAX_ANCHORED_MIB = 64,      /* of memory, in one document */
    PR_MAX_EXPANSION = 100,        /* what aliases add to an input, over what it spells out... */
    PR_FREE_EXPANSION_MIB = 32,    /* ...beyond this much */
};

enum pr_item_result {
    PR_ITEM_FAILED = -1,
    PR_ITEM_TAKEN,
    PR_ITEM_LEFT, /* it stays in the document, and so do the items after it */
};

/* Values are borrowed for the call. A failure ends the reading. */
struct pr_document_sink {
    void *context;
    /* Or NULL. Offers a member of a document's `items`, or of a document that is a list. `head`
     * has the document's fields that came before. */
    enum pr_item_result (*item)(void *context, const struct pr_value *item,
                                const struct pr_value *head, struct pr_error *err);
    /* Each document that is not empty, less the items that were taken. */
    int (*document)(void *context, const struct pr_value *document, struct pr_error *err);
};

int pr_documents_read(struct pr_text *text, const struct pr_document_sink *sink,
                      struct pr_error *err);

#endif
