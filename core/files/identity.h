/* Which kind an object in a file is, and what a server would fill in when it is created. */
#ifndef PR_FILES_IDENTITY_H
#define PR_FILES_IDENTITY_H

#include "base/error.h"
#include "base/json.h"
#include "model/kind.h"

/* *kind is PR_KIND_COUNT for one that has no bearing on verdicts. Fails if the two look like a
 * slip for one that has. */
int pr_identify(const char *api_version, const char *name, enum pr_kind *kind,
                struct pr_error *err);

/* Fills in the kind's defaults, the namespace, and a name from generateName and `serial`. */
int pr_complete_object(enum pr_kind kind, json_t *object, const char *default_namespace,
                       size_t serial, struct pr_error *err);

/* A hash of kind, namespace and name; and a new string made from it, so that runs agree. */
uint64_t pr_identity_of(enum pr_kind kind, const json_t *object);
json_t *pr_uid_for(uint64_t identity);

#endif
