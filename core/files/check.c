#include "files/check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/times.h"
#include "files/words.h"
#include "model/quantity.h"
#include "requests/kind.h"

enum {
    MAX_NAME_LENGTH = 253,
    MAX_MISPLACEMENT = 3, /* levels down at which a field that is out of place is looked for */
};

bool pr_is_object_name(const char *name)
{
    if (strlen(name) > MAX_NAME_LENGTH)
        return false;
    for (const char *label = name;; label++) {
        size_t length = strspn(label, "abcdefghijklmnopqrstuvwxyz0123456789-");

        if (!length || label[0] == '-' || label[length - 1] == '-')
            return false;
        label += length;
        if (*label != '.')
            return !*label;
    }
}

/* Like the read_ functions below, it returns some JSON though the walk has failed. */
static json_t *wrong_type(struct pr_walk *walk, const struct pr_path_step *step, const char *wanted)
{
    const struct pr_value *value = step->value;

    if (value->type == PR_VALUE_STRING) {
        enum pr_value_type unquoted = pr_plain_type(value->text);

        pr_walk_fail(
            walk, step, "expected %s, found the string \"%.60s\"%s", wanted, value->text,
            unquoted == PR_VALUE_NULL || unquoted == PR_VALUE_STRING ? "" : "; drop the quotes");
    } else {
        pr_walk_fail(walk, step, "expected %s, found %.60s", wanted,
                     value->type != PR_VALUE_NULL && value->text ? value->text
                                                                 : pr_value_type_name(value->type));
    }
    return json_null();
}

static void check_bounds(struct pr_walk *walk, const struct pr_path_step *step, int64_t number,
                         const char *unit)
{
    const struct pr_schema *schema = step->schema;
    bool low = number < schema->least;

    if (schema->most && (low || number > schema->most))
        pr_walk_fail(walk, step, "must %s at %s %" PRId64 "%s, not %" PRId64, *unit ? "have" : "be",
                     low ? "least" : "most", low ? schema->least : schema->most, unit, number);
}

static void check_word(struct pr_walk *walk, const struct pr_path_step *step, const char *text)
{
    const char *words = step->schema->words;
    struct pr_guess guess = { .word = text };

    if (!*text || pr_is_among(text, words))
        return;
    if (pr_guess_among(&guess, words))
        pr_walk_fail(walk, step, "unknown value \"%.60s\"; did you mean \"%s\"?", text, guess.best);
    else if (step->schema->form == PR_FORM_WORD && !walk->exported)
        pr_walk_fail(walk, step, "unknown value \"%.60s\"; it takes one of: %s", text, words);
}

static json_t *read_text(struct pr_walk *walk, const struct pr_path_step *step)
{
    const char *text = step->value->text;

    if (step->value->type == PR_VALUE_NULL)
        return json_string("");
    if (!text)
        return wrong_type(walk, step, "a string");
    if (step->value->type != PR_VALUE_STRING)
        pr_walk_fail(walk, step, "expected a string, but %.60s is %s; write \"%.60s\" in quotes",
                     text, pr_value_type_name(step->value->type), text);
    else if (step->schema->words)
        check_word(walk, step, text);
    else if (step->schema->form == PR_FORM_NAME && *text && !pr_is_object_name(text))
        pr_walk_fail(walk, step, "\"%.60s\" is not a valid name: use " PR_NAME_RULE, text);
    else if (step->schema->form == PR_FORM_LABEL && !pr_is_alphanumeric_or(text, "-_."))
        pr_walk_fail(walk, step,
                     "\"%.60s\" is not a label value: use letters, digits, '-', '_' and '.'", text);
    else if (step->schema->most)
        check_bounds(walk, step, (int64_t)pr_utf8_length(text), " characters");
    return pr_json_string(text);
}

/* YAML libraries write a timestamp back with a space in place of the T. */
static json_t *read_time(struct pr_walk *walk, const struct pr_path_step *step)
{
    struct pr_error cause;
    pr_millis time = 0;

    if (step->value->type != PR_VALUE_STRING)
        return wrong_type(walk, step, "a time such as 2030-01-31T12:00:00Z");
    char *text = pr_strdup(step->value->text), *space = strchr(text, ' ');
    if (space && space - text == sizeof "2030-01-31" - 1)
        *space = 'T';
    if (pr_time_parse(text, &time, &cause) != 0)
        pr_walk_fail(walk, step, "%s", cause.text);
    free(text);
    return json_string(pr_time_text(time).text);
}

