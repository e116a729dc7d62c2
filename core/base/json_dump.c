/* jansson's own writer looks for cycles at every level, which made it the dearest part of a
 * verdict. It is left the numbers and literals. */
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"

enum {
    FIRST_CAPACITY = 1000,
    FEW_MEMBERS = 16,
};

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
    size_t size = json_object_size(object), count = 0;
    void *few[FEW_MEMBERS];
    void **members = size <= FEW_MEMBERS ? few : pr_resize_array(NULL, size, sizeof *members);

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
    if (members != few)
        free(members);
}

static int add_dumped(const char *bytes, size_t length, void *out)
{
    pr_buffer_add(out, bytes, length);
    return 0;
}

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

    pr_buffer_reserve(&out, FIRST_CAPACITY);
    dump_value(&out, value);
    /* Much of it is kept for long, so the spare capacity is given back. */
    return pr_resize_array(out.data, out.length + 1, 1);
}
