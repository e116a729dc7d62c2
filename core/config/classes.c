/* The list `classes`. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "config/sections.h"

#define DEFAULT_BOOKING_TIME (10 * PR_MINUTE)
#define DEFAULT_MAX_BOOKING_TIME PR_HOUR
#define DEFAULT_STARVATION_TIME (30 * PR_MINUTE)

enum {
    MAX_CLASS_NAME = 253
};

int pr_config_check_prefix(const char *prefix, struct pr_error *err)
{
    if (prefix[strspn(prefix, "abcdefghijklmnopqrstuvwxyz0123456789-.")] || prefix[0] == '-' ||
        prefix[0] == '.' || strlen(prefix) > MAX_CLASS_NAME)
        return pr_fail(err,
                       "no class name can begin with \"%.*s\": a name has at most %d "
                       "lower-case letters, digits, '-' and '.', and begins with a letter or digit",
                       MAX_CLASS_NAME, prefix, MAX_CLASS_NAME);
    return 0;
}

int pr_config_read_prefix(const struct pr_section *section, const char *key, char **prefix)
{
    struct pr_error cause;

    if (pr_section_text(section, key, prefix) < 0)
        return -1;
    if (*prefix && pr_config_check_prefix(*prefix, &cause) < 0)
        return pr_section_fail(section, key, "%s", cause.text);
    return 0;
}

static int read_unique_prefix(const struct pr_section *section, const struct pr_config *config,
                              struct pr_class_settings *class)
{
    if (pr_section_require(section, "prefix") < 0 ||
        pr_config_read_prefix(section, "prefix", &class->prefix) < 0)
        return -1;
    for (const struct pr_class_settings *other = config->classes; other < class; other++)
        if (strcmp(other->prefix, class->prefix) == 0)
            return pr_section_fail(section, "prefix", "\"%s\" is repeated; it is first at %s",
                                   class->prefix, other->origin);
    return 0;
}

static int read_plugin(const struct pr_section *section, struct pr_class_settings *class)
{
    if (pr_section_require(section, "plugin") < 0 ||
        pr_section_name(section, "plugin", &class->plugin) < 0)
        return -1;
    class->origin = pr_section_origin(section, "plugin");
    return strchr(class->plugin, '/') ? pr_section_path(section, "plugin", &class->plugin) : 0;
}

static int read_starvation_time(const struct pr_section *section, struct pr_class_settings *class)
{
    char *text = NULL;
    bool off = pr_section_text(section, "starvation_time", &text) == 0 && pr_same_text(text, "off");

    free(text);
    class->starvation_time = off ? 0 : DEFAULT_STARVATION_TIME;
    return off ? 0 : pr_section_duration(section, "starvation_time", &class->starvation_time);
}

static int read_times(const struct pr_section *section, struct pr_class_settings *class)
{
    class->max_booking_time = PR_NEVER;
    if (pr_section_positive_duration(section, "max_booking_time", &class->max_booking_time) < 0)
        return -1;
    class->booking_time = PR_MIN(DEFAULT_BOOKING_TIME, class->max_booking_time);
    if (pr_section_positive_duration(section, "booking_time", &class->booking_time) < 0)
        return -1;
    if (!pr_section_has(section, "max_booking_time"))
        class->max_booking_time = PR_MAX(DEFAULT_MAX_BOOKING_TIME, class->booking_time);
    if (class->max_booking_time < class->booking_time)
        return pr_section_fail(section, "max_booking_time", "must be at least booking_time, %s",
                               pr_duration_text(class->booking_time).text);
    return read_starvation_time(section, class);
}

static int read_options(const struct pr_section *section, struct pr_class_settings *class)
{
    struct pr_section options;
    const char *key;
    json_t *value;

    if (pr_section_child(section, "options", &options) < 0 ||
        pr_section_json(section, "options", &class->options) < 0)
        return -1;
    json_object_foreach (class->options, key, value) {
        char *origin = pr_section_origin(&options, key);

        pr_json_set_text(class->option_origins, key, origin);
        free(origin);
    }
    return 0;
}

static int read_class(const struct pr_section *section, void *context)
{
    struct pr_config *config = context;
    struct pr_class_settings *class = &PR_APPEND(config->classes, config->class_count);

    *class = (struct pr_class_settings){ .hold = true,
                                         .options = json_object(),
                                         .option_origins = json_object() };
    if (pr_section_allow(section, PR_WORDS("prefix", "plugin", "booking_time", "max_booking_time",
                                           "starvation_time", "hold", "options")) < 0 ||
        read_unique_prefix(section, config, class) < 0 || read_plugin(section, class) < 0 ||
        read_times(section, class) < 0 || pr_section_bool(section, "hold", &class->hold) < 0)
        return -1;
    return read_options(section, class);
}

int pr_config_read_classes(const struct pr_section *root, struct pr_config *config)
{
    if (pr_section_has(root, "classes"))
        pr_config_free_classes(config);
    return pr_section_each(root, "classes", read_class, config);
}

void pr_config_free_classes(struct pr_config *config)
{
    for (size_t i = 0; i < config->class_count; i++) {
        free(config->classes[i].prefix);
        free(config->classes[i].plugin);
        free(config->classes[i].origin);
        json_decref(config->classes[i].options);
        json_decref(config->classes[i].option_origins);
    }
    free(config->classes);
    config->classes = NULL;
    config->class_count = 0;
}
