/* Selectors, and the rules made of them, from JSON and back. What is read lies in the reader's
 * pool; what is written is a new reference. */
#ifndef PR_MODEL_SELECTORS_H
#define PR_MODEL_SELECTORS_H

#include "model/reader.h"
#include "model/rules.h"

#define PR_REQUIRED "requiredDuringSchedulingIgnoredDuringExecution"

/* Indexed by enum pr_operator, and ended by NULL. */
extern const char *const pr_label_operators[];

/* The pod whose rules are read. */
struct pr_owner {
    const char *namespace_name;
    const char *name; /* NULL for one that does not exist yet */
    const struct pr_field *labels;
};

/* A LabelSelector, in one order whatever way it was written. NULL if absent. */
const struct pr_selector *pr_read_selector(const struct pr_field *parent, const char *path);

/* A plain map of labels that must all be there. */
struct pr_selector pr_read_label_map(const struct pr_field *parent, const char *path);

/* A NodeSelector, and a list of TopologySelectorTerms. NULL if there is none. */
const struct pr_node_selector *pr_read_node_selector(const struct pr_field *parent,
                                                     const char *path);
const struct pr_node_selector *pr_read_topologies(const struct pr_field *parent, const char *path);

const struct pr_pod_term *pr_read_pod_terms(const struct pr_field *parent, const char *path,
                                            const struct pr_owner *owner, size_t *count);
const struct pr_spread *pr_read_spreads(const struct pr_field *spec, const struct pr_owner *owner,
                                        size_t *count);

json_t *pr_requirement_to_json(const struct pr_requirement *requirement);
json_t *pr_selector_to_json(const struct pr_selector *selector);
json_t *pr_pod_term_to_json(const struct pr_pod_term *term);
json_t *pr_strings_to_json(const char *const *strings, size_t count);

/* Takes over `item`. The list at `key` is made if there is none. */
void pr_append_to(json_t *object, const char *key, json_t *item);

#endif
