#include "kube/blocking.h"

#include <stdlib.h>

#include "base/json.h"

struct awaited_reply {
    bool done;
    json_t *body;
    struct pr_error *err;
};

static void on_reply(void *context, const struct pr_api_reply *reply)
{
    struct awaited_reply *awaited = context;

    awaited->done = true;
    awaited->body = reply->status == PR_HTTP_NOT_FOUND ? json_null() : pr_api_json(reply);
    if (!awaited->body)
        pr_fail(awaited->err, "%s", *reply->message ? reply->message : "the reply is not JSON");
}

json_t *pr_client_call(struct pr_client *client, struct pr_api_request request,
                       struct pr_error *err)
{
    struct awaited_reply awaited = { .err = err };

    request.done = on_reply;
    request.context = &awaited;
    struct pr_exchange *exchange = pr_client_send(client, &request);

    while (!awaited.done) {
        if (event_base_loop(pr_client_base(client), EVLOOP_ONCE) != 0 && !awaited.done) {
            pr_exchange_cancel(exchange);
            pr_fail(err, "the event loop failed");
            return NULL;
        }
    }
    return awaited.body;
}

int pr_client_each(struct pr_client *client, const char *path, const char *selector,
                   int (*visit)(void *context, json_t *object, struct pr_error *err), void *context,
                   struct pr_error *err)
{
    json_t *page = NULL;
    int rc = 0;

    do {
        struct pr_buffer query = { 0 };

        pr_buffer_puts(&query, path);
        pr_api_add_query(&query, "limit", "250");
        pr_api_add_query(&query, "labelSelector", selector ? selector : "");
        pr_api_add_query(&query, "continue", pr_json_text_or(page, "metadata.continue", ""));
        json_decref(page);
        page = pr_client_call(client, (struct pr_api_request){ .path = query.data }, err);
        pr_buffer_free(&query);
        rc = page ? 0 : -1;
        for (size_t i = 0; rc == 0 && i < json_array_size(pr_json_at(page, "items")); i++)
            rc = visit(context, json_array_get(pr_json_at(page, "items"), i), err);
    } while (rc == 0 && *pr_json_text_or(page, "metadata.continue", ""));
    json_decref(page);
    return rc;
}

int pr_client_patch(struct pr_client *client, char *path, json_t *patch, struct pr_error *err)
{
    json_t *reply = pr_client_call(
        client,
        (struct pr_api_request){
            .method = "PATCH", .path = path, .body = patch, .content_type = PR_MERGE_PATCH },
        err);
    int rc = reply ? 0 : -1;

    json_decref(reply);
    json_decref(patch);
    free(path);
    return rc;
}
