/* Storing labels so that pods which differ in one label, such as their index, share the rest:
 * the rare labels lie in their owner's own cells, and lead on to a shared tail. */
#ifndef PR_MODEL_LABEL_SET_H
#define PR_MODEL_LABEL_SET_H

#include "model/labels.h"
#include "model/reader.h"

/* Labels that are read but not yet stored. It must not be moved. */
struct pr_label_draft {
    struct pr_labels *cells; /* the rare ones first; not linked */
    size_t count;
    size_t rare_count;
    struct pr_labels few[16];
};

/* `own_key`, unless it is NULL, is set to `own_value` whatever the map says. */
void pr_label_draft_read(struct pr_label_draft *draft, const struct pr_field *map,
                         const char *own_key, const char *own_value);
bool pr_label_draft_equals(const struct pr_label_draft *draft, const struct pr_labels *labels);
void pr_label_draft_free(struct pr_label_draft *draft);

/* `own` has room for rare_count cells at the end of an allocation, and is passed to both. The
 * second returns that count. */
const struct pr_labels *pr_labels_store(struct pr_label_draft *draft, struct pr_labels *own);
size_t pr_labels_release(const struct pr_labels *labels, const struct pr_labels *own);

/* Reads and stores in the reader's pool. */
const struct pr_labels *pr_read_labels(const struct pr_field *parent, const char *path,
                                       const char *own_key, const char *own_value);

/* A new map. */
json_t *pr_labels_to_json(const struct pr_labels *labels);

#endif
