/* What the extender's files share. */
#ifndef PR_HTTP_EXTENDER_INTERNAL_H
#define PR_HTTP_EXTENDER_INTERNAL_H

#include "holds/extender/holds.h"
#include "http/extender.h"
#include "http/filter_call.h"

struct pr_extender {
    struct pr_client *client;
    struct pr_holds *holds;
    struct pr_http_server *server;

    /* The filter call that waits for the previous pod's bind. */
    struct pr_http_exchange *filtering;
    struct pr_filter_call call;
    pr_millis filter_by;
    bool binds_follow; /* waiting for one has not been in vain since the latest came */

    struct pr_bind *binds;
    size_t patches; /* under way */
    pr_millis review_at;
};

struct pr_verb_call {
    struct pr_http_exchange *exchange;
    const char *verb;
    int64_t began; /* from pr_clock_micros() */
};

/* extender_reply.c. Each ends the exchange, and counts it under `result`. Frees `json`. */
void pr_verb_reply(const struct pr_verb_call *call, int status, const char *result, char *json);
void pr_verb_reply_error(const struct pr_verb_call *call, int status, const char *result,
                         const char *error);

/* extender_bind.c */
void pr_extender_on_bind(void *context, struct pr_http_exchange *exchange);
pr_millis pr_binds_run(struct pr_extender *extender);
void pr_binds_abandon(struct pr_extender *extender);

/* extender_patches.c: writes to pods that nobody waits for. */
json_t *pr_annotation_patch(const char *uid, const char *key, const char *value);
void pr_withdraw_intent(struct pr_extender *extender, const char *pod_path, const char *intent);
pr_millis pr_activations_run(struct pr_extender *extender);

#endif
