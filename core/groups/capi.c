/* The cluster-api provider: follows groups and machines, and reports them to the supply. */
#include "groups/capi.h"

#include <stdlib.h>

#include "base/json.h"
#include "kube/clock.h"

#define PUBLISH_DELAY (PR_SECOND / 20)

/* A restarting API server answers 403 and 404 for a while; that must not make groups vanish. */
#define MISSING_TIME (30 * PR_SECOND)

static const char *const versions[] = { "v1beta2", "v1beta1" };

char *pr_capi_path(const struct pr_capi *capi, enum pr_capi_kind kind, const json_t *object)
{
    return pr_api_path(capi->api_group, versions[capi->feeds[kind].version],
                       pr_json_text(object, "metadata.namespace"), pr_capi_plurals[kind],
                       pr_json_text(object, "metadata.name"));
}

static char *collection_path(const struct pr_capi_feed *feed)
{
    return pr_api_path(feed->capi->api_group, versions[feed->version], feed->capi->namespace_name,
                       pr_capi_plurals[feed->kind], NULL);
}

bool pr_capi_is_current(const struct pr_capi *capi)
{
    for (size_t i = 0; i < capi->feed_count; i++)
        if (!capi->feeds[i].current)
            return false;
    return true;
}

void pr_capi_publish_soon(struct pr_capi *capi)
{
    if (!capi->timer_set)
        pr_timer_after(capi->timer, PUBLISH_DELAY);
    capi->timer_set = true;
}

static void complain(void *context, const char *message)
{
    struct pr_capi *capi = context;

    pr_complain_once(capi->complaints, capi->new_complaints, message);
}

static bool is_selected(void *context, enum pr_capi_kind kind, const char *key)
{
    const struct pr_capi *capi = context;

    return kind != PR_CAPI_SET || json_object_get(capi->feeds[PR_CAPI_KINDS].objects, key);
}

static void publish(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_capi *capi = context;
    struct pr_group *groups = NULL;
    size_t count = 0;

    capi->timer_set = false;
    if (!pr_capi_is_current(capi))
        return;
    capi->round++;
    capi->new_complaints = json_object();
    if (capi->feeds[PR_CAPI_MACHINE].served && capi->feeds[PR_CAPI_SET].served)
        groups = pr_capi_groups(&capi->view, &count);
    else
        complain(capi, "there are no node groups: Cluster API's machines and machinesets are not "
                       "served, or may not be read");
    json_decref(capi->complaints);
    capi->complaints = capi->new_complaints;
    pr_capi_sweep_lookups(capi, false);
    if (!pr_capi_lookups_are_in(capi)) {
        pr_groups_free(groups, count);
        return;
    }
    pr_supply_set_groups(capi->host.supply, groups, count);
    capi->host.wake(capi->host.context);
}

static void begin_list(void *context)
{
    struct pr_capi_feed *feed = context;

    json_decref(feed->listing);
    feed->listing = json_object();
}

static void end_list(void *context, PR_UNUSED const char *version)
{
    struct pr_capi_feed *feed = context;

    if (json_object_clear(feed->objects) < 0 ||
        json_object_update(feed->objects, feed->listing) < 0)
        pr_out_of_memory();
    json_decref(feed->listing);
    feed->listing = NULL;
    feed->current = feed->served = true;
    feed->misses = 0;
    pr_capi_publish_soon(feed->capi);
}

static void put(void *context, json_t *object)
{
    struct pr_capi_feed *feed = context;
    char *key = pr_capi_key(object);

    pr_json_set(feed->listing ? feed->listing : feed->objects, key,
                feed->kind == PR_CAPI_MACHINE ? pr_capi_trim_machine(&feed->capi->view, object)
                                              : json_incref(object));
    free(key);
    pr_capi_publish_soon(feed->capi);
}

static void removed(void *context, json_t *object)
{
    struct pr_capi_feed *feed = context;
    char *key = pr_capi_key(object);

    (void)json_object_del(feed->objects, key);
    free(key);
    pr_capi_publish_soon(feed->capi);
}

static void stale(void *context, bool is_stale)
{
    struct pr_capi_feed *feed = context;

    if (feed->served)
        feed->current = !is_stale;
    if (!is_stale)
        feed->misses = 0;
    pr_capi_publish_soon(feed->capi);
}

