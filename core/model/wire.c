#include "model/wire.h"

#include <stdlib.h>

#include "base/json.h"
#include "base/times.h"
#include "model/protobuf.h"

#define LAST_SECOND INT64_C(253402300799) /* of the year 9999 */

struct decoder {
    struct pr_bytes object;
    struct pr_error *err;
};

static int read_message(const struct decoder *decoder, const struct pr_pb_message *message,
                        struct pr_bytes in, json_t **object);

static int malformed(const struct decoder *decoder)
{
    return pr_fail(decoder->err, "the protobuf is cut short or malformed");
}

/* Maps, times and quantities are small messages of which the first two fields are read. */
static int read_pair(const struct decoder *decoder, struct pr_bytes in, struct pr_pb_entry pair[2])
{
    struct pr_pb_entry entry;

    pair[0] = pair[1] = (struct pr_pb_entry){ 0 };
    while (in.length) {
        if (!pr_pb_next(&in, &entry))
            return malformed(decoder);
        if (entry.number <= 2)
            pair[entry.number - 1] = entry;
    }
    return 0;
}

static bool is_plain(struct pr_bytes bytes)
{
    for (size_t i = 0; i < bytes.length; i++)
        if (bytes.at[i] == 0 || bytes.at[i] >= 0x80)
            return false;
    return true;
}

/* Anybody can store bytes that are not text in an annotation, and the pod must still count. */
static json_t *text_of(struct pr_bytes bytes)
{
    if (is_plain(bytes))
        return json_stringn_nocheck(bytes.length ? (const char *)bytes.at : "", bytes.length);
    char *copy = pr_strndup((const char *)bytes.at, bytes.length);
    json_t *text = pr_json_string(copy);

    free(copy);
    return text;
}

/* Objects are made when their first member comes, so that empty ones cost nothing. */
static void set(json_t **object, const char *key, json_t *value)
{
    if (!*object)
        *object = json_object();
    pr_json_set(*object, key, value);
}

static json_t *member(json_t **object, const char *key, json_t *(*create)(void))
{
    json_t *value = json_object_get(*object, key);

    if (!value)
        set(object, key, value = create());
    return value;
}

static int read_map_entry(const struct decoder *decoder, const struct pr_pb_field *field,
                          struct pr_bytes in, json_t **object)
{
    struct pr_pb_entry entry[2], quantity[2];

    if (read_pair(decoder, in, entry) != 0)
        return -1;
    struct pr_bytes key = entry[0].bytes, value = entry[1].bytes;
    if (!key.length || !is_plain(key))
        return pr_fail(decoder->err, "a key is empty or is not ASCII text");
    if (field->type == PR_PB_QUANTITY_MAP) {
        if (read_pair(decoder, value, quantity) != 0)
            return -1;
        value = quantity[0].bytes;
    }
    if (json_object_setn_new_nocheck(member(object, field->name, json_object), (const char *)key.at,
                                     key.length, text_of(value)) != 0)
        pr_out_of_memory();
    return 0;
}

static int read_time(const struct decoder *decoder, struct pr_bytes in, json_t **value)
{
    struct pr_pb_entry time[2];

    if (!in.length)
        return 0;
    if (read_pair(decoder, in, time) != 0)
        return -1;
    int64_t seconds = (int64_t)time[0].varint;
    *value =
        json_string_nocheck(pr_time_text(PR_MIN(PR_MAX(seconds, 0), LAST_SECOND) * PR_SECOND).text);
    return 0;
}

/* `*value` stays NULL for one that is left out, and is the caller's even after a failure. */
static int read_value(const struct decoder *decoder, const struct pr_pb_field *field,
                      const struct pr_pb_entry *entry, json_t **value)
{
    bool even_empty = field->flags & (PR_PB_EVEN_EMPTY | PR_PB_REPEATED);

    if (field->type == PR_PB_TIME)
        return read_time(decoder, entry->bytes, value);
    if (field->type == PR_PB_MESSAGE) {
        *value = even_empty ? json_object() : NULL;
        return read_message(decoder, field->message, entry->bytes, value);
    }
    if (!even_empty && !entry->varint && !entry->bytes.length)
        return 0;
    if (field->type == PR_PB_STRING)
        *value = text_of(entry->bytes);
    else if (field->type == PR_PB_BOOL)
        *value = json_boolean(entry->varint);
    else
        *value = json_integer((int32_t)(uint32_t)entry->varint);
    return 0;
}

static int read_field(const struct decoder *decoder, const struct pr_pb_field *field,
                      const struct pr_pb_entry *entry, json_t **object)
{
    bool is_number = field->type == PR_PB_BOOL || field->type == PR_PB_INT32;
    json_t *value = NULL;

    if (entry->encoding != (is_number ? PR_PB_VARINT : PR_PB_DELIMITED))
        return pr_fail(decoder->err, "the protobuf has the wrong wire type");
    if (field->wanted && !field->wanted(entry->bytes, decoder->object))
        return 0;
    if (field->type == PR_PB_INLINE)
        return read_message(decoder, field->message, entry->bytes, object);
    if (field->type == PR_PB_STRING_MAP || field->type == PR_PB_QUANTITY_MAP)
        return read_map_entry(decoder, field, entry->bytes, object);
    int result = read_value(decoder, field, entry, &value);
    if (value && field->flags & PR_PB_REPEATED)
        pr_json_append(member(object, field->name, json_array), value);
    else if (value)
        set(object, field->name, value);
    return result;
}

static int read_message(const struct decoder *decoder, const struct pr_pb_message *message,
                        struct pr_bytes in, json_t **object)
{
    struct pr_pb_entry entry;

    while (in.length) {
        if (!pr_pb_next(&in, &entry))
            return malformed(decoder);
        if (entry.number >= message->count)
            continue;
        const struct pr_pb_field *field = &message->fields[entry.number];
        if (field->name && read_field(decoder, field, &entry, object) != 0)
            return pr_fail_at(decoder->err, "%s", field->name);
    }
    return 0;
}

bool pr_wire_knows(enum pr_kind kind)
{
    return kind == PR_KIND_POD || kind == PR_KIND_NODE;
}

json_t *pr_wire_decode(enum pr_kind kind, const uint8_t *bytes, size_t length, struct pr_error *err)
{
    const struct decoder decoder = { { bytes, length }, err };

    if (!pr_wire_knows(kind)) {
        pr_fail(err, "only pods and nodes are read as protobuf");
        return NULL;
    }
    json_t *object = json_object();
    if (read_message(&decoder, kind == PR_KIND_POD ? &pr_pb_pod : &pr_pb_node, decoder.object,
                     &object) == 0)
        return object;
    json_decref(object);
    return NULL;
}
