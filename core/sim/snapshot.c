#include "sim/snapshot.h"

#include <stdlib.h>

#include "files/manifest.h"
#include "kube/blocking.h"
#include "kube/informers.h"

static void see(struct pr_snapshot *snapshot, enum pr_kind kind, const json_t *object,
                bool from_file)
{
    if (snapshot->seen)
        snapshot->seen(snapshot->settings.observer.context, kind, object, from_file);
}

static int add_from_file(void *context, enum pr_kind kind, json_t *object, struct pr_error *err)
{
    struct pr_snapshot *snapshot = context;

    see(snapshot, kind, object, true);
    pr_what_if_see(&snapshot->what_if, kind, object);
    return pr_simulation_add(snapshot->simulation, kind, object, err);
}

static void warn_of_file(void *context, const char *message)
{
    ((const struct pr_snapshot *)context)->warn(message);
}

static void show_reading(void *context, const struct pr_text *text, size_t objects)
{
    const struct pr_snapshot *snapshot = context;

    if (text->size)
        snapshot->progress("Read %zu objects, %zu%% of %s", objects,
                           text->bytes_read * 100 / text->size, text->name);
    else
        snapshot->progress("Read %zu objects, %zu MiB of %s", objects, text->bytes_read >> 20,
                           text->name);
}

static int read_files(struct pr_snapshot *snapshot, struct pr_error *err)
{
    struct pr_manifest_sink sink = { snapshot, add_from_file, warn_of_file, show_reading,
                                     snapshot->workload_class };
    struct pr_manifests *manifests = pr_manifests_create(&sink, snapshot->namespace_name);
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < snapshot->path_count; i++)
        rc = pr_manifests_read_path(manifests, snapshot->paths[i], err);
    if (rc == 0)
        rc = pr_manifests_finish(manifests, err);
    pr_manifests_destroy(manifests);
    return rc;
}

static int add_from_cluster(void *context, enum pr_kind kind, const json_t *object,
                            struct pr_error *err)
{
    struct pr_snapshot *snapshot = context;

    snapshot->progress("Read %zu objects of the cluster", ++snapshot->cluster_objects);
    see(snapshot, kind, object, false);
    pr_what_if_see(&snapshot->what_if, kind, object);
    return pr_simulation_copy(snapshot->simulation, kind, object, err);
}

struct receiver {
    struct pr_snapshot *snapshot;
    enum pr_kind kind;
};

/* As in the informers, one bad object does not stop the others. */
static int receive(void *context, json_t *object, struct pr_error *err)
{
    const struct receiver *receiver = context;

    if (add_from_cluster(receiver->snapshot, receiver->kind, object, err) != 0)
        receiver->snapshot->warn(err->text);
    return 0;
}

static struct pr_listing listing_of(enum pr_kind kind)
{
    const struct pr_kind_info *info = pr_kind_info(kind);

    return (struct pr_listing){ .group = info->group,
                                .version = info->version,
                                .plural = info->plural };
}

/* What the informers cannot do: a list of one namespace or node, with every field. */
static int list_into(struct pr_snapshot *snapshot, enum pr_kind kind, struct pr_listing *listing,
                     struct pr_error *err)
{
    struct receiver receiver = { snapshot, kind };

    listing->visit = receive;
    listing->context = &receiver;
    int rc = pr_client_list(snapshot->client, listing, err);

    if (listing->status == PR_HTTP_NOT_FOUND &&
        (listing->version = pr_kind_info(kind)->old_versions[0]))
        rc = pr_client_list(snapshot->client, listing, err);
    listing->context = NULL;
    pr_simulation_saw_version(snapshot->simulation, listing->resource_version);
    return rc == 0 ? 0 : pr_fail_at(err, "cannot list %s", listing->plural);
}

static bool has_only_tenants_rights(struct pr_client *client)
{
    static const enum pr_kind kinds[] = { PR_KIND_POD, PR_KIND_NODE, PR_KIND_REQUEST };

    for (size_t i = 0; i < PR_COUNT(kinds); i++) {
        struct pr_listing probe = listing_of(kinds[i]);

        if (pr_client_list(client, &probe, NULL) != 0)
            return probe.status == PR_HTTP_FORBIDDEN;
    }
    return false;
}

/* The pods only tell how much of each booking is used, so it can do without them. */
static int read_namespace(struct pr_snapshot *snapshot, struct pr_error *err)
{
    struct pr_listing requests = listing_of(PR_KIND_REQUEST), pods = listing_of(PR_KIND_POD);

    snapshot->one_namespace = true;
    requests.namespace_name = pods.namespace_name = snapshot->namespace_name;
    if (list_into(snapshot, PR_KIND_REQUEST, &requests, err) != 0)
        return -1;
    return list_into(snapshot, PR_KIND_POD, &pods, err) == 0 || pods.status == PR_HTTP_FORBIDDEN
               ? 0
               : -1;
}

