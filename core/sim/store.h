/* Objects as an API server keeps them: each change gets a resourceVersion, and a write that was
 * made from an older one is refused. A stored object is never changed, only replaced, so a
 * reference to it is a snapshot. */
#ifndef PR_SIM_STORE_H
#define PR_SIM_STORE_H

#include "engine/engine.h"

struct pr_store;

struct pr_store *pr_store_create(void);
void pr_store_destroy(struct pr_store *store); /* may be NULL */

/* Creates or replaces an object with a copy of this one, under a new resourceVersion. A missing
 * uid is made up, or kept from the object replaced. Returns what is stored, borrowed. */
json_t *pr_store_put(struct pr_store *store, enum pr_kind kind, const json_t *object);

/* The object's last state under a new resourceVersion, which the caller releases; or NULL. */
json_t *pr_store_remove(struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                        const char *name);

/* Borrowed until it is replaced, or NULL. namespace_name is "" for a kind that has none. */
json_t *pr_store_get(const struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                     const char *name);

/* A new array, in order of creation. */
json_t *pr_store_list(const struct pr_store *store, enum pr_kind kind);

/* The latest resourceVersion. Advancing makes all later ones greater than `version`. */
uint64_t pr_store_version(const struct pr_store *store);
void pr_store_advance(struct pr_store *store, uint64_t version);

/* Gives the next resourceVersion to an object that is kept elsewhere, and returns it. */
json_t *pr_store_stamp(struct pr_store *store, json_t *object);

struct pr_store_event {
    enum pr_kind kind;
    json_t *object; /* the caller's; NULL unless the write was done */
    bool removed;
    bool changed; /* if not, the object is as it was and a watch would bring nothing */
};

/* A status update, a patch or a deletion. Gives PR_WRITE_DONE, PR_WRITE_STALE or PR_WRITE_REJECTED;
 * err says why for the last two. The write's not_after is left to the caller, who has the clock. */
enum pr_write_result pr_store_apply(struct pr_store *store, const struct pr_write *write,
                                    struct pr_store_event *event, struct pr_error *err);

#endif
