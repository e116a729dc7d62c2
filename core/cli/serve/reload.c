/* Reloading the configuration of `provreq serve`, on SIGHUP or when the file changes. */
#include <string.h>

#include "base/metrics.h"
#include "cli/serve/serve.h"
#include "os/clock.h"

static const struct pr_metric reloads = {
    .name = "provreq_config_reloads_total",
    .help = "Reloads of the configuration, by result: ok or error.",
    .type = PR_COUNTER,
    .labels = { "result" },
};

static const struct pr_metric reload_failed = {
    .name = "provreq_config_reload_failed",
    .help = "1 if the last reload failed, so that an older configuration is in force.",
    .type = PR_GAUGE,
};

static bool same_listener(const struct pr_http_settings *a, const struct pr_http_settings *b)
{
    return pr_same_text(a->listen, b->listen) && pr_same_text(a->tls_cert, b->tls_cert) &&
           pr_same_text(a->tls_key, b->tls_key) && pr_same_text(a->client_ca, b->client_ca);
}

static void warn_of_restart(const struct pr_config *old, const struct pr_config *new)
{
    const struct {
        const char *key;
        bool same;
    } settings[] = {
        { "class_prefix", pr_same_text(old->class_prefix, new->class_prefix) },
        { "expendable_priority_cutoff", old->expendable_cutoff == new->expendable_cutoff },
        { "listen", same_listener(&old->health, &new->health) },
        { "extender", same_listener(&old->extender, &new->extender) },
        { "node_groups", pr_groups_settings_equal(&old->node_groups, &new->node_groups) },
        { "timings", memcmp(&old->timings, &new->timings, sizeof(old->timings)) == 0 },
    };

    for (size_t i = 0; i < PR_COUNT(settings); i++)
        if (!settings[i].same)
            pr_log(PR_WARNING, "%s has changed, which needs a restart", settings[i].key);
}

static int apply(struct pr_serve *serve, const struct pr_config *config, struct pr_error *err)
{
    struct pr_classes *old = serve->classes, *classes = pr_config_load_classes(config, err);

    if (!classes)
        return -1;
    struct pr_engine_settings settings = pr_config_engine_settings(config, classes);
    settings.class_prefix = serve->config->class_prefix;
    pr_engine_reconfigure(serve->engine, &settings);
    serve->classes = classes;
    pr_serve_follow_plugins(serve);
    pr_classes_destroy(old);
    pr_informers_want(serve->informers,
                      config->reservations.enabled ? PR_KIND_BIT(PR_KIND_RESERVATION) : 0);
    pr_logging_configure(serve->arguments, &config->log);
    warn_of_restart(serve->config, config);
    pr_log(PR_INFO, "reloaded %s: %zu class%s", config->path, config->class_count,
           config->class_count == 1 ? "" : "es");
    return 0;
}

/* Follows links, so the swap of a mounted ConfigMap shows as another file. */
static struct stat state_of(const char *path)
{
    struct stat state;

    return path && stat(path, &state) == 0 ? state : (struct stat){ 0 };
}

static bool same_state(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino && a->st_size == b->st_size &&
           a->st_ctim.tv_sec == b->st_ctim.tv_sec && a->st_ctim.tv_nsec == b->st_ctim.tv_nsec;
}

void pr_serve_note_config(struct pr_serve *serve)
{
    serve->config_loaded = state_of(pr_option_value(serve->arguments, "config"));
    serve->config_seen = serve->config_loaded;
}

void pr_serve_reload(struct pr_serve *serve)
{
    struct pr_error err;

    pr_serve_note_config(serve);
    /* A pipe would read as empty the second time, and so as the defaults. */
    if (!serve->config->path ||
        (serve->config_loaded.st_mode && !S_ISREG(serve->config_loaded.st_mode))) {
        pr_log(PR_WARNING, "there is no configuration file to reload");
        return;
    }
    struct pr_config *config = pr_config_for(serve->arguments, &err);
    bool failed = !config || apply(serve, config, &err) != 0;

    if (failed)
        pr_log(PR_ERROR, "keeping the old configuration: %s", err.text);
    pr_metric_add(&reloads, PR_LABELS(failed ? "error" : "ok"), 1);
    pr_metric_set(&reload_failed, NULL, failed);
    pr_config_destroy(config);
}

/* Debouncing: the file is read only once it has stayed the same for a poll, as it may be half
 * written. */
static void on_poll(evutil_socket_t fd PR_UNUSED, short what PR_UNUSED, void *context)
{
    struct pr_serve *serve = context;
    struct stat state = state_of(serve->config->path);
    bool settled = same_state(&state, &serve->config_seen);

    serve->config_seen = state;
    if (settled && !same_state(&state, &serve->config_loaded) && !serve->stop_began)
        pr_serve_reload(serve);
    pr_timer_after(serve->config_poll, PR_SECOND);
}

void pr_serve_follow_config(struct pr_serve *serve)
{
    pr_metric_set(&reload_failed, NULL, 0);
    if (!S_ISREG(serve->config_loaded.st_mode))
        return;
    serve->config_poll = pr_timer_create(serve->base, on_poll, serve);
    pr_timer_after(serve->config_poll, PR_SECOND);
}
