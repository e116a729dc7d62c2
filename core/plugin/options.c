/* Starting a class: its `init`, and the host calls that read its options. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "plugin/turn.h"

struct start {
    struct pr_class *class;
    json_t *read; /* its keys are paths */
    bool failed;
    struct pr_error *err;
};

static _Thread_local struct start *starting;

/* The line of the option, or of the nearest group around it that has one. */
static const char *origin_of(const struct pr_class_settings *settings, const char *path)
{
    char *prefix = pr_strdup(path);
    const char *origin;

    while (!(origin = json_string_value(json_object_get(settings->option_origins, prefix)))) {
        char *dot = strrchr(prefix, '.');

        if (!dot)
            break;
        *dot = '\0';
    }
    free(prefix);
    return origin ? origin : settings->origin;
}

/* The first failure is the one reported. */
static int fail_with(const char *path, const char *cause)
{
    const struct pr_class_settings *settings = &starting->class->settings;

    if (starting->failed)
        return PROVREQ_FAILED;
    starting->failed = true;
    if (path)
        pr_fail(starting->err, "%s: option \"%s\" of plugin \"%s\": %s", origin_of(settings, path),
                path, settings->plugin, cause);
    else
        pr_fail(starting->err, "%s: plugin \"%s\": %s", settings->origin, settings->plugin, cause);
    return PROVREQ_FAILED;
}

bool pr_class_start_fault(const char *fault)
{
    if (starting)
        fail_with(NULL, fault);
    return starting != NULL;
}

static bool enter(const provreq_class *handle, const char *function, bool has_arguments)
{
    if (!starting)
        pr_stray_fault(function, "outside init");
    else if (handle != starting->class->handle)
        pr_stray_fault(function, "with a stale or foreign class handle");
    else if (!has_arguments)
        pr_stray_fault(function, "with NULL");
    return starting && !starting->failed;
}

static json_t *child_named(const json_t *parent, const char *name, size_t length)
{
    if (json_is_array(parent))
        return length > 0 && strspn(name, "0123456789") == length
                   ? json_array_get(parent, strtoul(name, NULL, 10))
                   : NULL;
    return json_object_getn(parent, name, length);
}

static void mark_read(const char *path, size_t length)
{
    char *key = pr_strndup(path, length);

    pr_json_set(starting->read, key, json_null());
    free(key);
}

static json_t *read_option(const char *path)
{
    json_t *value = starting->class->settings.options;

    for (const char *rest = path; value && *rest;) {
        size_t length = strcspn(rest, ".");

        value = child_named(value, rest, length);
        rest += length;
        if (*rest && (json_is_object(value) || json_is_array(value)))
            mark_read(path, (size_t)(rest - path));
        rest += *rest == '.';
    }
    mark_read(path, strlen(path));
    return value;
}

/* The caller frees it. NULL past the last member. */
static char *member_path(json_t *parent, const char *path, size_t index, json_t **member)
{
    const char *dot = *path ? "." : "";

    if (json_is_array(parent)) {
        *member = json_array_get(parent, index);
        return *member ? pr_format("%s%s%zu", path, dot, index) : NULL;
    }
    void *at = json_object_iter(parent);
    for (; at && index > 0; index--)
        at = json_object_iter_next(parent, at);
    *member = json_object_iter_value(at);
    return at ? pr_format("%s%s%s", path, dot, json_object_iter_key(at)) : NULL;
}

static PR_PRINTF(3, 4) int host_reject(provreq_class *handle, const char *path, const char *format,
                                       ...)
{
    va_list args;

    if (!enter(handle, "reject", format))
        return PROVREQ_FAILED;
    va_start(args, format);
    char *cause = pr_vformat(format, args);
    va_end(args);
    fail_with(path, cause);
    free(cause);
    return PROVREQ_FAILED;
}

static int host_option_text(provreq_class *handle, const char *path, const char **value)
{
    if (!enter(handle, "option_text", path && value))
        return PROVREQ_FAILED;
    const json_t *option = read_option(path);
    if (option && !json_is_string(option))
        return fail_with(path, "must be text in quotes");
    if (option)
        *value = json_string_value(option);
    return PROVREQ_OK;
}

