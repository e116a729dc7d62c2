#include "kube/blocking.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/json.h"

struct awaited_reply {
    bool done;
    int status;
    json_t *body; /* NULL on failure */
    struct pr_error *err;
};

static void on_reply(void *context, const struct pr_api_reply *reply)
{
    struct awaited_reply *awaited = context;

    *awaited = (struct awaited_reply){ true, reply->status, pr_api_json(reply), awaited->err };
    if (!awaited->body)
        pr_fail(awaited->err, "%s", *reply->message ? reply->message : "the reply is not JSON");
}

static struct awaited_reply call(struct pr_client *client, struct pr_api_request request,
                                 struct pr_error *err)
{
    struct awaited_reply awaited = { .err = err };

    request.done = on_reply;
    request.context = &awaited;
    struct pr_exchange *exchange = pr_client_send(client, &request);

    while (!awaited.done && event_base_loop(pr_client_base(client), EVLOOP_ONCE) == 0)
        continue;
    if (!awaited.done) {
        pr_exchange_cancel(exchange);
        pr_fail(err, "the event loop failed");
    }
    return awaited;
}

/* A new reference, or NULL. */
static json_t *get_page(struct pr_client *client, struct pr_listing *listing, const char *token,
                        struct pr_error *err)
{
    char *collection = pr_api_path(listing->group, listing->version, listing->namespace_name,
                                   listing->plural, NULL);
    struct pr_buffer path = { 0 };

    pr_buffer_puts(&path, collection);
    pr_api_add_query(&path, "limit", listing->visit ? "500" : "1");
    if (listing->label_selector)
        pr_api_add_query(&path, "labelSelector", listing->label_selector);
    if (listing->field_selector)
        pr_api_add_query(&path, "fieldSelector", listing->field_selector);
    if (token)
        pr_api_add_query(&path, "continue", token);
    struct awaited_reply reply = call(client, (struct pr_api_request){ .path = path.data }, err);

    listing->status = reply.status;
    (void)snprintf(listing->resource_version, sizeof listing->resource_version, "%s",
                   pr_json_text_or(reply.body, "metadata.resourceVersion", ""));
    pr_buffer_free(&path);
    free(collection);
    return reply.body;
}

int pr_client_list(struct pr_client *client, struct pr_listing *listing, struct pr_error *err)
{
    json_t *page = NULL;
    int rc;

    do {
        json_t *next = get_page(client, listing, pr_json_text(page, "metadata.continue"), err);
        const json_t *items = listing->visit ? json_object_get(next, "items") : NULL;

        json_decref(page);
        page = next;
        rc = page ? 0 : -1;
        for (size_t i = 0; rc == 0 && i < json_array_size(items); i++)
            rc = listing->visit(listing->context, json_array_get(items, i), err);
    } while (rc == 0 && listing->visit && *pr_json_text_or(page, "metadata.continue", ""));
    json_decref(page);
    return rc;
}

static int change(struct pr_client *client, const char *method, char *path, json_t *body,
                  const char *content_type, struct pr_error *err)
{
    struct pr_api_request request = { method, path, body, .content_type = content_type };
    struct awaited_reply reply = call(client, request, err);
    int rc = reply.body || reply.status == PR_HTTP_NOT_FOUND ? 0 : -1;

    json_decref(reply.body);
    json_decref(body);
    free(path);
    return rc;
}

int pr_client_patch(struct pr_client *client, char *path, json_t *patch, struct pr_error *err)
{
    return change(client, "PATCH", path, patch, PR_MERGE_PATCH, err);
}

int pr_client_delete(struct pr_client *client, char *path, struct pr_error *err)
{
    return change(client, "DELETE", path, json_pack("{si}", "gracePeriodSeconds", 0), NULL, err);
}
