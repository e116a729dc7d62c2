/* The cluster-api provider: follows groups and machines, and reports them to the supply. */
#include "providers/cluster-api/provider.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/log.h"
#include "os/clock.h"

#define PUBLISH_DELAY (PR_SECOND / 20)

/* A restarting API server answers 403 and 404 for a while; that must not make groups vanish. */
#define MISSING_TIME (30 * PR_SECOND)

/* Nodes are not watched here, so they are looked at again while the cluster is in doubt. */
#define CLUSTER_POLL PR_SECOND

/* How long a Machine may name a node that the node watch has not brought yet. */
#define NODE_LAG (30 * PR_SECOND)

static const char *const versions[] = { "v1beta2", "v1beta1" };

char *pr_capi_path(const struct pr_capi *capi, enum pr_capi_kind kind, const json_t *object)
{
    return pr_api_path(capi->view.api_group, versions[capi->informers[kind].version],
                       pr_json_text(object, "metadata.namespace"), pr_capi_kinds[kind].plural,
                       pr_json_text(object, "metadata.name"));
}

static char *collection_path(const struct pr_capi_informer *informer)
{
    return pr_api_path(informer->capi->view.api_group, versions[informer->version],
                       informer->capi->namespace_name, pr_capi_kinds[informer->kind].plural, NULL);
}

