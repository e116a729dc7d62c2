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

/* Fills in the name from generateName with the help of `serial`, the namespace, a uid that follows
 * from both, and the kind's defaults. *identity is a hash of kind, namespace and name. */
int pr_complete_object(enum pr_kind kind, json_t *object, const char *default_namespace,
                       size_t serial, uint64_t *identity, struct pr_error *err);

#endif
