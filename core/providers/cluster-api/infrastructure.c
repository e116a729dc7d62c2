/* Fetches infrastructure templates, whose kinds are each infrastructure provider's own. */
#include "providers/cluster-api/provider.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/json.h"
#include "base/log.h"
#include "os/clock.h"

#define FETCH_TIME (5 * PR_SECOND)
#define LONGEST_PAUSE (5 * PR_MINUTE)

struct pr_capi_lookup {
    struct pr_capi *capi;
    char *key;
    char *api_group;
    bool discovers; /* the reference names no version */
    char *namespace_name;
    char *plural;
    char *name;
    json_t *versions; /* as discovery lists them */
    size_t tried;
    json_t *status;
    bool answered;
    unsigned fetches;
    uint64_t round;
    struct pr_exchange *exchange;
    struct event *timer;
    UT_hash_handle hh;
};

static void get(struct pr_capi_lookup *lookup, char *path,
                void (*done)(void *, const struct pr_api_reply *))
{
    lookup->exchange =
        pr_client_send(lookup->capi->client,
                       &(struct pr_api_request){
                           .path = path, .timeout = FETCH_TIME, .done = done, .context = lookup });
    free(path);
}

/* Its controller fills the capacity in some time after the template is made, so look again soon. */
static void finish(struct pr_capi_lookup *lookup, const struct pr_api_reply *reply)
{
    if (!pr_api_succeeded(reply) && !lookup->answered)
        pr_log(PR_INFO, "infrastructure template %s cannot be read, so annotations alone serve: %s",
               lookup->key, reply->message);
    lookup->exchange = NULL;
    lookup->answered = true;
    pr_timer_after(lookup->timer, pr_json_at(lookup->status, "capacity")
                                      ? LONGEST_PAUSE
                                      : pr_backoff(++lookup->fetches + 2, PR_MINUTE));
    pr_capi_publish_soon(lookup->capi);
}

static void fetched(void *context, const struct pr_api_reply *reply);

static bool try_next_version(struct pr_capi_lookup *lookup)
{
    const char *version =
        pr_json_text(json_array_get(lookup->versions, lookup->tried++), "version");

    if (version)
        get(lookup,
            pr_api_path(lookup->api_group, version, lookup->namespace_name, lookup->plural,
                        lookup->name),
            fetched);
    return version != NULL;
}

static void fetched(void *context, const struct pr_api_reply *reply)
{
    struct pr_capi_lookup *lookup = context;
    json_t *template = pr_api_json(reply);

    if (reply->status == PR_HTTP_NOT_FOUND && try_next_version(lookup))
        return;
    if (template) {
        json_decref(lookup->status);
        lookup->status = json_incref(pr_json_at(template, "status"));
        json_decref(template);
    }
    finish(lookup, reply);
}

static void discovered(void *context, const struct pr_api_reply *reply)
{
    struct pr_capi_lookup *lookup = context;
    json_t *api_group = pr_api_json(reply);

    json_decref(lookup->versions);
    lookup->versions = json_incref(pr_json_at(api_group, "versions"));
    json_decref(api_group);
    if (!try_next_version(lookup))
        finish(lookup, reply);
}

static void fetch(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_capi_lookup *lookup = context;
    struct pr_buffer path = { 0 };

    lookup->tried = 0;
    if (!lookup->discovers) {
        (void)try_next_version(lookup);
        return;
    }
    pr_buffer_puts(&path, "/apis/");
    pr_api_add_escaped(&path, lookup->api_group);
    get(lookup, pr_buffer_take(&path), discovered);
}

static struct pr_capi_lookup *start_lookup(struct pr_capi *capi, const char *key,
                                           const char *namespace_name, const json_t *ref)
{
    const char *api = pr_json_text_or(ref, "apiGroup", pr_json_text(ref, "apiVersion"));
    struct pr_capi_lookup *lookup = pr_alloc(sizeof(*lookup));
    size_t length = strcspn(api, "/");

    lookup->capi = capi;
    lookup->key = pr_strdup(key);
    lookup->api_group = pr_strndup(api, length);
    lookup->discovers = !api[length] || !api[length + 1];
    lookup->versions = lookup->discovers ? NULL : json_pack("[{ss}]", "version", api + length + 1);
    lookup->namespace_name = pr_strdup(namespace_name);
    lookup->name = pr_strdup(pr_json_text(ref, "name"));
    lookup->plural = pr_format("%ss", pr_json_text(ref, "kind"));
    for (char *c = lookup->plural; *c; c++)
        *c = (char)tolower((unsigned char)*c);
    lookup->timer = pr_timer_create(capi->host.base, fetch, lookup);
    pr_timer_after(lookup->timer, 0);
    HASH_ADD_KEYPTR(hh, capi->lookups, lookup->key, strlen(lookup->key), lookup);
    return lookup;
}

const json_t *pr_capi_infrastructure(void *context, const char *namespace_name, const json_t *ref)
{
    const char *api = pr_json_text_or(ref, "apiGroup", pr_json_text_or(ref, "apiVersion", ""));
    const char *kind = pr_json_text_or(ref, "kind", ""), *name = pr_json_text_or(ref, "name", "");
    struct pr_capi *capi = context;
    struct pr_capi_lookup *lookup;
    char *key;

    if (!*api || !*kind || !*name)
        return NULL;
    key = pr_format("%s %s %s/%s", api, kind, namespace_name, name);
    HASH_FIND_STR(capi->lookups, key, lookup);
    if (!lookup)
        lookup = start_lookup(capi, key, namespace_name, ref);
    free(key);
    lookup->round = capi->round;
    return lookup->status;
}

bool pr_capi_lookups_are_in(const struct pr_capi *capi)
{
    for (const struct pr_capi_lookup *lookup = capi->lookups; lookup; lookup = lookup->hh.next)
        if (!lookup->answered)
            return false;
    return true;
}

void pr_capi_sweep_lookups(struct pr_capi *capi, bool all)
{
    struct pr_capi_lookup *lookup, *next;

    HASH_ITER (hh, capi->lookups, lookup, next) {
        if (!all && lookup->round == capi->round)
            continue;
        /* NOLINTNEXTLINE(clang-analyzer-unix.Malloc): HASH_DEL moves the head */
        HASH_DEL(capi->lookups, lookup);
        pr_exchange_cancel(lookup->exchange);
        event_free(lookup->timer);
        json_decref(lookup->versions);
        json_decref(lookup->status);
        free(lookup->key);
        free(lookup->api_group);
        free(lookup->namespace_name);
        free(lookup->plural);
        free(lookup->name);
        free(lookup);
    }
}
