#include "cli/snapshot.h"

#include <stdlib.h>
#include <string.h>

#include "cli/cluster.h"
#include "files/manifest.h"
#include "os/clock.h"

enum {
    MAX_ADDED_NODES = 5000
};

void pr_snapshot_warn(void *context, const char *message)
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

static void see(struct pr_snapshot *snapshot, enum pr_kind kind, const json_t *object,
                bool from_file)
{
    if (snapshot->wanted.seen)
        snapshot->wanted.seen(snapshot->wanted.observer.context, kind, object, from_file);
}

static int add_from_file(void *context, enum pr_kind kind, json_t *object, struct pr_error *err)
{
    struct pr_snapshot *snapshot = context;

    see(snapshot, kind, object, true);
    pr_what_if_see(&snapshot->what_if, kind, object);
    return pr_simulation_add(snapshot->simulation, kind, object, err);
}

/* The caller frees it. A prefix that is no whole name gets the usual domain. */
static char *workload_class(const struct pr_config *config, const struct pr_arguments *arguments)
{
    const char *given = pr_option_value(arguments, "provisioning-class");
    const char *prefix = config->class_count ? config->classes[0].prefix : "";
    bool is_open = !*prefix || strchr(".-", prefix[strlen(prefix) - 1]);

    return given ? pr_strdup(given)
                 : pr_format("%s%s%s", config->class_prefix, prefix,
                             is_open ? "autoscaling.x-k8s.io" : "");
}

static int read_files(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                      struct pr_error *err)
{
    char *class_name =
        snapshot->wanted.takes_workloads ? workload_class(snapshot->config, arguments) : NULL;
    struct pr_manifest_sink sink = { snapshot, add_from_file, pr_snapshot_warn, show_reading,
                                     class_name };
    struct pr_manifests *manifests = pr_manifests_create(&sink, snapshot->namespace_name);
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, "filename") == 0)
            rc = pr_manifests_read_path(manifests, arguments->given[i].value, err);
    for (size_t i = snapshot->wanted.first_file; rc == 0 && i < arguments->operand_count; i++)
        rc = pr_manifests_read_path(manifests, arguments->operands[i], err);
    if (rc == 0)
        rc = pr_manifests_finish(manifests, err);
    pr_manifests_destroy(manifests);
    free(class_name);
    return rc;
}

int pr_snapshot_copy(struct pr_snapshot *snapshot, enum pr_kind kind, const json_t *object,
                     struct pr_error *err)
{
    pr_progress_show(&snapshot->progress, "Read %zu objects of the cluster",
                     ++snapshot->cluster_objects);
    see(snapshot, kind, object, false);
    pr_what_if_see(&snapshot->what_if, kind, object);
    return pr_simulation_copy(snapshot->simulation, kind, object, err);
}

bool pr_snapshot_has_real_provider(const struct pr_snapshot *snapshot)
{
    return snapshot->decides && pr_provider_is_real(snapshot->config->node_groups.type);
}

