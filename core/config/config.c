#include "config/config.h"

#include <libgen.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "config/installation.h"
#include "config/sections.h"
#include "config/syntax.h"
#include "http/address.h"
#include "os/text.h"

#define DEFAULT_LISTEN "127.0.0.1:8085"
#define DEFAULT_KEEP_TIME PR_DAY
#define DEFAULT_PLACEHOLDER_IMAGE "registry.k8s.io/pause:3.10"
#define DEFAULT_MAX_PLACEHOLDERS 2000

/* An empty address turns the listener off. */
static int set_health_address(struct pr_config *config, const char *text, struct pr_error *err)
{
    struct pr_address address;

    if (*text && pr_address_parse(text, &address, err) < 0)
        return -1;
    free(config->health.listen);
    config->health.listen = *text ? pr_strdup(text) : NULL;
    config->health_is_default = false;
    return 0;
}

static int read_listen(const struct pr_section *root, struct pr_config *config)
{
    struct pr_error cause;
    char *text = NULL;
    int rc = pr_section_text(root, "listen", &text);

    if (text && set_health_address(config, text, &cause) < 0)
        rc = pr_section_fail(root, "listen", "%s", cause.text);
    free(text);
    return rc;
}

static int read_node_groups(const struct pr_section *root, struct pr_config *config)
{
    struct pr_section section;

    if (pr_section_child(root, "node_groups", &section) < 0 ||
        (section.group && pr_groups_settings_read(&section, &config->node_groups) < 0))
        return -1;
    config->keep_nodes = config->node_groups.type != NULL;
    return pr_section_bool(root, "keep_nodes", &config->keep_nodes);
}

static bool has_class_for(const struct pr_config *config, const char *class_name)
{
    for (size_t i = 0; i < config->class_count; i++)
        if (pr_starts_with(class_name, config->classes[i].prefix))
            return true;
    return false;
}

static int read_reservations(const struct pr_section *root, struct pr_config *config)
{
    struct pr_section section;

    if (pr_section_child(root, "reservations", &section) < 0 ||
        pr_section_allow(&section, PR_WORDS("enabled", "class", "keep_time")) < 0 ||
        pr_section_bool(&section, "enabled", &config->reservations.enabled) < 0 ||
        pr_config_read_prefix(&section, "class", &config->reservations.class_name) < 0 ||
        pr_section_positive_duration(&section, "keep_time", &config->reservations.keep_time) < 0)
        return -1;
    if (config->reservations.enabled && !has_class_for(config, config->reservations.class_name))
        return pr_section_fail(&section, "class",
                               "the class \"%s\" begins with no prefix in \"classes\"",
                               config->reservations.class_name);
    return 0;
}

/* Whoever reaches the extender can have pods bound, so off loopback it must know its caller. */
static int check_extender(const struct pr_section *section, const struct pr_http_settings *extender)
{
    struct pr_address address;
    struct pr_error cause;

    if (pr_address_parse(extender->listen, &address, &cause) < 0)
        return pr_section_fail(section, "listen", "%s", cause.text);
    if (extender->tls_cert && extender->tls_key && extender->client_ca)
        return 0;
    if (!pr_address_is_loopback(&address))
        return pr_section_fail(section, "listen",
                               "beyond loopback, tls_cert, tls_key and client_ca are all required");
    if (extender->tls_cert || extender->tls_key || extender->client_ca)
        return pr_section_fail(section, NULL,
                               "set all of tls_cert, tls_key and client_ca, or none");
    return 0;
}

static int read_extender(const struct pr_section *root, struct pr_http_settings *extender)
{
    struct pr_section section;

    if (pr_section_child(root, "extender", &section) < 0)
        return -1;
    if (!section.group)
        return 0;
    if (pr_section_allow(&section, PR_WORDS("listen", "tls_cert", "tls_key", "client_ca")) < 0 ||
        pr_section_require(&section, "listen") < 0 ||
        pr_section_text(&section, "listen", &extender->listen) < 0 ||
        pr_section_path(&section, "tls_cert", &extender->tls_cert) < 0 ||
        pr_section_path(&section, "tls_key", &extender->tls_key) < 0 ||
        pr_section_path(&section, "client_ca", &extender->client_ca) < 0)
        return -1;
    return check_extender(&section, extender);
}

/* The default method follows from the node groups and the extender, so those are read first. */
static int read_holds(const struct pr_section *root, struct pr_config *config)
{
    static const enum pr_hold_method methods[] = { PR_HOLD_BY_PODS, PR_HOLD_BY_EXTENDER,
                                                   PR_HOLD_BY_NOTHING };
    bool buys_by_pods = config->node_groups.type == &pr_pods_provider;
    struct pr_section section;
    int chosen = -1;

    if (pr_section_child(root, "holds", &section) < 0 ||
        pr_section_allow(&section, PR_WORDS("method", "image", "max_placeholders")) < 0 ||
        pr_section_choice(&section, "method", PR_WORDS("pods", "extender", "none"), &chosen) < 0 ||
        pr_section_name(&section, "image", &config->holds.image) < 0 ||
        pr_section_integer(&section, "max_placeholders", 1, INT32_MAX,
                           &config->holds.max_placeholders) < 0)
        return -1;
    config->holds.method = chosen >= 0               ? methods[chosen]
                           : buys_by_pods            ? PR_HOLD_BY_PODS
                           : config->extender.listen ? PR_HOLD_BY_EXTENDER
                                                     : PR_HOLD_IF_INSTALLED;
    if (buys_by_pods && config->holds.method != PR_HOLD_BY_PODS)
        return pr_section_fail(&section, "method", "must be \"pods\", as node_groups.provider is");
    return 0;
}

