/* Follows one collection for good: a paged list, then a watch, resumed or listed again as need be.
 *
 * A server whose etcd was restored accepts a watch from a version that it has not reached, and says
 * nothing. So a watch is not resumed after an outage, and a list that is older than what was seen
 * before it makes every watch of the client stale until it has listed again. */
#ifndef PR_KUBE_REFLECTOR_H
#define PR_KUBE_REFLECTOR_H

#include "kube/client.h"
#include "model/kind.h"

struct pr_reflector;

/* Called from the loop, never from the functions below. Objects are borrowed: json_incref() one to
 * keep it. They lack metadata.managedFields, and may lack apiVersion and kind. Each call may
 * relist any watch, this one too, but may stop none. */
struct pr_reflector_calls {
    /* An object that is not put between these two is gone. A list that breaks off begins again. */
    void (*begin_list)(void *context);
    void (*end_list)(void *context, const char *version);
    void (*put)(void *context, json_t *object);
    void (*remove)(void *context, json_t *object);
    /* After a list: changes are being missed, or no longer. end_list implies `false`. */
    void (*stale)(void *context, bool stale);
    /* A list or watch failed, and will be tried again. 404 means that the collection is not served,
     * 403 that we may not read it. Return true to keep the failure out of the log. */
    bool (*failed)(void *context, const struct pr_api_reply *reply);
};

/* Copied. */
struct pr_reflector_spec {
    const char *name;           /* for logs and metrics: "machines" */
    const char *path;           /* of the collection, with no query */
    const char *label_selector; /* or NULL */
    bool once;                  /* list it, and do not watch */
    bool busy;                  /* large or often changing: it gets a connection of its own */
    bool never_resumes;         /* it is small, so it is listed again after any failure */
    bool protobuf;              /* read it through model/wire.h, as `kind` */
    enum pr_kind kind;
    struct pr_reflector_calls calls;
    void *context;
};

struct pr_reflector *pr_reflector_start(struct pr_client *client,
                                        const struct pr_reflector_spec *spec);
void pr_reflector_stop(struct pr_reflector *reflector); /* and frees it; may be NULL */

/* Drops what is under way and lists afresh, from current data. */
void pr_reflector_relist(struct pr_reflector *reflector);

/* From `failed`: the next try is a list of this collection instead. It is copied. */
void pr_reflector_set_path(struct pr_reflector *reflector, const char *path);

/* From `put`: the object is unusable. It is counted, and logged once until it has been good. */
void pr_reflector_reject(struct pr_reflector *reflector, const json_t *object, const char *why);

#endif