static json_t *read_quantity(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_value *value = step->value;
    struct pr_error cause;
    pr_quantity quantity;

    if (value->type == PR_VALUE_NULL)
        return json_string("0");
    if (!value->text || value->type == PR_VALUE_BOOLEAN)
        return wrong_type(walk, step, "a quantity such as 500m or 4Gi");
    char *decimal = value->type == PR_VALUE_STRING ? NULL : pr_value_decimal(value);
    const char *text = decimal ? decimal : value->text;
    json_t *json = pr_json_string(text);
    if (pr_quantity_parse(text, &quantity, &cause) != 0)
        pr_walk_fail(walk, step, "%s", cause.text);
    else if (quantity < 0)
        pr_walk_fail(walk, step, "%.60s is negative", text);
    free(decimal);
    return json;
}

static json_t *read_integer(struct pr_walk *walk, const struct pr_path_step *step)
{
    int64_t number;

    if (!pr_value_whole_number(step->value, &number))
        return wrong_type(walk, step, "a whole number");
    check_bounds(walk, step, number, "");
    return json_integer(number);
}

static void warn_of_key(struct pr_walk *walk, const struct pr_path_step *step, const char *what,
                        const char *meant)
{
    char *message = *meant ? pr_format("%s; did you mean \"%s\"?", what, meant) : pr_strdup(what);

    pr_walk_warn(walk, step, step->value->key, message);
    free(message);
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
    for (int levels = 1; levels <= MAX_MISPLACEMENT; levels++) {
        for (const struct pr_path_step *above = step->parent; above; above = above->parent) {
            char *rest = above->schema && above->schema->form == PR_FORM_FIELDS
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

static bool is_preserved(const struct pr_path_step *step)
{
    return step &&
           ((step->schema && step->schema->preserves_unknown) || is_preserved(step->parent));
}

/* Fails if the field is surely a mistake that matters to verdicts, and else may warn. */
static void check_unknown_field(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_schema *schema = step->parent->schema;
    struct pr_guess guess = { .word = step->value->key };
    bool matters = false, preserved = is_preserved(step);

    for (const struct pr_schema_field *field = schema->fields; field->name; field++)
        matters |= pr_guess_among(&guess, field->name);
    matters &= !pr_guess_among(&guess, schema->unchecked);
    matters &= !pr_guess_among(&guess, schema->unread);
    /* Kubernetes has added podIPs beside podIP, so in an export a near name may be a new field. */
    bool may_be_new =
        walk->exported && guess.distance && pr_value_get(step->parent->value, guess.best);
    char *place = find_proper_place(step);
    if (matters && !preserved && !may_be_new)
        pr_walk_fail(walk, step, "unknown field; did you mean \"%s\"?", guess.best);
    else if (place && !preserved && !walk->exported)
        pr_walk_fail(walk, step, "unknown field here; did you mean %s?", place);
    else if (place || (matters && preserved) || !walk->exported)
        warn_of_key(walk, step, "unknown field, ignored", place ? place : guess.best);
    free(place);
}

static void check_resource_name(struct pr_walk *walk, const struct pr_path_step *step, bool of_pod)
{
    const char *standard =
        of_pod ? "cpu memory ephemeral-storage" : "cpu memory ephemeral-storage pods storage";
    const char *name = step->value->key;
    struct pr_guess guess = { .word = name };

    if (strchr(name, '/') || pr_is_among(name, standard) || pr_starts_with(name, "hugepages-"))
        return;
    if (!pr_is_among(name, "gpu gpus GPU tpu npu") && pr_guess_among(&guess, standard))
        pr_walk_fail(walk, step, "unknown resource; did you mean \"%s\"?", guess.best);
    else if (of_pod)
        pr_walk_fail(walk, step,
                     "unknown resource; all but cpu, memory, ephemeral-storage and "
                     "hugepages-* need a domain, as in nvidia.com/gpu");
}

/* A plugin may have any parameter, so one that is near one of the core's gets only a warning. */
static void check_parameter_name(struct pr_walk *walk, const struct pr_path_step *step)
{
    struct pr_guess guess = { .word = step->value->key };

    if (!pr_is_among(guess.word, PR_CORE_PARAMETERS) && pr_guess_among(&guess, PR_CORE_PARAMETERS))
        warn_of_key(walk, step, "not a parameter that provreq knows", guess.best);
}

static void check_key(struct pr_walk *walk, const struct pr_path_step *step, enum pr_keys keys)
{
    if (keys == PR_KEYS_PARAMETERS)
        check_parameter_name(walk, step);
    else if (keys != PR_KEYS_ANY && !pr_is_alphanumeric_or(step->value->key, "-_./"))
        pr_walk_fail(walk, step,
                     "\"%.60s\" is not a valid key: use letters, digits, '-', '_', '.' and '/'",
                     step->value->key);
    else if (keys == PR_KEYS_RESOURCES || keys == PR_KEYS_POD_RESOURCES)
        check_resource_name(walk, step, keys == PR_KEYS_POD_RESOURCES);
}

static json_t *read_value(struct pr_walk *walk, const struct pr_path_step *step);

static json_t *read_members(struct pr_walk *walk, const struct pr_path_step *step,
                            enum pr_value_type type)
{
    const struct pr_value *value = step->value;

    if (value->type != type)
        return wrong_type(walk, step, pr_value_type_name(type));
    check_bounds(walk, step, (int64_t)value->count, " entries");
    json_t *json = type == PR_VALUE_MAP ? json_object() : json_array();
    for (size_t i = 0; !walk->failed && i < value->count; i++) {
        struct pr_path_step inner = { step, &value->members[i], step->schema->member };

        check_key(walk, &inner, step->schema->keys);
        if (type == PR_VALUE_MAP)
            pr_json_set(json, inner.value->key, read_value(walk, &inner));
        else
            pr_json_append(json, read_value(walk, &inner));
    }
    return json;
}

static const struct pr_schema *field_schema(const struct pr_schema *schema, const char *name)
{
    for (const struct pr_schema_field *field = schema->fields; field->name; field++)
        if (*field->name == *name && strcmp(field->name, name) == 0)
            return field->schema;
    return NULL;
}

static void read_field(struct pr_walk *walk, const struct pr_path_step *step, json_t *into)
{
    const struct pr_schema *outer = step->parent->schema;
    const char *name = step->value->key;
    bool unread = !step->schema && pr_is_among(name, outer->unread);

    if (!step->schema && !unread && !pr_is_among(name, outer->unchecked))
        check_unknown_field(walk, step);
    if (step->value->type != PR_VALUE_NULL && (!unread || walk->keep_unread))
        pr_json_set(into, name,
                    step->schema ? read_value(walk, step) : pr_value_to_json(step->value));
}

static json_t *read_fields(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_value *value = step->value;

    if (value->type != PR_VALUE_MAP)
        return wrong_type(walk, step, "a map");
    json_t *json = json_object();
    for (size_t i = 0; !walk->failed && i < value->count; i++) {
        const struct pr_value *member = &value->members[i];
        struct pr_path_step inner = { step, member, field_schema(step->schema, member->key) };

        read_field(walk, &inner, json);
    }
    for (const struct pr_schema_field *field = step->schema->fields; field->name; field++) {
        if (field->required && !json_object_get(json, field->name))
            pr_walk_fail(walk, step, "the field \"%s\" is missing", field->name);
        if (field->default_json && !json_object_get(json, field->name))
            pr_json_set(json, field->name, json_loads(field->default_json, JSON_DECODE_ANY, NULL));
    }
    return json;
}

static json_t *read_value(struct pr_walk *walk, const struct pr_path_step *step)
{
    switch (step->schema->form) {
    case PR_FORM_TEXT:
    case PR_FORM_NAME:
    case PR_FORM_LABEL:
    case PR_FORM_WORD:
    case PR_FORM_OPEN_WORD:
        return read_text(walk, step);
    case PR_FORM_TIME:
        return read_time(walk, step);
    case PR_FORM_QUANTITY:
        return read_quantity(walk, step);
    case PR_FORM_INTEGER:
        return read_integer(walk, step);
    case PR_FORM_BOOLEAN:
        if (step->value->type != PR_VALUE_BOOLEAN)
            return wrong_type(walk, step, "true or false");
        break;
    case PR_FORM_LIST:
        return read_members(walk, step, PR_VALUE_LIST);
    case PR_FORM_MAP:
        return read_members(walk, step, PR_VALUE_MAP);
    case PR_FORM_FIELDS:
        return read_fields(walk, step);
    case PR_FORM_ANY:
        break;
    }
    return pr_value_to_json(step->value);
}

json_t *pr_check_value(struct pr_walk *walk, struct pr_path_step step,
                       const struct pr_schema *schema)
{
    step.schema = schema;
    json_t *json = step.value && !walk->failed ? read_value(walk, &step) : NULL;

    if (!walk->failed)
        return json;
    json_decref(json);
    return NULL;
}
