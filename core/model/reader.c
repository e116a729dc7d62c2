#include "model/reader.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

static void put_path(struct pr_buffer *path, const struct pr_field *field)
{
    if (field->parent)
        put_path(path, field->parent);
    if (!field->key) {
        pr_buffer_printf(path, "[%zu]", field->index);
        return;
    }
    if (path->length)
        pr_buffer_puts(path, ".");
    pr_buffer_add(path, field->key, pr_utf8_prefix(field->key, 200));
}

static struct pr_field child(const struct pr_field *parent, const char *key, json_t *value)
{
    return (struct pr_field){ json_is_null(value) ? NULL : value, parent->reader, parent, key, 0 };
}

void pr_field_fail_at(const struct pr_field *parent, const char *path, const char *format, ...)
{
    struct pr_field field = path ? child(parent, path, NULL) : *parent;
    struct pr_buffer place = { 0 };
    va_list args;

    if (field.reader->failed)
        return;
    va_start(args, format);
    char *cause = pr_vformat(format, args);
    va_end(args);
    put_path(&place, &field);
    pr_fail(field.reader->err, "%s: %s", place.length ? place.data : "the object", cause);
    field.reader->failed = true;
    pr_buffer_free(&place);
    free(cause);
}

static const char *type_name(json_type type)
{
    static const char *const names[] = {
        [JSON_OBJECT] = "a map",          [JSON_ARRAY] = "a list",
        [JSON_STRING] = "a string",       [JSON_INTEGER] = "an integer",
        [JSON_REAL] = "a decimal number", [JSON_TRUE] = "a boolean",
        [JSON_FALSE] = "a boolean",       [JSON_NULL] = "null",
    };

    return names[type];
}

static struct pr_field typed(struct pr_field field, json_type type)
{
    if (field.value && json_typeof(field.value) != type) {
        pr_field_fail(&field, "must be %s, not %s", type_name(type),
                      type_name(json_typeof(field.value)));
        field.value = NULL;
    }
    return field;
}

struct pr_field pr_field_root(struct pr_reader *reader, const json_t *object, const char *name)
{
    json_t *value = json_is_null(object) ? NULL : (json_t *)object;

    return typed((struct pr_field){ .value = value, .reader = reader, .key = name }, JSON_OBJECT);
}

struct pr_field pr_field_at(const struct pr_field *parent, const char *path)
{
    json_t *value = parent->value;
    const char *key = path;

    for (const char *dot; value && (dot = strchr(key, '.')); key = dot + 1) {
        value = json_object_getn(value, key, (size_t)(dot - key));
        if (value && !json_is_object(value)) {
            char *step = pr_strndup(path, (size_t)(dot - path));

            value = typed(child(parent, step, value), JSON_OBJECT).value;
            free(step);
        }
    }
    return child(parent, path, value ? json_object_get(value, key) : NULL);
}

struct pr_field pr_field_map(const struct pr_field *parent, const char *path)
{
    return typed(pr_field_at(parent, path), JSON_OBJECT);
}

struct pr_field pr_field_list(const struct pr_field *parent, const char *path)
{
    return typed(pr_field_at(parent, path), JSON_ARRAY);
}

struct pr_field pr_field_entry(const struct pr_field *map, const char *key)
{
    return child(map, key, json_object_get(map->value, key));
}

struct pr_field pr_field_item(const struct pr_field *list, size_t index)
{
    struct pr_field item = child(list, NULL, json_array_get(list->value, index));

    item.index = index;
    return item;
}

struct pr_field pr_field_map_item(const struct pr_field *list, size_t index)
{
    return typed(pr_field_item(list, index), JSON_OBJECT);
}

struct pr_field pr_field_entry_after(const struct pr_field *map, const char *key)
{
    void *iterator = key ? json_object_iter_next(map->value, json_object_key_to_iter(key))
                         : json_object_iter(map->value);

    return child(map, json_object_iter_key(iterator), json_object_iter_value(iterator));
}

void *pr_array_for(const struct pr_field *list_or_map, size_t size)
{
    size_t count = json_array_size(list_or_map->value) + json_object_size(list_or_map->value);

    return pr_pool_array(list_or_map->reader->pool, count, size);
}

const char *pr_field_text(const struct pr_field *field)
{
    const json_t *string = typed(*field, JSON_STRING).value;

    return string ? json_string_value(string) : "";
}

const char *pr_read_text(const struct pr_field *parent, const char *path)
{
    struct pr_field field = pr_field_at(parent, path);
    const char *text = pr_field_text(&field);

    return *text ? text : NULL;
}

const char *pr_read_needed_text(const struct pr_field *parent, const char *path)
{
    const char *text = pr_read_text(parent, path);

    if (!text)
        pr_field_fail_at(parent, path, "is missing");
    return text;
}

const char *pr_read_entry(const struct pr_field *map, const char *key)
{
    struct pr_field entry = pr_field_entry(map, key);

    return entry.value ? pr_field_text(&entry) : NULL;
}

const char *pr_read_name(const struct pr_field *parent, const char *path)
{
    return pr_pool_intern(parent->reader->pool, pr_read_text(parent, path));
}

const char *pr_read_string(const struct pr_field *parent, const char *path)
{
    struct pr_field field = pr_field_at(parent, path);

    return pr_pool_intern(parent->reader->pool, pr_field_text(&field));
}

