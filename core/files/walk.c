#include "files/walk.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "files/words.h"
#include "requests/kind.h"

enum {
    FARTHEST_MOVE = 3 /* levels down at which a field that is out of place is looked for */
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

int pr_walk_fail(struct pr_walk *walk, const struct pr_path_step *step, const char *format, ...)
{
    char *path = pr_step_path(step);
    va_list args;

    va_start(args, format);
    char *cause = pr_vformat(format, args);
    va_end(args);
    pr_fail(walk->err, "%s%s%s", path, *path ? ": " : "", cause);
    walk->checker->fault_line = step->value->line;
    free(cause);
    free(path);
    return -1;
}

static int doubt(struct pr_walk *walk, const struct pr_path_step *step, const char *what,
                 const char *meant)
{
    char *path = pr_step_path(step);
    char *message = *meant ? pr_format("%s: %s; did you mean \"%s\"?", path, what, meant)
                           : pr_format("%s: %s", path, what);

    walk->checker->doubt(walk->checker->context, step->value->line, step->value->key, message);
    free(message);
    free(path);
    return 0;
}

/* The path from `schema` to a field of this name so many levels down, or NULL. */
static char *find_below(const struct pr_schema *schema, const char *name, int levels)
{
    if (schema->form == PR_FORM_LIST)
        schema = schema->member;
    for (const struct pr_schema_field *field = schema->fields; field && field->name; field++) {
        if (levels == 1 && strcmp(field->name, name) == 0)
            return pr_strdup(name);
        char *rest = levels > 1 ? find_below(field->schema, name, levels - 1) : NULL;
        if (!rest)
            continue;
        char *path = pr_format("%s%s.%s", field->name,
                               field->schema->form == PR_FORM_LIST ? "[]" : "", rest);
        free(rest);
        return path;
    }
    return NULL;
}

/* Wrong indentation puts a field a level or two from where it belongs. */
static char *find_proper_place(const struct pr_path_step *step)
{
    for (int levels = 1; levels <= FARTHEST_MOVE; levels++) {
        for (const struct pr_path_step *above = step->parent; above; above = above->parent) {
            char *rest = above->schema->form == PR_FORM_FIELDS
                             ? find_below(above->schema, step->value->key, levels)
                             : NULL;
            if (!rest)
                continue;
            char *start = pr_step_path(above);
            char *path = pr_format("%s%s%s", start, *start ? "." : "", rest);
            free(start);
            free(rest);
            return path;
        }
    }
    return NULL;
}

/* Kubernetes has added podIPs beside podIP, so a near name is a slip only in the other's stead. */
static bool is_slip(const struct pr_path_step *step, const struct pr_guess *guess)
{
    return guess->distance == 0 || !pr_value_get(step->parent->value, guess->best);
}

static bool is_kept_by_server(const struct pr_walk *walk, const struct pr_path_step *step)
{
    char *path = walk->open_template ? pr_step_path(step) : NULL;
    bool kept = path && pr_starts_with(path, "spec.template.");

    free(path);
    return kept;
}

int pr_judge_unknown_field(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_schema *schema = step->parent->schema;
    struct pr_guess guess = { .word = step->value->key };
    bool matters = false, kept = is_kept_by_server(walk, step);

    for (const struct pr_schema_field *field = schema->fields; field->name; field++)
        matters |= pr_guess_among(&guess, field->name);
    matters &= !pr_guess_among(&guess, schema->others);
    matters &= !pr_guess_among(&guess, schema->bulk);
    if (matters && !kept && (!walk->exported || is_slip(step, &guess)))
        return pr_walk_fail(walk, step, "unknown field; did you mean \"%s\"?", guess.best);
    char *place = find_proper_place(step);
    int rc = 0;
    if (place && !kept && !walk->exported)
        rc = pr_walk_fail(walk, step, "unknown field here; did you mean %s?", place);
    else if (place || (matters && kept) || !walk->exported)
        rc = doubt(walk, step, "unknown field, ignored", place ? place : guess.best);
    free(place);
    return rc;
}

static int judge_resource(struct pr_walk *walk, const struct pr_path_step *step, bool of_pod)
{
    const char *standard =
        of_pod ? "cpu memory ephemeral-storage" : "cpu memory ephemeral-storage pods storage";
    const char *name = step->value->key;
    struct pr_guess guess = { .word = name };

    if (strchr(name, '/') || pr_is_among(name, standard) || pr_starts_with(name, "hugepages-"))
        return 0;
    if (!pr_is_among(name, "gpu gpus GPU tpu npu") && pr_guess_among(&guess, standard))
        return pr_walk_fail(walk, step, "unknown resource; did you mean \"%s\"?", guess.best);
    if (of_pod)
        return pr_walk_fail(walk, step,
                            "unknown resource; all but cpu, memory, ephemeral-storage and "
                            "hugepages-* need a domain, as in nvidia.com/gpu");
    return 0;
}

/* A plugin may have any parameter, so a slip in one of the core's is no more than likely. */
static int judge_parameter(struct pr_walk *walk, const struct pr_path_step *step)
{
    const char *known = PR_CORE_PARAMETERS;
    struct pr_guess guess = { .word = step->value->key };

    if (pr_is_among(guess.word, known) || !pr_guess_among(&guess, known))
        return 0;
    return doubt(walk, step, "not a parameter that provreq knows", guess.best);
}

int pr_judge_map_key(struct pr_walk *walk, const struct pr_path_step *step)
{
    enum pr_keys keys = step->parent->schema->keys;
    const char *key = step->value->key;

    if (keys == PR_KEYS_PARAMETERS)
        return judge_parameter(walk, step);
    if (keys == PR_KEYS_ANY)
        return 0;
    if (key[strspn(key, PR_LETTERS_AND_DIGITS "-_./")])
        return pr_walk_fail(
            walk, step, "\"%.60s\" is not a valid key: use letters, digits, '-', '_', '.' and '/'",
            key);
    return keys == PR_KEYS_LABELS ? 0 : judge_resource(walk, step, keys == PR_KEYS_POD_RESOURCES);
}
