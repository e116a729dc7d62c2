/* The configuration: the built-in defaults, then a file, then the command line. */
#ifndef PR_CONFIG_CONFIG_H
#define PR_CONFIG_CONFIG_H

#include "base/log.h"
#include "engine/engine.h"
#include "files/section.h"
#include "http/server.h"
#include "kube/election.h"
#include "providers/registry.h"

struct pr_timings {
    struct pr_lease_timing lease;
    pr_millis silence_limit;
};

/* Owns all that it points to. Paths no longer depend on the file's place. */
struct pr_config {
    char *path; /* NULL if there is no file */
    char *class_prefix;
    char *plugin_dir;
    struct pr_class_settings *classes;
    size_t class_count;
    struct pr_groups_settings node_groups;
    bool keep_nodes;
    int64_t expendable_cutoff;
    struct {
        bool enabled;
        char *class_name; /* without the shard's prefix */
        pr_millis keep_time;
    } reservations;
    struct {
        enum pr_hold_method method;
        char *image;
        int64_t max_placeholders;
    } holds;
    struct pr_http_settings health; /* `listen` */
    bool health_is_default;         /* nobody asked for it, so a taken port is only a warning */
    struct pr_http_settings extender;
    struct pr_timings timings;
    struct pr_log_settings log; /* for `serve` to pass to pr_logging_configure() */
};

/* With no path, each gives the defaults. `text` stands for the contents of `path`. */
struct pr_config *pr_config_load(const char *path, struct pr_error *err);
struct pr_config *pr_config_parse(const char *path, const char *text, struct pr_error *err);
void pr_config_destroy(struct pr_config *config); /* may be NULL */

/* Applies the values of --class-prefix and --listen. Each may be NULL. */
int pr_config_override(struct pr_config *config, const char *prefix, const char *listen,
                       struct pr_error *err);

struct pr_classes *pr_config_load_classes(const struct pr_config *config, struct pr_error *err);

/* Borrows from both arguments. */
struct pr_engine_settings pr_config_engine_settings(const struct pr_config *config,
                                                    struct pr_classes *classes);

#endif