const char *pr_read_needed_string(const struct pr_field *parent, const char *path)
{
    const char *text = pr_read_needed_text(parent, path);

    return pr_pool_intern(parent->reader->pool, text ? text : "");
}

const char *const *pr_read_strings(const struct pr_field *parent, const char *path, size_t *count)
{
    struct pr_field list = pr_field_list(parent, path);
    size_t size = json_array_size(list.value);

    *count = 0;
    if (!size)
        return NULL;
    const char **strings = pr_pool_array(parent->reader->pool, size, sizeof *strings);
    for (size_t i = 0; i < size; i++) {
        struct pr_field item = pr_field_item(&list, i);

        strings[i] = pr_pool_intern(parent->reader->pool, pr_field_text(&item));
    }
    qsort(strings, size, sizeof *strings, pr_compare_texts);
    for (size_t i = 0; i < size; i++)
        if (!*count || strings[*count - 1] != strings[i])
            strings[(*count)++] = strings[i];
    return strings;
}

bool pr_read_is(const struct pr_field *parent, const char *path, const char *text)
{
    return pr_same_text(pr_read_text(parent, path), text);
}

bool pr_read_bool(const struct pr_field *parent, const char *path)
{
    struct pr_field field = pr_field_at(parent, path);

    return !json_is_false(field.value) && typed(field, JSON_TRUE).value;
}

int32_t pr_read_int32(const struct pr_field *parent, const char *path, int32_t fallback)
{
    struct pr_field field = typed(pr_field_at(parent, path), JSON_INTEGER);

    if (!field.value)
        return fallback;
    json_int_t value = json_integer_value(field.value);
    if (value < INT32_MIN || value > INT32_MAX) {
        pr_field_fail(&field, "%" JSON_INTEGER_FORMAT " is out of range", value);
        return fallback;
    }
    return (int32_t)value;
}

bool pr_any_item_is(const struct pr_field *parent, const char *path, const char *key,
                    const char *text)
{
    struct pr_field list = pr_field_list(parent, path);

    PR_EACH_ITEM (item, &list)
        if (pr_read_is(&item, key, text))
            return true;
    return false;
}

bool pr_list_has(const json_t *list, const char *text)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (pr_same_text(json_string_value(json_array_get(list, i)), text))
            return true;
    return false;
}

int pr_name_index(const char *const *names, const char *text)
{
    for (int i = 0; text && names[i]; i++)
        if (strcmp(names[i], text) == 0)
            return i;
    return -1;
}

int pr_read_choice(const struct pr_field *parent, const char *path, const char *const *names,
                   int fallback)
{
    const char *text = pr_read_text(parent, path);
    int index = text ? pr_name_index(names, text) : fallback;
    struct pr_buffer choices = { 0 };

    if (index >= 0)
        return index;
    for (int i = 0; names[i]; i++)
        if (*names[i])
            pr_buffer_printf(&choices, "%s%s",
                             !choices.length ? ""
                             : names[i + 1]  ? ", "
                                             : " or ",
                             names[i]);
    pr_field_fail_at(parent, path, "must be %s, not \"%s\"", pr_buffer_text(&choices),
                     text ? text : "");
    pr_buffer_free(&choices);
    return fallback;
}

pr_quantity pr_field_quantity(const struct pr_field *field, pr_quantity if_bad)
{
    const char *text = json_string_value(field->value);
    struct pr_error err;
    pr_quantity quantity;
    char number[32];

    if (!field->value)
        return 0;
    if (json_is_integer(field->value)) {
        (void)snprintf(number, sizeof number, "%" JSON_INTEGER_FORMAT,
                       json_integer_value(field->value));
    } else if (json_is_real(field->value)) {
        /* Fifteen digits give back what was typed: 0.1, not the double nearest to it. */
        (void)snprintf(number, sizeof number, "%.15g", json_real_value(field->value));
    } else if (!text) {
        pr_field_fail(field, "must be a quantity, not %s", type_name(json_typeof(field->value)));
        return if_bad;
    }
    if (pr_quantity_parse(text ? text : number, &quantity, &err) != 0) {
        pr_field_fail(field, "%s", err.text);
        return if_bad;
    }
    if (quantity < 0) {
        pr_field_fail(field, "must not be negative");
        return if_bad;
    }
    return quantity;
}

static uint64_t digest_of(json_t *value)
{
    uint64_t digest = value ? (uint64_t)json_typeof(value) + 1 : 0;
    double real = json_real_value(value);
    const char *key;
    json_t *member;

    if (json_is_string(value))
        return pr_hash_bytes(digest, json_string_value(value), json_string_length(value));
    if (json_is_real(value))
        return pr_hash_bytes(digest, &real, sizeof real);
    json_object_foreach (value, key, member)
        digest += pr_hash_bytes(digest_of(member), key, strlen(key));
    for (size_t i = 0; i < json_array_size(value); i++)
        digest = pr_hash_mix(digest, digest_of(json_array_get(value, i)));
    return pr_hash_mix(pr_hash_mix(digest, 0), (uint64_t)json_integer_value(value));
}

uint64_t pr_digest(const json_t *object, const char *const *paths)
{
    uint64_t digest = 1;

    for (; *paths; paths++)
        digest = pr_hash_mix(digest, digest_of(pr_json_at(object, *paths)));
    return digest;
}
