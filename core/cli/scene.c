#include "cli/scene.h"

#include <stdlib.h>
#include <string.h>

#include "files/manifest.h"
#include "kube/clock.h"
#include "kube/feed.h"

static void warn(void *context, const char *message)
{
    struct pr_scene *scene = context;

    pr_progress_clear(&scene->progress);
    (void)pr_complain(PR_EXIT_OK, "warning: %s", message);
}

static void show_reading(void *context, const struct pr_text *text, size_t objects)
{
    struct pr_scene *scene = context;
    size_t taken = pr_text_bytes_read(text), total = pr_text_bytes_total(text);

    if (total)
        pr_progress_show(&scene->progress, "Read %zu objects, %zu%% of %s", objects,
                         taken * 100 / total, pr_text_name(text));
    else
        pr_progress_show(&scene->progress, "Read %zu objects, %zu MiB of %s", objects, taken >> 20,
                         pr_text_name(text));
}

static int add_from_file(void *context, enum pr_kind kind, json_t *object, struct pr_error *err)
{
    const struct pr_scene *scene = context;

    if (scene->wishes.asked && (kind == PR_KIND_REQUEST || kind == PR_KIND_RESERVATION))
        scene->wishes.asked(scene->wishes.observer.context, kind, object);
    return pr_simulation_add(scene->simulation, kind, object, err);
}

static int read_files(struct pr_scene *scene, const struct pr_arguments *arguments,
                      struct pr_error *err)
{
    struct pr_manifest_sink sink = { scene, add_from_file, warn, show_reading };
    struct pr_manifests *manifests = pr_manifests_create(&sink, scene->namespace_name);
    int rc = 0;

    for (size_t i = 0; rc == 0 && i < arguments->given_count; i++)
        if (strcmp(arguments->given[i].option->name, "filename") == 0)
            rc = pr_manifests_read_path(manifests, arguments->given[i].value, err);
    for (size_t i = scene->wishes.first_file; rc == 0 && i < arguments->operand_count; i++)
        rc = pr_manifests_read_path(manifests, arguments->operands[i], err);
    pr_manifests_destroy(manifests);
    return rc;
}

static int add_from_cluster(void *context, enum pr_kind kind, const json_t *object,
                            struct pr_error *err)
{
    struct pr_scene *scene = context;

    pr_progress_show(&scene->progress, "Read %zu objects of the cluster", ++scene->cluster_objects);
    return pr_simulation_copy(scene->simulation, kind, object, err);
}

static void end_cluster_list(void *context, enum pr_kind kind PR_UNUSED, const char *version)
{
    pr_simulation_saw_version(((struct pr_scene *)context)->simulation, version);
}

static void set_kind_state(void *context, enum pr_kind kind, enum pr_kind_state state)
{
    struct pr_scene *scene = context;

    pr_engine_set_kind_state(pr_simulation_engine(scene->simulation), kind, state);
}

static bool has_real_provider(const struct pr_scene *scene)
{
    enum pr_provider_kind provider = scene->config->node_groups.provider;

    return scene->from_files && provider != PR_PROVIDER_NONE && provider != PR_PROVIDER_SIMULATED;
}

static void list_groups(struct pr_scene *scene, struct pr_client *client)
{
    const struct pr_cluster *cluster = pr_engine_cluster(pr_simulation_engine(scene->simulation));
    struct pr_error why;

    if (pr_provider_snapshot(&scene->config->node_groups, client, cluster, &scene->listed_groups,
                             &why) == 0)
        return;
    pr_fail_at(&why, "only the nodes that exist are counted");
    warn(scene, why.text);
}

static int read_cluster(struct pr_scene *scene, const struct pr_arguments *arguments,
                        struct pr_error *err)
{
    struct pr_feed_sink sink = { .context = scene,
                                 .put = add_from_cluster,
                                 .end_list = end_cluster_list,
                                 .set_state = set_kind_state };
    struct event_base *base = event_base_new();

