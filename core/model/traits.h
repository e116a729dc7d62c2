/* A footprint's host ports, anti-affinity and volumes. */
#ifndef PR_MODEL_TRAITS_H
#define PR_MODEL_TRAITS_H

#include "model/footprint.h"
#include "model/selectors.h"

/* Both return a reference, even after a fault, and put nothing in the reader's pool. */
const struct pr_traits *pr_traits_of_spec(const struct pr_field *spec,
                                          const struct pr_owner *owner);
const struct pr_traits *pr_traits_of_stored(const struct pr_field *stored,
                                            const struct pr_owner *owner);
void pr_traits_unref(const struct pr_traits *traits);

/* Adds its keys to a stored footprint. */
void pr_traits_to_json(const struct pr_traits *traits, json_t *stored);

#endif
