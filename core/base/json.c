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

json_t *pr_json_condition(const json_t *status, const char *type)
{
    const json_t *conditions = json_object_get(status, "conditions");

    for (size_t i = 0; i < json_array_size(conditions); i++)
        if (pr_same_text(pr_json_text(json_array_get(conditions, i), "type"), type))
            return json_array_get(conditions, i);
    return NULL;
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

static void dump_string(struct pr_buffer *out, const char *text, size_t length)
{
    size_t start = 0;

    pr_buffer_add(out, "\"", 1);
    for (size_t i = 0; i < length; i++) {
        unsigned char c = (unsigned char)text[i];

        if (c >= 0x20 && c != '"' && c != '\\')
            continue;
        pr_buffer_add(out, text + start, i - start);
        if (c >= 0x20 || c == '\n')
            pr_buffer_add(out, (char[]){ '\\', c == '\n' ? 'n' : (char)c }, 2);
        else
            pr_buffer_printf(out, "\\u%04X", c);
        start = i + 1;
    }
    pr_buffer_add(out, text + start, length - start);
    pr_buffer_add(out, "\"", 1);
}

static int compare_members(const void *left, const void *right)
{
    return strcmp(json_object_iter_key(*(void *const *)left),
                  json_object_iter_key(*(void *const *)right));
}

static void dump_value(struct pr_buffer *out, const json_t *value);

static void dump_object(struct pr_buffer *out, json_t *object)
{
    void **members = pr_resize_array(NULL, json_object_size(object), sizeof *members);
    size_t count = 0;

    for (void *at = json_object_iter(object); at; at = json_object_iter_next(object, at))
        members[count++] = at;
    qsort(members, count, sizeof *members, compare_members);
    pr_buffer_add(out, "{", 1);
    for (size_t i = 0; i < count; i++) {
        pr_buffer_add(out, ",", i > 0);
        dump_string(out, json_object_iter_key(members[i]), json_object_iter_key_len(members[i]));
        pr_buffer_add(out, ":", 1);
        dump_value(out, json_object_iter_value(members[i]));
    }
    pr_buffer_add(out, "}", 1);
    free(members);
}

static int add_dumped(const char *bytes, size_t length, void *out)
{
    pr_buffer_add(out, bytes, length);
    return 0;
}

/* jansson's own writer looks for cycles at every level, which made it the dearest part of a
 * verdict. It is left the numbers and literals. */
static void dump_value(struct pr_buffer *out, const json_t *value)
{
    if (json_is_object(value)) {
        dump_object(out, (json_t *)value);
    } else if (json_is_array(value)) {
        pr_buffer_add(out, "[", 1);
        for (size_t i = 0; i < json_array_size(value); i++) {
            pr_buffer_add(out, ",", i > 0);
            dump_value(out, json_array_get(value, i));
        }
        pr_buffer_add(out, "]", 1);
    } else if (json_is_string(value)) {
        dump_string(out, json_string_value(value), json_string_length(value));
    } else if (json_dump_callback(value, add_dumped, out, JSON_ENCODE_ANY) != 0) {
        abort();
    }
}

char *pr_json_dump(const json_t *value)
{
    struct pr_buffer out = { 0 };

    dump_value(&out, value);
    /* Much of it is kept for long, so the spare capacity is given back. */
    return pr_resize_array(out.data, out.length + 1, 1);
}
