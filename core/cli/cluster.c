#include "cli/cluster.h"

#include <stdlib.h>

#include "base/json.h"
#include "kube/informers.h"

struct listing {
    struct pr_client *client;
    enum pr_kind kind;
    const char *version;
    const char *namespace_name; /* or NULL */
    const char *field_selector; /* or NULL */
    struct pr_error *err;
    bool done;
    int status;
    json_t *page;
};

static void take_page(void *context, const struct pr_api_reply *reply)
{
    struct listing *listing = context;

    listing->done = true;
    listing->status = reply->status;
    listing->page = pr_api_json(reply);
    if (!listing->page)
        pr_fail(listing->err, "cannot list %s: %s", pr_kind_info(listing->kind)->plural,
                *reply->message ? reply->message : "the reply is not JSON");
}

/* A new reference, or NULL. */
static json_t *get_page(struct listing *listing, const char *limit, const char *token)
{
    const struct pr_kind_info *info = pr_kind_info(listing->kind);
    char *base = pr_api_path(info->group, listing->version ? listing->version : info->version,
                             listing->namespace_name, info->plural, NULL);
    struct pr_buffer path = { 0 };

    pr_buffer_puts(&path, base);
    pr_api_add_query(&path, "limit", limit);
    if (listing->field_selector)
        pr_api_add_query(&path, "fieldSelector", listing->field_selector);
    if (token)
        pr_api_add_query(&path, "continue", token);
    listing->done = false;
    listing->page = NULL;
    struct pr_exchange *exchange = pr_client_send(
        listing->client,
        &(struct pr_api_request){ .path = path.data, .done = take_page, .context = listing });
    while (!listing->done && event_base_loop(pr_client_base(listing->client), EVLOOP_ONCE) == 0)
        continue;
    if (!listing->done) {
        pr_exchange_cancel(exchange);
        pr_fail(listing->err, "the event loop failed");
    }
    pr_buffer_free(&path);
    free(base);
    return listing->page;
}

/* As in the informers, one bad object does not stop the others. */
static int list_into(struct pr_snapshot *snapshot, struct listing *listing)
{
    json_t *page = get_page(listing, "500", NULL), *item;
    size_t i;

    if (listing->status == PR_HTTP_NOT_FOUND &&
        (listing->version = pr_kind_info(listing->kind)->old_versions[0]))
        page = get_page(listing, "500", NULL);
    while (page) {
        const char *token = pr_json_text_or(page, "metadata.continue", "");
        bool is_last = !*token;
        struct pr_error why;

        json_array_foreach (json_object_get(page, "items"), i, item)
            if (pr_snapshot_copy(snapshot, listing->kind, item, &why) != 0)
                pr_snapshot_warn(snapshot, why.text);
        pr_simulation_saw_version(snapshot->simulation,
                                  pr_json_text(page, "metadata.resourceVersion"));
        json_t *next = is_last ? NULL : get_page(listing, "500", token);
        json_decref(page);
        page = next;
        if (is_last)
            return 0;
    }
    return -1;
}

static bool has_only_tenants_rights(struct pr_client *client)
{
    static const enum pr_kind kinds[] = { PR_KIND_POD, PR_KIND_NODE, PR_KIND_REQUEST };

    for (size_t i = 0; i < PR_COUNT(kinds); i++) {
        struct listing listing = { .client = client, .kind = kinds[i] };
        json_t *page = get_page(&listing, "1", NULL);

        json_decref(page);
        if (!page)
            return listing.status == PR_HTTP_FORBIDDEN;
    }
    return false;
}

/* The pods only tell how much of each booking is used, so it can do without them. */
static int read_namespace(struct pr_snapshot *snapshot, struct pr_client *client,
                          struct pr_error *err)
{
    struct listing pods = { client, PR_KIND_POD, NULL, snapshot->namespace_name, .err = err };
    struct listing requests = pods;

    snapshot->one_namespace = true;
    requests.kind = PR_KIND_REQUEST;
    if (list_into(snapshot, &requests) != 0)
        return -1;
    return list_into(snapshot, &pods) == 0 || pods.status == PR_HTTP_FORBIDDEN ? 0 : -1;
}

/* The informers leave out what only matters for placing a pod, which an evicted one needs. */
static int read_drained_pods(struct pr_snapshot *snapshot, struct pr_client *client,
                             struct pr_error *err)
{
    const char *node;
    json_t *unused;
    int rc = 0;

    json_object_foreach (snapshot->what_if.drained, node, unused) {
        char *selector = pr_format("spec.nodeName=%s", node);

        if (rc == 0 && json_object_get(snapshot->what_if.nodes, node))
            rc = list_into(snapshot, &(struct listing){ client, PR_KIND_POD,
                                                        .field_selector = selector, .err = err });
        free(selector);
    }
    return rc;
}

static int put(void *context, enum pr_kind kind, const json_t *object, struct pr_error *err)
{
    return pr_snapshot_copy(context, kind, object, err);
}

static void end_list(void *context, enum pr_kind kind PR_UNUSED, const char *version)
{
    pr_simulation_saw_version(((struct pr_snapshot *)context)->simulation, version);
}

static void set_state(void *context, enum pr_kind kind, enum pr_kind_state state)
{
    struct pr_snapshot *snapshot = context;

    pr_engine_set_kind_state(pr_simulation_engine(snapshot->simulation), kind, state);
}

static void list_groups(struct pr_snapshot *snapshot, struct pr_client *client)
{
    const struct pr_cluster *cluster =
        pr_engine_cluster(pr_simulation_engine(snapshot->simulation));
    struct pr_error why;

    if (pr_provider_snapshot(&snapshot->config->node_groups, client, cluster,
                             &snapshot->listed_groups, &why) == 0)
        return;
    pr_fail_at(&why, "only the nodes that exist are counted");
    pr_snapshot_warn(snapshot, why.text);
}

static int read_with(struct pr_snapshot *snapshot, struct pr_client *client, bool may_be_tenant,
                     struct pr_error *err)
{
    struct pr_informers_sink sink = {
        .context = snapshot, .put = put, .end_list = end_list, .set_state = set_state
    };

    if (!snapshot->namespace_name)
        snapshot->namespace_name = pr_strdup(pr_client_namespace(client));
    pr_client_set_quiet(client, true);
    if (may_be_tenant && has_only_tenants_rights(client))
        return read_namespace(snapshot, client, err);
    if (pr_informers_once(client, &sink, err) != 0 || read_drained_pods(snapshot, client, err) != 0)
        return -1;
    if (pr_snapshot_has_real_provider(snapshot))
        list_groups(snapshot, client);
    return 0;
}

int pr_snapshot_read_cluster(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                             struct pr_error *err)
{
    bool may_be_tenant = !snapshot->decides && !pr_option_given(arguments, "all-namespaces") &&
                         !pr_option_given(arguments, "group-by");
    struct event_base *base = event_base_new();

    if (!base)
        return pr_fail(err, "cannot make an event loop");
    struct pr_client *client = pr_client_open(base, pr_option_value(arguments, "kubeconfig"),
                                              pr_option_value(arguments, "context"), err);
    int rc = client ? read_with(snapshot, client, may_be_tenant, err) : -1;

    pr_client_destroy(client);
    event_base_free(base);
    return rc;
}
