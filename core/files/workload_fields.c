#include "files/workload_fields.h"

#include <stdlib.h>

#include "files/check.h"
#include "files/schema_parts.h"
#include "files/words.h"

static bool is_a(struct pr_walk *walk, const struct pr_path_step *step, enum pr_value_type type)
{
    if (step->value && step->value->type != type)
        pr_walk_fail(walk, step, "expected %s, found %s", pr_value_type_name(type),
                     pr_value_type_name(step->value->type));
    return step->value && !walk->failed;
}

struct pr_path_step pr_walk_field(struct pr_walk *walk, const struct pr_path_step *map,
                                  const char *key)
{
    struct pr_path_step step = { .parent = map };

    if (!is_a(walk, map, PR_VALUE_MAP))
        return step;
    const struct pr_value *value = pr_value_get(map->value, key);
    for (size_t i = 0; !value && !walk->exported && i < map->value->count; i++) {
        struct pr_path_step other = { map, &map->value->members[i], NULL };

        if (!pr_is_among(other.value->key, "minReplicas maxReplicas") &&
            pr_guess_among(&(struct pr_guess){ .word = other.value->key }, key))
            pr_walk_fail(walk, &other, "unknown field; did you mean \"%s\"?", key);
    }
    step.value = value && value->type != PR_VALUE_NULL ? value : NULL;
    return step;
}

struct pr_path_step pr_walk_needed(struct pr_walk *walk, const struct pr_path_step *map,
                                   const char *key)
{
    struct pr_path_step step = pr_walk_field(walk, map, key);

    if (!step.value)
        pr_walk_fail(walk, map, "the field \"%s\" is missing", key);
    return step;
}

bool pr_walk_next(struct pr_walk *walk, struct pr_path_step *item)
{
    const struct pr_value *list = item->parent->value;

    if (!is_a(walk, item->parent, PR_VALUE_LIST) || !list->count)
        return false;
    item->value = item->value ? item->value + 1 : list->members;
    return item->value < list->members + list->count;
}

/* A number of pods that was indented too little must not read as its default. */
int64_t pr_walk_count(struct pr_walk *walk, const struct pr_path_step *map, const char *key,
                      int64_t fallback)
{
    json_t *json = pr_check_value(walk, pr_walk_field(walk, map, key),
                                  SCHEMA(.form = PR_FORM_INTEGER, .most = INT32_MAX));
    int64_t count = json ? json_integer_value(json) : fallback;
    bool is_missing = !walk->failed && !pr_value_get(map->value, key) &&
                      pr_is_among(key, "parallelism completions replicas");

    for (const struct pr_path_step *above = map->parent; is_missing && above;
         above = above->parent) {
        struct pr_path_step stray = { above, pr_value_get(above->value, key), NULL };
        char *proper = pr_step_path(map);

        if (stray.value)
            pr_walk_fail(walk, &stray, "unknown field here; did you mean %s.%s?", proper, key);
        free(proper);
    }
    json_decref(json);
    return count;
}

bool pr_walk_flag(struct pr_walk *walk, const struct pr_path_step *map, const char *key)
{
    json_t *json = pr_check_value(walk, pr_walk_field(walk, map, key), BOOLEAN);

    return json_is_true(json);
}

const char *pr_walk_text(struct pr_walk *walk, struct pr_path_step step,
                         const struct pr_schema *schema, const char *fallback)
{
    json_t *json = pr_check_value(walk, step, schema);
    const char *text = json_string_length(json) ? step.value->text : fallback;

    json_decref(json);
    return text;
}

json_t *pr_walk_template(struct pr_walk *walk, const struct pr_path_step *map, const char *key)
{
    static const char of_pod[] = "affinity containers initContainers nodeSelector tolerations "
                                 "priorityClassName runtimeClassName topologySpreadConstraints "
                                 "volumes";
    struct pr_path_step step = pr_walk_needed(walk, map, key);

    for (size_t i = 0; !walk->failed && !walk->exported && i < map->value->count; i++) {
        struct pr_path_step other = { map, &map->value->members[i], NULL };

        if (pr_is_among(other.value->key, of_pod))
            pr_walk_fail(walk, &other, "unknown field here; did you mean %s.spec.%s?", key,
                         other.value->key);
    }
    json_t *template = pr_check_value(walk, step, &pr_template_schema);
    return template ? template : json_pack("{s{}}", "spec");
}
