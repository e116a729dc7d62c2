/* Every kind of model/kind.h, from an API server into an engine. */
#ifndef PR_KUBE_INFORMERS_H
#define PR_KUBE_INFORMERS_H

#include "engine/engine.h"
#include "kube/client.h"

struct pr_informers;

/* Stands in for the engine's calls of the same names. Objects are borrowed, and may lack apiVersion
 * and kind; pods and nodes have only the fields that the model reads. */
struct pr_informers_reader {
    void *context;
    int (*put)(void *context, enum pr_kind kind, const json_t *object, struct pr_error *err);
    void (*end_list)(void *context, const char *version);
};

/* Lists every kind once, running the client's loop until that is done. The engine is told only
 * which kinds cannot be read. A custom kind that is not served is listed as empty. Fails if the
 * cluster cannot be reached or read. */
int pr_informers_once(struct pr_client *client, struct pr_engine *engine,
                      const struct pr_informers_reader *reader, struct pr_error *err);

/* Lists and watches until it is stopped. Failures are logged, with their remedy, and retried. */
struct pr_informers *pr_informers_start(struct pr_client *client, struct pr_engine *engine);
void pr_informers_stop(struct pr_informers *informers); /* and frees it; may be NULL */
void pr_informers_relist(struct pr_informers *informers, enum pr_kind kind);

/* The optional kinds for which it is worth an error in the log that they cannot be read. */
void pr_informers_want(struct pr_informers *informers, pr_kind_mask kinds);

/* Borrowed. The version at which a kind is being read: "v1". */
const char *pr_informers_version(const struct pr_informers *informers, enum pr_kind kind);

/* Borrowed. Why a kind that holds up every request is not current, or NULL. */
const char *pr_informers_trouble(const struct pr_informers *informers);

#endif