    if (!base)
        return pr_fail(err, "cannot make an event loop");
    struct pr_client *client = pr_client_open(base, pr_option_value(arguments, "kubeconfig"),
                                              pr_option_value(arguments, "context"), err);
    int rc = client ? pr_feed_once(client, &sink, err) : -1;

    if (rc == 0 && has_real_provider(scene))
        list_groups(scene, client);
    if (rc == 0 && !scene->namespace_name)
        scene->namespace_name = pr_strdup(pr_client_namespace(client));
    pr_client_destroy(client);
    event_base_free(base);
    return rc;
}

/* A real provider would buy real nodes, so it only ever lists its groups here. */
static const struct pr_groups_settings *usable_groups(struct pr_scene *scene)
{
    if (!has_real_provider(scene))
        return scene->from_files ? &scene->config->node_groups : NULL;
    if (!scene->wishes.with_cluster)
        warn(scene, "only the nodes that exist are counted; to see what would be bought, add "
                    "--live, or describe the node groups with provider = \"simulated\"");
    return &scene->listed_groups;
}

static int create_simulation(struct pr_scene *scene, const struct pr_arguments *arguments,
                             struct pr_error *err)
{
    const char *given = pr_option_value(arguments, "now");
    pr_millis now = pr_clock_now().wall;

    if (given && pr_time_parse(given, &now, err) != 0)
        return pr_fail_at(err, "--now");
    scene->config = pr_config_for(arguments, err);
    scene->classes = scene->config ? pr_config_load_classes(scene->config, err) : NULL;
    if (!scene->classes)
        return -1;
    scene->simulation = pr_simulation_create(&(struct pr_simulation_settings){
        .engine = pr_config_engine_settings(scene->config, scene->classes),
        .groups = usable_groups(scene),
        .now = now - now % PR_SECOND, /* as stored times are, so that ten minutes show as 10m */
        .late_arrivals = scene->wishes.late_arrivals,
        .observer = scene->wishes.observer,
    });
    return 0;
}

bool pr_scene_has_files(const struct pr_arguments *arguments, size_t first_file)
{
    return arguments->operand_count > first_file || pr_option_given(arguments, "filename");
}

static int fill(struct pr_scene *scene, const struct pr_arguments *arguments, struct pr_error *err)
{
    bool with_cluster = scene->wishes.with_cluster || !scene->from_files;

    if (!with_cluster &&
        (pr_option_given(arguments, "kubeconfig") || pr_option_given(arguments, "context")))
        warn(scene, "only the files are read, not the cluster; `plan --live` reads both");
    if (create_simulation(scene, arguments, err) != 0 ||
        (with_cluster && read_cluster(scene, arguments, err) != 0))
        return -1;
    if (!scene->namespace_name)
        scene->namespace_name = pr_strdup("default");
    return read_files(scene, arguments, err);
}

int pr_scene_open(struct pr_scene *scene, const struct pr_arguments *arguments,
                  const struct pr_scene_wishes *wishes, struct pr_error *err)
{
    const char *namespace_name = pr_option_value(arguments, "namespace");

    scene->wishes = *wishes;
    scene->progress = pr_progress_start();
    scene->from_files = pr_scene_has_files(arguments, wishes->first_file);
    scene->namespace_name = namespace_name && *namespace_name ? pr_strdup(namespace_name) : NULL;
    int rc = fill(scene, arguments, err);
    if (rc == 0)
        rc = pr_simulation_start(scene->simulation, scene->from_files, err);
    pr_progress_clear(&scene->progress);
    return rc;
}

void pr_scene_close(struct pr_scene *scene)
{
    pr_simulation_destroy(scene->simulation);
    pr_groups_settings_free(&scene->listed_groups);
    pr_classes_destroy(scene->classes);
    pr_config_destroy(scene->config);
    free(scene->namespace_name);
}
