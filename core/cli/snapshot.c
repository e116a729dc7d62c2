#include "cli/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "files/manifest.h"
#include "kube/informers.h"
#include "os/clock.h"

static void warn(void *context, const char *message)
{
    struct pr_snapshot *snapshot = context;

    pr_progress_clear(&snapshot->progress);
    (void)pr_complain(PR_EXIT_OK, "warning: %s", message);
}

static void show_reading(void *context, const struct pr_text *text, size_t objects)
{
    struct pr_snapshot *snapshot = context;
    size_t taken = pr_text_bytes_read(text), total = pr_text_bytes_total(text);

    if (total)
        pr_progress_show(&snapshot->progress, "Read %zu objects, %zu%% of %s", objects,
                         taken * 100 / total, pr_text_name(text));
    else
        pr_progress_show(&snapshot->progress, "Read %zu objects, %zu MiB of %s", objects,
                         taken >> 20, pr_text_name(text));
}

static int add_from_file(void *context, enum pr_kind kind, json_t *object, struct pr_error *err)
{
    const struct pr_snapshot *snapshot = context;

    if (snapshot->wanted.asked && pr_kind_info(kind)->is_request)
        snapshot->wanted.asked(snapshot->wanted.observer.context, kind, object);
    return pr_simulation_add(snapshot->simulation, kind, object, err);
}

static int read_files(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                      struct pr_error *err)
{
    struct pr_manifest_sink sink = { snapshot, add_from_file, warn, show_reading };
    struct pr_manifests *manifests = pr_manifests_create(&sink, snapshot->namespace_name);
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, "filename") == 0)
            rc = pr_manifests_read_path(manifests, arguments->given[i].value, err);
    for (size_t i = snapshot->wanted.first_file; rc == 0 && i < arguments->operand_count; i++)
        rc = pr_manifests_read_path(manifests, arguments->operands[i], err);
    pr_manifests_destroy(manifests);
    return rc;
}

static int add_from_cluster(void *context, enum pr_kind kind, const json_t *object,
                            struct pr_error *err)
{
    struct pr_snapshot *snapshot = context;

    pr_progress_show(&snapshot->progress, "Read %zu objects of the cluster",
                     ++snapshot->cluster_objects);
    return pr_simulation_copy(snapshot->simulation, kind, object, err);
}

static void end_cluster_list(void *context, enum pr_kind kind PR_UNUSED, const char *version)
{
    pr_simulation_saw_version(((struct pr_snapshot *)context)->simulation, version);
}

static void set_kind_state(void *context, enum pr_kind kind, enum pr_kind_state state)
{
    struct pr_snapshot *snapshot = context;

    pr_engine_set_kind_state(pr_simulation_engine(snapshot->simulation), kind, state);
}

static bool has_real_provider(const struct pr_snapshot *snapshot)
{
    return snapshot->from_files && pr_provider_is_real(snapshot->config->node_groups.type);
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
    warn(snapshot, why.text);
}

static int read_cluster(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                        struct pr_error *err)
{
    struct pr_informers_sink sink = { .context = snapshot,
                                      .put = add_from_cluster,
                                      .end_list = end_cluster_list,
                                      .set_state = set_kind_state };
    struct event_base *base = event_base_new();

    if (!base)
        return pr_fail(err, "cannot make an event loop");
    struct pr_client *client = pr_client_open(base, pr_option_value(arguments, "kubeconfig"),
                                              pr_option_value(arguments, "context"), err);
    int rc = client ? pr_informers_once(client, &sink, err) : -1;

    if (rc == 0 && has_real_provider(snapshot))
        list_groups(snapshot, client);
    if (rc == 0 && !snapshot->namespace_name)
        snapshot->namespace_name = pr_strdup(pr_client_namespace(client));
    pr_client_destroy(client);
    event_base_free(base);
    return rc;
}

/* A real provider would buy real nodes, so it only ever lists its groups here. */
static const struct pr_groups_settings *usable_groups(struct pr_snapshot *snapshot)
{
    if (snapshot->from_files && snapshot->config->node_groups.type == &pr_pods_provider)
        warn(snapshot, "only the nodes that exist are counted, since the autoscaler decides what "
                       "is bought; to model it, describe its pools with provider = \"simulated\"");
    if (!has_real_provider(snapshot))
        return snapshot->from_files ? &snapshot->config->node_groups : NULL;
    if (!snapshot->wanted.with_cluster)
        warn(snapshot, "only the nodes that exist are counted; to see what would be bought, add "
                       "--live, or describe the node groups with provider = \"simulated\"");
    return &snapshot->listed_groups;
}

static int create_simulation(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                             struct pr_error *err)
{
    const char *given = pr_option_value(arguments, "now");
    pr_millis now = pr_clock_now().wall;

    if (given && pr_time_parse(given, &now, err) != 0)
        return pr_fail_at(err, "--now");
    snapshot->config = pr_config_for(arguments, err);
    snapshot->classes = snapshot->config ? pr_config_load_classes(snapshot->config, err) : NULL;
    if (!snapshot->classes)
        return -1;
    snapshot->simulation = pr_simulation_create(&(struct pr_simulation_settings){
        .engine = pr_config_engine_settings(snapshot->config, snapshot->classes),
        .groups = usable_groups(snapshot),
        .now = now - now % PR_SECOND, /* as stored times are, so that ten minutes show as 10m */
        .late_arrivals = snapshot->wanted.late_arrivals,
        .observer = snapshot->wanted.observer,
    });
    return 0;
}

bool pr_snapshot_has_files(const struct pr_arguments *arguments, size_t first_file)
{
    return arguments->operand_count > first_file || pr_option_given(arguments, "filename");
}

static int fill(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                struct pr_error *err)
{
    bool with_cluster = snapshot->wanted.with_cluster || !snapshot->from_files;

    if (!with_cluster &&
        (pr_option_given(arguments, "kubeconfig") || pr_option_given(arguments, "context")))
        warn(snapshot, "only the files are read, not the cluster; `plan --live` reads both");
    if (create_simulation(snapshot, arguments, err) != 0 ||
        (with_cluster && read_cluster(snapshot, arguments, err) != 0))
        return -1;
    if (!snapshot->namespace_name)
        snapshot->namespace_name = pr_strdup("default");
    return read_files(snapshot, arguments, err);
}

int pr_snapshot_open(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                     const struct pr_snapshot_options *wanted, struct pr_error *err)
{
    const char *namespace_name = pr_option_value(arguments, "namespace");

    snapshot->wanted = *wanted;
    snapshot->progress = pr_progress_start();
    snapshot->from_files = pr_snapshot_has_files(arguments, wanted->first_file);
    snapshot->namespace_name = namespace_name && *namespace_name ? pr_strdup(namespace_name) : NULL;
    int rc = fill(snapshot, arguments, err);
    if (rc == 0)
        rc = pr_simulation_start(snapshot->simulation, snapshot->from_files, err);
    pr_progress_clear(&snapshot->progress);
    return rc;
}

void pr_snapshot_close(struct pr_snapshot *snapshot)
{
    pr_simulation_destroy(snapshot->simulation);
    pr_groups_settings_free(&snapshot->listed_groups);
    pr_classes_destroy(snapshot->classes);
    pr_config_destroy(snapshot->config);
    free(snapshot->namespace_name);
}
