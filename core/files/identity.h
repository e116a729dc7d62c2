/* An object's kind, name and uid: those that its file gives, or that a server would fill in. */
#ifndef PR_FILES_IDENTITY_H
#define PR_FILES_IDENTITY_H

#include "base/arena.h"
#include "base/table.h"
#include "files/walk.h"

/* *kind is PR_KIND_COUNT for one that has no bearing on verdicts. Fails if the two look like a
 * typo for one that has. */
int pr_identify(const char *api_version, const char *name, enum pr_kind *kind,
                struct pr_error *err);

/* Fills in the namespace, and a name from generateName. The walk fails if either is invalid. */
void pr_complete_names(struct pr_walk *walk, enum pr_kind kind, json_t *metadata);

/* "Kind/namespace/name", with the name of `named`. The caller frees it. */
char *pr_object_key(const char *kind, const json_t *metadata, const json_t *named);

/* A new string that is made from the object's key, so that runs agree. */
json_t *pr_uid_for(const char *kind, const json_t *metadata);

/* The objects that were read already. Start from { 0 }. */
struct pr_seen {
    struct pr_table table;
    struct pr_arena entries;
};

/* Gives the object a uid, and warns if it has been seen before. */
void pr_complete_uid(struct pr_walk *walk, struct pr_seen *seen, enum pr_kind kind,
                     json_t *metadata);
void pr_seen_free(struct pr_seen *seen);

#endif
