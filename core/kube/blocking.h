/* API calls that run the event loop until they are answered, for commands that do one thing. */
#ifndef PR_KUBE_BLOCKING_H
#define PR_KUBE_BLOCKING_H

#include "base/error.h"
#include "kube/client.h"

struct pr_listing {
    const char *group, *version, *plural;
    const char *namespace_name, *label_selector, *field_selector; /* each may be NULL */
    /* Is lent each object. With none, only one is asked for, which shows whether that is allowed.
     */
    int (*visit)(void *context, json_t *object, struct pr_error *err);
    void *context;

    int status;                /* OUT: HTTP, of the last page */
    char resource_version[24]; /* OUT: of the list */
};

/* Reads a collection page by page. */
int pr_client_list(struct pr_client *client, struct pr_listing *listing, struct pr_error *err);

/* Each takes over `path`, and the merge patch. An object that is gone counts as changed. */
int pr_client_patch(struct pr_client *client, char *path, json_t *patch, struct pr_error *err);
int pr_client_delete(struct pr_client *client, char *path, struct pr_error *err);

#endif