static int host_option_integer(provreq_class *handle, const char *path, int64_t least, int64_t most,
                               int64_t *value)
{
    if (!enter(handle, "option_integer", path && value))
        return PROVREQ_FAILED;
    const json_t *option = read_option(path);
    if (!option)
        return PROVREQ_OK;
    int64_t number = json_integer_value(option);
    if (!json_is_integer(option) || number < least || number > most)
        return host_reject(handle, path, "must be a whole number from %" PRId64 " to %" PRId64,
                           least, most);
    *value = number;
    return PROVREQ_OK;
}

static int host_option_number(provreq_class *handle, const char *path, double *value)
{
    if (!enter(handle, "option_number", path && value))
        return PROVREQ_FAILED;
    const json_t *option = read_option(path);
    if (option && !json_is_number(option))
        return fail_with(path, "must be a number");
    if (option)
        *value = json_number_value(option);
    return PROVREQ_OK;
}

static int host_option_flag(provreq_class *handle, const char *path, int *value)
{
    if (!enter(handle, "option_flag", path && value))
        return PROVREQ_FAILED;
    const json_t *option = read_option(path);
    if (option && !json_is_boolean(option))
        return fail_with(path, "must be true or false");
    if (option)
        *value = json_is_true(option);
    return PROVREQ_OK;
}

static int host_option_duration(provreq_class *handle, const char *path, provreq_millis *value)
{
    struct pr_error err;

    if (!enter(handle, "option_duration", path && value))
        return PROVREQ_FAILED;
    const json_t *option = read_option(path);
    if (option && !json_is_string(option))
        return fail_with(path, "must be a duration in quotes, such as \"90s\"");
    if (option && pr_duration_parse(json_string_value(option), value, &err) != 0)
        return fail_with(path, err.text);
    return PROVREQ_OK;
}

static const char *host_option_member(provreq_class *handle, const char *path, size_t index)
{
    if (!enter(handle, "option_member", path))
        return NULL;
    json_t *option = read_option(path);
    if (option && !json_is_object(option) && !json_is_array(option)) {
        fail_with(path, "must be a group or a list");
        return NULL;
    }
    json_t *member;
    char *found = member_path(option, path, index, &member);
    if (!found)
        return NULL;
    json_t *lent = starting->class->option_paths;
    pr_json_set(lent, found, json_null());
    const char *kept = json_object_iter_key(json_object_iter_at(lent, found));
    free(found);
    return kept;
}

/* An option that nothing reads is most likely misspelt. */
static void check_all_read(json_t *option, const char *path) /* NOLINT(misc-no-recursion) */
{
    size_t count = json_object_size(option) + json_array_size(option);

    if (count == 0 && *path && !json_object_get(starting->read, path))
        fail_with(path, "the plugin has no such option");
    for (size_t i = 0; i < count; i++) {
        json_t *member;
        char *inner = member_path(option, path, i, &member);

        if (inner)
            check_all_read(member, inner);
        free(inner);
    }
}

int pr_class_start(struct pr_class *class, struct pr_error *err)
{
    struct start start = { .class = class, .read = json_object(), .err = err };
    const struct provreq_plugin *plugin = class->plugin;

    starting = &start;
    class->started =
        !plugin->init || plugin->init(&pr_host, class->handle, &class->state) == PROVREQ_OK;
    if (class->started)
        check_all_read(class->settings.options, "");
    else
        fail_with(NULL, "its init failed");
    starting = NULL;
    json_decref(start.read);
    return start.failed ? -1 : 0;
}

void pr_host_add_options(struct provreq_host *host)
{
    host->option_text = host_option_text;
    host->option_integer = host_option_integer;
    host->option_number = host_option_number;
    host->option_flag = host_option_flag;
    host->option_duration = host_option_duration;
    host->option_member = host_option_member;
    host->reject = host_reject;
}
