/* Whose the pods and requests of a snapshot are. The model keeps no names of pods or owners, which
 * would cost the controller memory for each pod, so `explain` notes them as it reads. */
#ifndef PR_CLI_EXPLAIN_OWNERS_H
#define PR_CLI_EXPLAIN_OWNERS_H

#include "base/hash.h"
#include "model/kind.h"

/* A bound pod, unless it comes with its node. An owner is written as kubectl does: "job/train". */
struct pr_named_pod {
    char *uid;
    char *name;
    const char *namespace_name; /* interned, like the rest */
    const char *node;
    const char *owner;   /* the one that a user made; the pod itself if it has none */
    const char *request; /* "NAMESPACE/NAME" of the one that it consumes, or NULL */
    UT_hash_handle hh;
};

/* Start from { 0 }. */
struct pr_owners {
    struct pr_named_pod *pods;
    json_t *of_object; /* by "NAMESPACE/kind/NAME", an object whose keys are its owners */
};

void pr_owners_see(struct pr_owners *owners, enum pr_kind kind, const json_t *object);
void pr_owners_free(struct pr_owners *owners);

/* "job/train" for "jobs.batch/train" and the like, to be freed. NULL for a text with no kind. */
char *pr_owner_as_written(const char *text);

/* Whether `owner` is the request, or owns it or its pods, directly or through others. */
bool pr_owners_lead_to(const struct pr_owners *owners, const char *namespace_name,
                       const char *request_name, const char *owner);

#endif