/* A real provider would buy real nodes, so it only ever lists its groups here. */
static const struct pr_groups_settings *usable_groups(struct pr_snapshot *snapshot)
{
    if (snapshot->decides && snapshot->config->node_groups.type == &pr_pods_provider)
        pr_snapshot_warn(
            snapshot, "only the nodes that exist are counted, since the autoscaler decides what "
                      "is bought; to model it, describe its pools with provider = \"simulated\"");
    if (!pr_snapshot_has_real_provider(snapshot))
        return snapshot->decides ? &snapshot->config->node_groups : NULL;
    if (!snapshot->has_cluster)
        pr_snapshot_warn(snapshot,
                         "only the nodes that exist are counted; to see what would be bought, add "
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

static int read_added_nodes(struct pr_what_if *what_if, const char *value, struct pr_error *err)
{
    size_t length = strcspn(value, "=");
    const char *digits = value[length] ? value + length + 1 : "1";
    long count = digits[strspn(digits, "0123456789")] ? 0 : strtol(digits, NULL, 10);

    if (count < 1 || count > MAX_ADDED_NODES)
        return pr_fail(err, "--add-node %s: the count must be from 1 to %d", value,
                       MAX_ADDED_NODES);
    char *node = pr_strndup(value, length);
    pr_what_if_copy(what_if, node, count);
    free(node);
    return 0;
}

static int read_what_if(struct pr_what_if *what_if, const struct pr_arguments *arguments,
                        struct pr_error *err)
{
    for (size_t i = 0; i < arguments->given_count; i++) {
        const struct pr_given_option *given = &arguments->given[i];

        if (strcmp(given->option->name, "drain") == 0)
            pr_what_if_drain(what_if, given->value);
        else if (strcmp(given->option->name, "add-node") == 0 &&
                 read_added_nodes(what_if, given->value, err) != 0)
            return -1;
    }
    return 0;
}

static int fill(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                struct pr_error *err)
{
    if (!snapshot->has_cluster &&
        (pr_option_given(arguments, "kubeconfig") || pr_option_given(arguments, "context")))
        pr_snapshot_warn(snapshot,
                         "only the files are read, not the cluster; `plan --live` reads both");
    if (create_simulation(snapshot, arguments, err) != 0 ||
        (snapshot->has_cluster && pr_snapshot_read_cluster(snapshot, arguments, err) != 0))
        return -1;
    if (!snapshot->namespace_name)
        snapshot->namespace_name = pr_strdup("default");
    return read_files(snapshot, arguments, err);
}

/* The changes come to a standby, which has counted the bookings that evicted pods must avoid. */
static int start(struct pr_snapshot *snapshot, struct pr_error *err)
{
    struct pr_what_if *what_if = &snapshot->what_if;

    if (!snapshot->decides || (!snapshot->has_cluster && !pr_what_if_is_asked(what_if)))
        return pr_simulation_start(snapshot->simulation, snapshot->decides, err);
    if (pr_simulation_start(snapshot->simulation, false, err) != 0)
        return -1;
    if (snapshot->wanted.before_changes)
        snapshot->wanted.before_changes(snapshot->wanted.observer.context, snapshot);
    if (pr_what_if_apply(what_if, snapshot->simulation, err) != 0)
        return -1;
    for (size_t i = 0; i < json_array_size(what_if->moved); i++)
        see(snapshot, PR_KIND_POD, json_array_get(what_if->moved, i), false);
    return pr_simulation_decide(snapshot->simulation, err);
}

int pr_snapshot_open(struct pr_snapshot *snapshot, const struct pr_arguments *arguments,
                     const struct pr_snapshot_options *wanted, struct pr_error *err)
{
    const char *namespace_name = pr_option_value(arguments, "namespace");
    bool has_files = pr_snapshot_has_files(arguments, wanted->first_file);

    snapshot->wanted = *wanted;
    snapshot->progress = pr_progress_start();
    if (read_what_if(&snapshot->what_if, arguments, err) != 0)
        return -1;
    snapshot->has_cluster = !has_files || pr_option_given(arguments, "live");
    snapshot->decides = has_files || pr_what_if_is_asked(&snapshot->what_if);
    snapshot->namespace_name = namespace_name && *namespace_name ? pr_strdup(namespace_name) : NULL;
    int rc = fill(snapshot, arguments, err) == 0 ? start(snapshot, err) : -1;
    pr_progress_clear(&snapshot->progress);
    return rc;
}

void pr_snapshot_close(struct pr_snapshot *snapshot)
{
    pr_simulation_destroy(snapshot->simulation);
    pr_groups_settings_free(&snapshot->listed_groups);
    pr_what_if_free(&snapshot->what_if);
    pr_classes_destroy(snapshot->classes);
    pr_config_destroy(snapshot->config);
    free(snapshot->namespace_name);
}
