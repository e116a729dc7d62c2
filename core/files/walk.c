#include "files/walk.h"

#include <stdlib.h>

enum {
    MAX_WARNINGS = 20
};

static void add_path(const struct pr_path_step *step, struct pr_buffer *path)
{
    if (!step->parent)
        return;
    add_path(step->parent, path);
    if (step->value->key)
        pr_buffer_printf(path, "%s%.100s", path->length ? "." : "", step->value->key);
    else
        pr_buffer_printf(path, "[%td]", step->value - step->parent->value->members);
}

char *pr_step_path(const struct pr_path_step *step)
{
    struct pr_buffer path = { 0 };

    add_path(step, &path);
    return pr_buffer_take(&path);
}

char *pr_walk_place(const struct pr_walk *walk, const struct pr_path_step *step)
{
    struct pr_buffer place = { 0 };
    char *path = pr_step_path(step);

    pr_buffer_printf(&place, "%s:%u: %s", walk->file, step->value->line, walk->kind);
    if (walk->name)
        pr_buffer_printf(&place, " \"%.100s\"", walk->name);
    if (*path)
        pr_buffer_printf(&place, ": %s", path);
    free(path);
    return pr_buffer_take(&place);
}

void pr_walk_fail(struct pr_walk *walk, const struct pr_path_step *step, const char *format, ...)
{
    va_list args;

    if (walk->failed)
        return;
    va_start(args, format);
    char *place = pr_walk_place(walk, step), *cause = pr_vformat(format, args);
    va_end(args);
    pr_fail(walk->err, "%s: %s", place, cause);
    walk->failed = true;
    free(cause);
    free(place);
}

void pr_walk_warn(struct pr_walk *walk, const struct pr_path_step *step, const char *topic,
                  const char *message)
{
    size_t count = json_object_size(walk->warned);
    struct pr_error warning;

    if (walk->failed || count > MAX_WARNINGS || json_object_get(walk->warned, topic))
        return;
    pr_json_set(walk->warned, topic, json_true());
    char *place = pr_walk_place(walk, step);
    pr_fail(&warning, "%s: %s", place, message);
    walk->sink->warn(walk->sink->context,
                     count < MAX_WARNINGS ? warning.text : "further warnings are left out");
    free(place);
}