static int read_log(const struct pr_section *root, struct pr_log_settings *log)
{
    int level = log->level, format = log->format;
    struct pr_section section;

    if (pr_section_child(root, "log", &section) < 0 ||
        pr_section_allow(&section, PR_WORDS("level", "format")) < 0 ||
        pr_section_choice(&section, "level", pr_log_level_names, &level) < 0 ||
        pr_section_choice(&section, "format", pr_log_format_names, &format) < 0)
        return -1;
    *log = (struct pr_log_settings){ .level = level, .format = format };
    return 0;
}

static int read_root(const struct pr_section *root, struct pr_config *config)
{
    const char *const *keys = PR_WORDS("class_prefix", "listen", "plugin_dir", "classes",
                                       "node_groups", "keep_nodes", "reservations", "extender",
                                       "holds", "timings", "log", "expendable_priority_cutoff");

    if (pr_section_allow(root, keys) < 0 ||
        pr_config_read_prefix(root, "class_prefix", &config->class_prefix) < 0 ||
        read_listen(root, config) < 0 ||
        pr_section_integer(root, "expendable_priority_cutoff", INT32_MIN, INT32_MAX,
                           &config->expendable_cutoff) < 0 ||
        pr_section_path(root, "plugin_dir", &config->plugin_dir) < 0 ||
        pr_config_read_classes(root, config) < 0 || read_node_groups(root, config) < 0 ||
        read_reservations(root, config) < 0 || read_extender(root, &config->extender) < 0 ||
        read_holds(root, config) < 0 || pr_config_read_timings(root, &config->timings) < 0)
        return -1;
    return read_log(root, &config->log);
}

static int read_text(const char *path, const char *text, struct pr_config *config,
                     struct pr_error *err)
{
    char *folder = pr_strdup(path);
    config_t tree;

    config_init(&tree);
    int rc = pr_config_read_syntax(&tree, path, text, err);

    if (rc == 0)
        rc = read_root(
            &(struct pr_section){ config_root_setting(&tree), path, dirname(folder), err }, config);
    config_destroy(&tree);
    free(folder);
    return rc;
}

struct pr_config *pr_config_parse(const char *path, const char *text, struct pr_error *err)
{
    struct pr_config *config = pr_alloc(sizeof *config);

    *config = (struct pr_config){
        .path = path ? pr_strdup(path) : NULL,
        .class_prefix = pr_strdup(""),
        .expendable_cutoff = PR_DEFAULT_EXPENDABLE_CUTOFF,
        .reservations.keep_time = DEFAULT_KEEP_TIME,
        .holds.image = pr_strdup(DEFAULT_PLACEHOLDER_IMAGE),
        .holds.max_placeholders = DEFAULT_MAX_PLACEHOLDERS,
        .health.listen = pr_strdup(DEFAULT_LISTEN),
        .health_is_default = true,
        .log.level = PR_INFO,
    };
    if (read_text("(built-in defaults)", pr_default_config, config, err) < 0 ||
        (path && read_text(path, text, config, err) < 0)) {
        pr_config_destroy(config);
        return NULL;
    }
    if (!config->plugin_dir)
        config->plugin_dir = pr_default_plugin_dir();
    return config;
}

int pr_config_override(struct pr_config *config, const char *prefix, const char *listen,
                       struct pr_error *err)
{
    if (listen && set_health_address(config, listen, err) < 0)
        return pr_fail_at(err, "--listen");
    if (!prefix)
        return 0;
    if (pr_config_check_prefix(prefix, err) < 0)
        return pr_fail_at(err, "--class-prefix");
    free(config->class_prefix);
    config->class_prefix = pr_strdup(prefix);
    return 0;
}

struct pr_config *pr_config_load(const char *path, struct pr_error *err)
{
    char *text = path ? pr_text_load(path, err) : NULL;
    struct pr_config *config = path && !text ? NULL : pr_config_parse(path, text, err);

    free(text);
    return config;
}

static void free_http_settings(struct pr_http_settings *settings)
{
    free(settings->listen);
    free(settings->tls_cert);
    free(settings->tls_key);
    free(settings->client_ca);
}

void pr_config_destroy(struct pr_config *config)
{
    if (!config)
        return;
    free(config->path);
    free(config->class_prefix);
    free(config->plugin_dir);
    pr_config_free_classes(config);
    pr_groups_settings_free(&config->node_groups);
    free(config->reservations.class_name);
    free(config->holds.image);
    free_http_settings(&config->health);
    free_http_settings(&config->extender);
    free(config);
}

struct pr_classes *pr_config_load_classes(const struct pr_config *config, struct pr_error *err)
{
    return pr_classes_load(config->classes, config->class_count, config->plugin_dir, err);
}

struct pr_engine_settings pr_config_engine_settings(const struct pr_config *config,
                                                    struct pr_classes *classes)
{
    return (struct pr_engine_settings){
        .class_prefix = config->class_prefix,
        .classes = classes,
        .keep_nodes = config->keep_nodes,
        .expendable_cutoff = (int32_t)config->expendable_cutoff,
        .serve_reservations = config->reservations.enabled,
        .reservation_class = config->reservations.class_name,
        .reservation_keep_time = config->reservations.keep_time,
        .hold_method = config->holds.method,
        .placeholder_image = config->holds.image,
        .max_placeholders = config->holds.max_placeholders,
    };
}
