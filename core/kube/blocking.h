/* API calls that run the event loop until they are answered, for commands that do one thing. */
#ifndef PR_KUBE_BLOCKING_H
#define PR_KUBE_BLOCKING_H

#include "base/error.h"
#include "kube/client.h"

/* Sets the request's `done` and `context`. Returns a new reference to the reply, which is null if
 * there is no such object, or NULL on failure. */
json_t *pr_client_call(struct pr_client *client, struct pr_api_request request,
                       struct pr_error *err);

/* Reads a collection page by page, and lends each object to `visit`, which may fail. `selector`
 * may be NULL. */
int pr_client_each(struct pr_client *client, const char *path, const char *selector,
                   int (*visit)(void *context, json_t *object, struct pr_error *err), void *context,
                   struct pr_error *err);

/* A merge patch. It takes over `path` and `patch`; an object that is gone counts as patched. */
int pr_client_patch(struct pr_client *client, char *path, json_t *patch, struct pr_error *err);

#endif
