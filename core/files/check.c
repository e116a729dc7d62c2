#include "files/check.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/times.h"
#include "files/walk.h"
#include "files/words.h"
#include "model/quantity.h"

enum {
    LONGEST_NAME = 253
};

bool pr_is_object_name(const char *name)
{
    if (strlen(name) > LONGEST_NAME)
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

static json_t *wrong_type(struct pr_walk *walk, const struct pr_path_step *step, const char *wanted)
{
    const struct pr_value *value = step->value;

    if (value->type == PR_VALUE_STRING)
        pr_walk_fail(walk, step, "expected %s, found the string \"%.60s\"%s", wanted, value->text,
                     pr_plain_type(value->text) > PR_VALUE_NULL &&
                             pr_plain_type(value->text) < PR_VALUE_STRING
                         ? "; drop the quotes"
                         : "");
    else if (value->type != PR_VALUE_NULL && value->text)
        pr_walk_fail(walk, step, "expected %s, found %.60s", wanted, value->text);
    else
        pr_walk_fail(walk, step, "expected %s, found %s", wanted, pr_value_type_name(value->type));
    return NULL;
}

static int check_bounds(struct pr_walk *walk, const struct pr_path_step *step, int64_t number,
                        const char *unit)
{
    const struct pr_schema *schema = step->schema;

    if (!schema->most || (number >= schema->least && number <= schema->most))
        return 0;
    bool low = number < schema->least;
    return pr_walk_fail(walk, step, "must %s at %s %" PRId64 "%s, not %" PRId64,
                        *unit ? "have" : "be", low ? "least" : "most",
                        low ? schema->least : schema->most, unit, number);
}

static int check_word(struct pr_walk *walk, const struct pr_path_step *step, const char *text)
{
    const char *words = step->schema->words;
    struct pr_guess guess = { .word = text };

    if (!*text || pr_is_among(text, words))
        return 0;
    if (pr_guess_among(&guess, words))
        return pr_walk_fail(walk, step, "unknown value \"%.60s\"; did you mean \"%s\"?", text,
                            guess.best);
    if (step->schema->form == PR_FORM_WORD && !walk->exported)
        return pr_walk_fail(walk, step, "unknown value \"%.60s\"; it takes one of: %s", text,
                            words);
    return 0;
}

static int check_text(struct pr_walk *walk, const struct pr_path_step *step, const char *text)
{
    if (step->schema->words)
        return check_word(walk, step, text);
    if (step->schema->form == PR_FORM_NAME && *text && !pr_is_object_name(text))
        return pr_walk_fail(walk, step, "\"%.60s\" is not a valid name: use " PR_NAME_RULE, text);
    if (step->schema->form == PR_FORM_LABEL && text[strspn(text, PR_LETTERS_AND_DIGITS "-_.")])
        return pr_walk_fail(walk, step,
                            "\"%.60s\" is not a label value: use letters, digits, '-', '_' and '.'",
                            text);
    return step->schema->most
               ? check_bounds(walk, step, (int64_t)pr_utf8_length(text), " characters")
               : 0;
}

static json_t *read_text(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_value *value = step->value;

    if (value->type == PR_VALUE_NULL)
        return json_string("");
    if (!value->text)
        return wrong_type(walk, step, "a string");
    if (value->type != PR_VALUE_STRING) {
        pr_walk_fail(walk, step, "expected a string, but %.60s is %s; write \"%.60s\" in quotes",
                     value->text, pr_value_type_name(value->type), value->text);
        return NULL;
    }
    return check_text(walk, step, value->text) == 0 ? pr_json_string(value->text) : NULL;
}

/* YAML libraries write a timestamp back with a space in place of the T. */
static json_t *read_time(struct pr_walk *walk, const struct pr_path_step *step)
{
    struct pr_error cause;
    pr_millis time;

    if (step->value->type != PR_VALUE_STRING)
        return wrong_type(walk, step, "a time such as 2030-01-31T12:00:00Z");
    char *text = pr_strdup(step->value->text), *space = strchr(text, ' ');
    if (space && space - text == sizeof "2030-01-31" - 1)
        *space = 'T';
    int rc = pr_time_parse(text, &time, &cause);
    free(text);
    if (rc == 0)
        return json_string(pr_time_text(time).text);
    pr_walk_fail(walk, step, "%s", cause.text);
    return NULL;
}

static json_t *read_quantity(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_value *value = step->value;
    struct pr_error cause;
    pr_quantity quantity;
    json_t *json = NULL;

    if (value->type == PR_VALUE_NULL)
        return json_string("0");
    if (!value->text || value->type == PR_VALUE_BOOLEAN)
        return wrong_type(walk, step, "a quantity such as 500m or 4Gi");
    char *decimal = value->type == PR_VALUE_STRING ? NULL : pr_value_decimal(value);
    const char *text = decimal ? decimal : value->text;
    if (pr_quantity_parse(text, &quantity, &cause) != 0)
        pr_walk_fail(walk, step, "%s", cause.text);
    else if (quantity < 0)
        pr_walk_fail(walk, step, "%.60s is negative", text);
    else
        json = pr_json_string(text);
    free(decimal);
    return json;
}

static json_t *read_integer(struct pr_walk *walk, const struct pr_path_step *step)
{
    int64_t number;

    if (!pr_value_whole_number(step->value, &number))
        return wrong_type(walk, step, "a whole number");
    return check_bounds(walk, step, number, "") == 0 ? json_integer(number) : NULL;
}

static json_t *read_members(struct pr_walk *walk, const struct pr_path_step *step,
                            enum pr_value_type type)
{
    const struct pr_value *value = step->value;

    if (value->type != type)
        return wrong_type(walk, step, pr_value_type_name(type));
    if (check_bounds(walk, step, (int64_t)value->count, " entries") != 0)
        return NULL;
    json_t *json = type == PR_VALUE_MAP ? json_object() : json_array();
    for (size_t i = 0; i < value->count; i++) {
        struct pr_path_step inner = { step, &value->members[i], step->schema->member };
        bool named_well = type == PR_VALUE_LIST || pr_judge_map_key(walk, &inner) == 0;
        json_t *member = named_well ? pr_walk_read(walk, &inner) : NULL;

        if (!member) {
            json_decref(json);
            return NULL;
        }
        if (type == PR_VALUE_MAP)
            pr_json_set(json, inner.value->key, member);
        else
            pr_json_append(json, member);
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

static int read_field(struct pr_walk *walk, const struct pr_path_step *step, json_t *into)
{
    const struct pr_schema *outer = step->parent->schema;
    const char *name = step->value->key;
    bool is_bulk = !step->schema && pr_is_among(name, outer->bulk);

    if (!step->schema && !is_bulk && !pr_is_among(name, outer->others) &&
        pr_judge_unknown_field(walk, step) != 0)
        return -1;
    if (step->value->type == PR_VALUE_NULL || (is_bulk && !walk->keep_bulk))
        return 0;
    json_t *json = step->schema ? pr_walk_read(walk, step) : pr_value_to_json(step->value);
    if (!json)
        return -1;
    pr_json_set(into, name, json);
    return 0;
}

static json_t *read_fields(struct pr_walk *walk, const struct pr_path_step *step)
{
    const struct pr_value *value = step->value;
    int rc = 0;

    if (value->type != PR_VALUE_MAP)
        return wrong_type(walk, step, "a map");
    json_t *json = json_object();
    for (size_t i = 0; rc == 0 && i < value->count; i++) {
        const struct pr_value *member = &value->members[i];
        struct pr_path_step inner = { step, member, field_schema(step->schema, member->key) };

        rc = read_field(walk, &inner, json);
    }
    for (const struct pr_schema_field *field = step->schema->fields; rc == 0 && field->name;
         field++)
        if (field->required && !json_object_get(json, field->name))
            rc = pr_walk_fail(walk, step, "the field \"%s\" is missing", field->name);
    if (rc == 0)
        return json;
    json_decref(json);
    return NULL;
}

json_t *pr_walk_read(struct pr_walk *walk, const struct pr_path_step *step)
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

bool pr_is_exported(const struct pr_value *object)
{
    const struct pr_value *metadata = pr_value_get(object, "metadata");

    return pr_value_get(metadata, "uid") && pr_value_get(metadata, "resourceVersion");
}

json_t *pr_check_object(struct pr_checker *checker, enum pr_kind kind,
                        const struct pr_value *object, struct pr_error *err)
{
    struct pr_walk walk = {
        .checker = checker,
        .err = err,
        .exported = pr_is_exported(object),
        .keep_bulk = pr_kind_info(kind)->is_request,
        .open_template = kind == PR_KIND_RESERVATION,
    };

    return pr_walk_read(&walk,
                        &(struct pr_path_step){ .value = object, .schema = pr_schema_of(kind) });
}