/* Tries the API versions in turn. A kind that none of them serves counts as empty. */
static bool failed(void *context, const struct pr_api_reply *reply)
{
    struct pr_capi_feed *feed = context;
    bool absent = reply->status == PR_HTTP_NOT_FOUND;

    if (!absent && reply->status != PR_HTTP_FORBIDDEN)
        return false;
    if (feed->misses++ == 0)
        feed->missing_since = pr_clock_steady();
    if (absent) {
        char *path;

        feed->version = (feed->version + 1) % PR_COUNT(versions);
        path = collection_path(feed);
        pr_watch_set_path(feed->watch, path);
        free(path);
    }
    if (feed->served ? pr_clock_steady() - feed->missing_since >= MISSING_TIME
                     : !feed->current && feed->misses >= PR_COUNT(versions)) {
        (void)json_object_clear(feed->objects);
        feed->served = false;
        feed->current = true;
        pr_capi_publish_soon(feed->capi);
    }
    return absent;
}

static void start_feed(struct pr_capi *capi, enum pr_capi_kind kind, const char *selector)
{
    struct pr_capi_feed *feed = &capi->feeds[capi->feed_count++];
    struct pr_watch_spec spec = {
        .name = pr_capi_plurals[kind],
        .label_selector = selector,
        .calls = { .begin_list = begin_list,
                   .end_list = end_list,
                   .put = put,
                   .remove = removed,
                   .stale = stale,
                   .failed = failed },
        .context = feed,
    };
    char *path;

    *feed = (struct pr_capi_feed){ .capi = capi, .kind = kind, .objects = json_object() };
    spec.path = path = collection_path(feed);
    feed->watch = pr_watch_start(capi->client, &spec);
    free(path);
}

/* The watches bring every change unasked. */
static void refresh(PR_UNUSED void *context)
{
}

static void stop(struct pr_provider *provider)
{
    struct pr_capi *capi = (struct pr_capi *)provider;

    pr_capi_cancel_changes(capi);
    pr_capi_sweep_lookups(capi, true);
    for (size_t i = 0; i < capi->feed_count; i++) {
        pr_watch_stop(capi->feeds[i].watch);
        json_decref(capi->feeds[i].objects);
        json_decref(capi->feeds[i].listing);
    }
    if (capi->owns_client)
        pr_client_destroy(capi->client);
    event_free(capi->timer);
    json_decref(capi->complaints);
    free(capi->api_group);
    free(capi->namespace_name);
    free(capi->cluster_name);
    free(capi->view.default_architecture);
    free(capi);
}

struct pr_provider *pr_cluster_api_start(const struct pr_cluster_api_settings *settings,
                                         const struct pr_provider_host *host, struct pr_error *err)
{
    struct pr_client *client = host->client;
    struct pr_capi *capi;

    if (settings->kubeconfig &&
        !(client = pr_client_open(host->base, settings->kubeconfig, NULL, err)))
        return NULL;
    capi = pr_alloc(sizeof(*capi));
    capi->provider.stop = stop;
    capi->host = *host;
    capi->client = client;
    capi->owns_client = settings->kubeconfig != NULL;
    capi->api_group = pr_strdup(settings->api_group ? settings->api_group : "cluster.x-k8s.io");
    capi->namespace_name = pr_copy_text(settings->namespace_name);
    capi->cluster_name = pr_copy_text(settings->cluster_name);
    capi->timer = pr_timer_create(host->base, publish, capi);
    capi->view =
        (struct pr_capi_view){ .api_group = capi->api_group,
                               .cluster_name = capi->cluster_name,
                               .default_architecture = pr_copy_text(settings->default_architecture),
                               .context = capi,
                               .infrastructure = pr_capi_infrastructure,
                               .is_selected = settings->selector ? is_selected : NULL,
                               .complain = complain };
    for (enum pr_capi_kind kind = 0; kind < PR_CAPI_KINDS; kind++) {
        bool filtered = kind == PR_CAPI_DEPLOYMENT || kind == PR_CAPI_POOL;

        start_feed(capi, kind, filtered ? settings->selector : NULL);
        capi->view.objects[kind] = capi->feeds[kind].objects;
    }
    if (settings->selector)
        start_feed(capi, PR_CAPI_SET, settings->selector);
    pr_supply_connect(host->supply, &(struct pr_provider_calls){ capi, pr_capi_resize, refresh });
    return &capi->provider;
}