bool pr_capi_is_current(const struct pr_capi *capi)
{
    for (size_t i = 0; i < capi->informer_count; i++)
        if (!capi->informers[i].current)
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

/* Returns whether the choice has changed. A cluster that was shown to be this one stays so when
 * its last node has gone. */
static bool choose_cluster(struct pr_capi *capi, const struct pr_cluster *nodes,
                           struct pr_error *why)
{
    bool was_sole = capi->evidence == PR_CLUSTER_SOLE, changed;
    pr_millis now = pr_clock_steady();
    char *key;

    if (capi->view.cluster && capi->evidence == PR_CLUSTER_SHOWN)
        return false;
    capi->evidence = pr_capi_find_cluster(&capi->view, capi->cluster_name, nodes, &key, why);
    if (was_sole)
        capi->trusted_until = now + NODE_LAG;
    if (capi->evidence == PR_CLUSTER_ELSEWHERE &&
        (now >= capi->trusted_until || !pr_same_text(key, capi->view.cluster))) {
        free(key);
        key = NULL;
    }
    if (capi->evidence == PR_CLUSTER_ELSEWHERE || capi->evidence == PR_CLUSTER_UNKNOWN)
        pr_timer_after(capi->cluster_timer, CLUSTER_POLL);
    changed = !pr_same_text(key, capi->view.cluster);
    if (changed && key)
        pr_log(PR_INFO, "node groups are those of Cluster API cluster %s", key);
    free(capi->view.cluster);
    capi->view.cluster = key;
    return changed;
}

static void poll_cluster(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_capi *capi = context;
    const struct pr_cluster *nodes = capi->host.cluster(capi->host.context);

    if (!nodes || choose_cluster(capi, nodes, NULL))
        pr_capi_publish_soon(capi);
}

static void publish_groups(struct pr_capi *capi)
{
    struct pr_group *groups;
    size_t count;

    capi->round++;
    capi->has_reported = true;
    capi->new_complaints = json_object();
    groups = pr_capi_groups(&capi->view, &count);
    json_decref(capi->complaints);
    capi->complaints = capi->new_complaints;
    pr_capi_sweep_lookups(capi, false);
    if (!capi->host.read_only)
        pr_capi_sweep_marks(capi);
    if (pr_capi_lookups_are_in(capi))
        pr_provider_report(&capi->host, groups, count);
    else
        pr_groups_free(groups, count);
}

static void withdraw_groups(struct pr_capi *capi, const char *why)
{
    if (capi->has_reported)
        pr_provider_report(&capi->host, NULL, 0);
    capi->has_reported = false;
    pr_provider_report_outage(&capi->host, why);
}

static void publish(PR_UNUSED evutil_socket_t fd, PR_UNUSED short what, void *context)
{
    struct pr_capi *capi = context;
    const struct pr_cluster *nodes = capi->host.cluster(capi->host.context);
    struct pr_error why;

    capi->timer_set = false;
    if (!pr_capi_is_current(capi)) {
        if (*capi->failure.text)
            pr_provider_report_outage(&capi->host, capi->failure.text);
        return;
    }
    capi->failure.text[0] = '\0';
    if (!capi->informers[PR_CAPI_MACHINE].served || !capi->informers[PR_CAPI_SET].served) {
        pr_provider_report_outage(&capi->host, "Cluster API's machines and machinesets are not "
                                               "served, or may not be read");
    } else if (!nodes) {
        pr_capi_publish_soon(capi);
    } else {
        (void)choose_cluster(capi, nodes, &why);
        const json_t *cluster =
            json_object_get(capi->view.objects[PR_CAPI_CLUSTER], capi->view.cluster);
        bool paused = json_is_true(pr_json_at(cluster, "spec.paused"));

        if (paused)
            pr_fail(&why, "Cluster API cluster %s is paused", capi->view.cluster);
        if (capi->view.cluster ? paused : capi->evidence != PR_CLUSTER_NONE)
            withdraw_groups(capi, why.text);
        else
            publish_groups(capi);
    }
}

static void begin_list(void *context)
{
    struct pr_capi_informer *informer = context;

    json_decref(informer->listing);
    informer->listing = json_object();
}

static void end_list(void *context, PR_UNUSED const char *version)
{
    struct pr_capi_informer *informer = context;

    if (json_object_clear(informer->objects) < 0 ||
        json_object_update(informer->objects, informer->listing) < 0)
        pr_out_of_memory();
    json_decref(informer->listing);
    informer->listing = NULL;
    informer->current = informer->served = true;
    informer->misses = 0;
    pr_capi_publish_soon(informer->capi);
}

static void put(void *context, json_t *object)
{
    struct pr_capi_informer *informer = context;
    char *key = pr_capi_key(object);

    pr_json_set(informer->listing ? informer->listing : informer->objects, key,
                informer->kind == PR_CAPI_MACHINE
                    ? pr_capi_trim_machine(&informer->capi->view, object)
                    : json_incref(object));
    free(key);
    pr_capi_publish_soon(informer->capi);
}

static void removed(void *context, json_t *object)
{
    struct pr_capi_informer *informer = context;
    char *key = pr_capi_key(object);

    (void)json_object_del(informer->objects, key);
    free(key);
    pr_capi_publish_soon(informer->capi);
}

static void stale(void *context, bool is_stale)
{
    struct pr_capi_informer *informer = context;

    if (informer->served)
        informer->current = !is_stale;
    if (!is_stale)
        informer->misses = 0;
    pr_capi_publish_soon(informer->capi);
}

/* Tries the API versions in turn. A kind that none of them serves counts as empty. */
static bool failed(void *context, const struct pr_api_reply *reply)
{
    struct pr_capi_informer *informer = context;
    bool absent = reply->status == PR_HTTP_NOT_FOUND;

    if (informer->served ? reply->status != PR_HTTP_GONE
                         : !absent && reply->status != PR_HTTP_FORBIDDEN) {
        pr_fail(&informer->capi->failure, "cannot read Cluster API's %s: %s",
                pr_capi_kinds[informer->kind].plural, reply->message);
        pr_capi_publish_soon(informer->capi);
    }
    if (!absent && reply->status != PR_HTTP_FORBIDDEN)
        return false;
    if (informer->misses++ == 0)
        informer->missing_since = pr_clock_steady();
    if (absent) {
        char *path;

        informer->version = (informer->version + 1) % PR_COUNT(versions);
        path = collection_path(informer);
        pr_reflector_set_path(informer->reflector, path);
        free(path);
    }
    if (informer->served ? pr_clock_steady() - informer->missing_since >= MISSING_TIME
                         : !informer->current && informer->misses >= PR_COUNT(versions)) {
        (void)json_object_clear(informer->objects);
        informer->served = false;
        informer->current = true;
        pr_capi_publish_soon(informer->capi);
    }
    return absent;
}

static void start_informer(struct pr_capi *capi, enum pr_capi_kind kind, const char *selector)
{
    struct pr_capi_informer *informer = &capi->informers[capi->informer_count++];
    struct pr_reflector_spec spec = {
        .name = pr_capi_kinds[kind].plural,
        .label_selector = selector,
        .calls = { .begin_list = begin_list,
                   .end_list = end_list,
                   .put = put,
                   .remove = removed,
                   .stale = stale,
                   .failed = failed },
        .context = informer,
    };
    char *path;

    *informer = (struct pr_capi_informer){ .capi = capi, .kind = kind, .objects = json_object() };
    spec.path = path = collection_path(informer);
    informer->reflector = pr_reflector_start(capi->client, &spec);
    free(path);
}

static void stop(struct pr_provider *provider)
{
    struct pr_capi *capi = (struct pr_capi *)provider;

    pr_capi_cancel_changes(capi);
    pr_capi_drop_leftovers(capi, true);
    pr_capi_sweep_lookups(capi, true);
    for (size_t i = 0; i < capi->informer_count; i++) {
        pr_reflector_stop(capi->informers[i].reflector);
        json_decref(capi->informers[i].objects);
        json_decref(capi->informers[i].listing);
    }
    if (capi->owns_client)
        pr_client_destroy(capi->client);
    event_free(capi->timer);
    event_free(capi->cluster_timer);
    free(capi->view.cluster);
    json_decref(capi->complaints);
    free(capi->view.api_group);
    free(capi->namespace_name);
    free(capi->cluster_name);
    free(capi->view.default_architecture);
    free(capi);
}

static struct pr_provider *start(const void *own, const struct pr_provider_host *host,
                                 struct pr_error *err)
{
    const struct pr_cluster_api_settings *settings = own;
    struct pr_client *client = host->client;
    struct pr_capi *capi;

    if (settings->kubeconfig &&
        !(client = pr_client_open(host->base, settings->kubeconfig, NULL, err)))
        return NULL;
    capi = pr_alloc(sizeof(*capi));
    capi->host = *host;
    capi->client = client;
    capi->owns_client = settings->kubeconfig != NULL;
    capi->namespace_name = pr_copy_text(settings->namespace_name);
    capi->cluster_name = pr_copy_text(settings->cluster_name);
    capi->timer = pr_timer_create(host->base, publish, capi);
    capi->cluster_timer = pr_timer_create(host->base, poll_cluster, capi);
    capi->view = (struct pr_capi_view){
        .api_group = pr_strdup(settings->api_group ? settings->api_group : "cluster.x-k8s.io"),
        .default_architecture = pr_copy_text(settings->default_architecture),
        .context = capi,
        .infrastructure = pr_capi_infrastructure,
        .complain = complain
    };
    for (enum pr_capi_kind kind = 0; kind < PR_CAPI_KINDS; kind++) {
        bool filtered = kind == PR_CAPI_DEPLOYMENT || kind == PR_CAPI_POOL;

        start_informer(capi, kind, filtered ? settings->selector : NULL);
        capi->view.objects[kind] = capi->informers[kind].objects;
    }
    if (settings->selector) {
        start_informer(capi, PR_CAPI_SET, settings->selector);
        capi->view.selected_sets = capi->informers[PR_CAPI_KINDS].objects;
    }
    return &capi->provider;
}

const struct pr_provider_type pr_cluster_api_provider = {
    .name = "cluster-api",
    .settings_size = sizeof(struct pr_cluster_api_settings),
    .read_config = pr_capi_read_config,
    .same_settings = pr_capi_same_settings,
    .clear_settings = pr_capi_clear_settings,
    .start = start,
    .stop = stop,
    .resize = pr_capi_resize,
    .clean_up = pr_capi_remove_marks,
};
