#include "base/json.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"

json_t *pr_json_at(const json_t *object, const char *path)
{
    for (const char *dot = strchr(path, '.'); dot; dot = strchr(path, '.')) {
        object = json_object_getn(object, path, (size_t)(dot - path));
        path = dot + 1;
    }
    return json_object_get(object, path);
}

const char *pr_json_text(const json_t *object, const char *path)
{
    return json_string_value(pr_json_at(object, path));
}

const char *pr_json_text_or(const json_t *object, const char *path, const char *fallback)
{
    const char *text = pr_json_text(object, path);

    return text ? text : fallback;
}

int64_t pr_json_integer_or(const json_t *object, const char *path, int64_t fallback)
{
    const json_t *value = pr_json_at(object, path);

    return json_is_integer(value) ? json_integer_value(value) : fallback;
}

const char *pr_json_annotation(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(pr_json_at(object, "metadata.annotations"), key));
}

const char *pr_json_label(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(pr_json_at(object, "metadata.labels"), key));
}

json_t *pr_json_find(const json_t *list, const char *path, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (pr_same_text(pr_json_text(json_array_get(list, i), path), text))
            return json_array_get(list, i);
    return NULL;
}

json_t *pr_json_controller(const json_t *owners)
{
    for (size_t i = 0; i < json_array_size(owners); i++)
        if (json_is_true(json_object_get(json_array_get(owners, i), "controller")))
            return json_array_get(owners, i);
    return json_array_get(owners, 0);
}

json_t *pr_json_condition(const json_t *status, const char *type)
{
    return pr_json_find(json_object_get(status, "conditions"), "type", type);
}

json_t *pr_json_string(const char *text)
{
    json_t *string = json_string(text);

    if (string)
        return string;
    char *ascii = pr_strdup(text);
    for (char *c = ascii; *c; c++)
        if ((unsigned char)*c >= 0x80)
            *c = '?';
    string = json_string(ascii);
    free(ascii);
    return string;
}

void pr_json_set(json_t *object, const char *key, json_t *value)
{
    if (json_object_set_new_nocheck(object, key, value) != 0)
        abort();
}

void pr_json_append(json_t *array, json_t *value)
{
    if (json_array_append_new(array, value) != 0)
        abort();
}

void pr_json_set_text(json_t *object, const char *key, const char *text)
{
    pr_json_set(object, key, pr_json_string(text));
}

json_t *pr_json_ensure_object(json_t *parent, const char *key)
{
    if (!json_is_object(json_object_get(parent, key)))
        pr_json_set(parent, key, json_object());
    return json_object_get(parent, key);
}