/* The informers leave out what only matters for placing a pod, which an evicted one needs. */
static int read_drained_pods(struct pr_snapshot *snapshot, struct pr_error *err)
{
    const char *node;
    json_t *unused;
    int rc = 0;

    json_object_foreach (snapshot->what_if.drained, node, unused) {
        char *selector = pr_format("spec.nodeName=%s", node);
        struct pr_listing pods = listing_of(PR_KIND_POD);

        pods.field_selector = selector;
        if (rc == 0 && json_object_get(snapshot->what_if.nodes, node))
            rc = list_into(snapshot, PR_KIND_POD, &pods, err);
        free(selector);
    }
    return rc;
}

static void end_list(void *context, const char *version)
{
    pr_simulation_saw_version(((struct pr_snapshot *)context)->simulation, version);
}

static int read_cluster(struct pr_snapshot *snapshot, struct pr_error *err)
{
    const struct pr_informers_reader reader = { snapshot, add_from_cluster, end_list };
    const struct pr_groups_settings *groups = snapshot->settings.groups;
    struct pr_error why;

    if (!snapshot->decides && !snapshot->needs_all_namespaces &&
        has_only_tenants_rights(snapshot->client))
        return read_namespace(snapshot, err);
    if (pr_informers_once(snapshot->client, snapshot->engine, &reader, err) != 0 ||
        read_drained_pods(snapshot, err) != 0)
        return -1;
    if (snapshot->decides && pr_provider_is_real(groups->type) &&
        pr_provider_snapshot(groups, snapshot->client, pr_engine_cluster(snapshot->engine),
                             &snapshot->listed_groups, &why) != 0) {
        pr_fail_at(&why, "only the nodes that exist are counted");
        snapshot->warn(why.text);
    }
    return 0;
}

/* A real provider would buy real nodes, so it only ever lists its groups here. */
static const struct pr_groups_settings *usable_groups(const struct pr_snapshot *snapshot)
{
    const struct pr_groups_settings *groups = snapshot->settings.groups;

    if (groups->type == &pr_pods_provider)
        snapshot->warn("only the nodes that exist are counted, since the autoscaler decides what "
                       "is bought; to model it, describe its pools with provider = \"simulated\"");
    if (!pr_provider_is_real(groups->type))
        return groups;
    if (!snapshot->client)
        snapshot->warn("only the nodes that exist are counted; to see what would be bought, add "
                       "--live, or describe the node groups with provider = \"simulated\"");
    return &snapshot->listed_groups;
}

/* The changes come to a standby, which has counted the bookings that evicted pods must avoid. */
static int start(struct pr_snapshot *snapshot, struct pr_error *err)
{
    struct pr_what_if *what_if = &snapshot->what_if;

    if (!snapshot->decides || (!snapshot->client && !pr_what_if_is_asked(what_if)))
        return pr_simulation_start(snapshot->simulation, snapshot->decides, err);
    if (pr_simulation_start(snapshot->simulation, false, err) != 0)
        return -1;
    if (snapshot->before_changes)
        snapshot->before_changes(snapshot->settings.observer.context);
    if (pr_what_if_apply(what_if, snapshot->simulation, err) != 0)
        return -1;
    for (size_t i = 0; i < json_array_size(what_if->moved); i++)
        see(snapshot, PR_KIND_POD, json_array_get(what_if->moved, i), false);
    return pr_simulation_decide(snapshot->simulation, err);
}

int pr_snapshot_open(struct pr_snapshot *snapshot, struct pr_error *err)
{
    struct pr_simulation_settings settings = snapshot->settings;

    snapshot->decides = snapshot->path_count || pr_what_if_is_asked(&snapshot->what_if);
    settings.groups = snapshot->decides ? usable_groups(snapshot) : NULL;
    snapshot->simulation = pr_simulation_create(&settings);
    snapshot->engine = pr_simulation_engine(snapshot->simulation);
    if ((snapshot->client && read_cluster(snapshot, err) != 0) || read_files(snapshot, err) != 0)
        return -1;
    return start(snapshot, err);
}

void pr_snapshot_close(struct pr_snapshot *snapshot)
{
    pr_simulation_destroy(snapshot->simulation);
    pr_groups_settings_free(&snapshot->listed_groups);
}
