#include "kube/splitter.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/protobuf.h"

/* Protobuf field numbers. */
enum {
    LIST_METADATA = 1,
    LIST_ITEMS = 2,
    LIST_VERSION = 2,
    LIST_CONTINUE = 3,
    EVENT_TYPE = 1,
    EVENT_OBJECT = 2,
    EXTENSION_RAW = 1,
};

enum {
    LENGTH_PREFIX = 4,
    IDLE_CAPACITY = 128 << 10,
};

static int too_large(struct pr_error *err)
{
    return pr_fail(err, "an object is larger than %d MiB", PR_FRAME_LIMIT >> 20);
}

static int emit(struct pr_splitter *splitter, enum pr_frame_type type, struct pr_span object,
                struct pr_error *err)
{
    const struct pr_frame frame = { type, splitter->encoding == PR_SPLIT_PROTOBUF, object };

    return splitter->take(splitter->context, &frame) ? 0 : pr_fail(err, "stopped");
}

static int emit_event(struct pr_splitter *splitter, struct pr_span type, struct pr_span object,
                      struct pr_error *err)
{
    if (object.bytes && pr_span_is(type, "ERROR"))
        return emit(splitter, PR_FRAME_ERROR, object, err);
    if (splitter->encoding == PR_SPLIT_PROTOBUF)
        object = pr_span_unwrap(object);
    if (!object.bytes)
        return pr_fail(err, "a watch event has no object");
    if (pr_span_is(type, "MODIFIED") || pr_span_is(type, "ADDED"))
        return emit(splitter, PR_FRAME_PUT, object, err);
    if (pr_span_is(type, "DELETED"))
        return emit(splitter, PR_FRAME_DELETED, object, err);
    if (pr_span_is(type, "BOOKMARK"))
        return emit(splitter, PR_FRAME_BOOKMARK, object, err);
    return pr_fail(err, "a watch event has an unknown type");
}

static void set_metadata(struct pr_splitter *splitter, char *version, char *next_page)
{
    free(splitter->version);
    free(splitter->next_page);
    splitter->version = version;
    splitter->next_page = next_page;
}

static struct pr_span unused_bytes(const struct pr_splitter *splitter, size_t end)
{
    return (struct pr_span){ splitter->pending.data + splitter->used, end - splitter->used };
}

static int take_json_piece(struct pr_splitter *splitter, struct pr_span piece, struct pr_error *err)
{
    if (piece.length > PR_FRAME_LIMIT)
        return too_large(err);
    if (splitter->is_watch) {
        size_t length = splitter->json.object_end - splitter->json.object_at;
        struct pr_span object = { length ? piece.bytes + splitter->json.object_at : NULL, length };

        splitter->json.object_at = splitter->json.object_end = 0;
        return emit_event(splitter, pr_span_member_text(piece, "type"), object, err);
    }
    if (splitter->json.in_items)
        return emit(splitter, PR_FRAME_PUT, piece, err);
    json_t *metadata = json_loadb(piece.bytes, piece.length, 0, NULL);
    if (!metadata)
        return pr_fail(err, "the list's metadata is not JSON");
    set_metadata(splitter, pr_strdup(pr_json_text_or(metadata, "resourceVersion", "")),
                 pr_strdup(pr_json_text_or(metadata, "continue", "")));
    json_decref(metadata);
    return 0;
}

/* How many brackets are open around the values that are wanted now. */
static size_t piece_depth(const struct pr_splitter *splitter)
{
    if (splitter->is_watch)
        return 0;
    if (splitter->json.in_items)
        return 2;
    return splitter->json.in_metadata ? 1 : SIZE_MAX;
}

/* Moves on to the end of the string that is open, or of the bytes at hand. */
static void scan_string(struct pr_splitter *splitter)
{
    const char *bytes = splitter->pending.data;
    size_t at = splitter->json.at, end = splitter->pending.length;
    bool escaped = splitter->json.escaped;

    for (; at < end && (escaped || bytes[at] != '"'); at++)
        escaped = !escaped && bytes[at] == '\\';
    splitter->json.escaped = escaped;
    splitter->json.in_string = at == end;
    splitter->json.at = at + (at < end);
    if (at < end && splitter->json.depth == 1) {
        size_t start = splitter->used + splitter->json.string_at;
        struct pr_span key = { bytes + start, at - start };

        splitter->json.in_items = pr_span_is(key, "items");
        splitter->json.in_metadata = pr_span_is(key, "metadata");
        splitter->json.in_object = pr_span_is(key, "object");
    }
}

static int scan_byte(struct pr_splitter *splitter, struct pr_error *err)
{
    char c = splitter->pending.data[splitter->json.at];

    if (!splitter->json.in_piece)
        splitter->used = splitter->json.at;
    splitter->json.at++;
    if (!splitter->json.depth && (unsigned char)c > ' ' && (c != '{' || splitter->json.closed))
        return pr_fail(err, "a JSON object was expected");
    if (c == '"') {
        splitter->json.in_string = true;
        splitter->json.string_at = splitter->json.at - splitter->used;
    } else if (c == '{' || c == '[') {
        if (splitter->json.depth == 1 && splitter->json.in_object)
            splitter->json.object_at = splitter->json.at - 1 - splitter->used;
        splitter->json.in_piece |= splitter->json.depth == piece_depth(splitter);
        splitter->json.depth++;
    } else if (c == '}' || c == ']') {
        if (--splitter->json.depth == 1 && splitter->json.in_object)
            splitter->json.object_end = splitter->json.at - splitter->used;
        splitter->json.closed = !splitter->is_watch && !splitter->json.depth;
        if (splitter->json.in_piece && splitter->json.depth == piece_depth(splitter)) {
            splitter->json.in_piece = false;
            return take_json_piece(splitter, unused_bytes(splitter, splitter->json.at), err);
        }
    }
    return 0;
}

static int split_json(struct pr_splitter *splitter, struct pr_error *err)
{
    while (splitter->json.at < splitter->pending.length) {
        if (splitter->json.in_string)
            scan_string(splitter);
        else if (scan_byte(splitter, err) != 0)
            return -1;
    }
    if (!splitter->json.in_piece && !splitter->json.in_string)
        splitter->used = splitter->json.at;
    splitter->json.at -= splitter->used;
    return splitter->json.at > PR_FRAME_LIMIT ? too_large(err) : 0;
}

static int split_protobuf_watch(struct pr_splitter *splitter, struct pr_error *err)
{
    for (;;) {
        struct pr_span rest = unused_bytes(splitter, splitter->pending.length);
        size_t length = 0;

        if (rest.length < LENGTH_PREFIX)
            return 0;
        for (size_t i = 0; i < LENGTH_PREFIX; i++)
            length = length << 8 | (unsigned char)rest.bytes[i];
        if (length > PR_FRAME_LIMIT)
            return too_large(err);
        if (rest.length - LENGTH_PREFIX < length)
            return 0;
        struct pr_span event = { rest.bytes + LENGTH_PREFIX, length };
        splitter->used += LENGTH_PREFIX + length;
        if (emit_event(splitter, pr_span_field(event, EVENT_TYPE),
                       pr_span_field(pr_span_field(event, EVENT_OBJECT), EXTENSION_RAW), err) != 0)
            return -1;
    }
}

/* Takes a field's tag off the front, and the length of its body, which need not have arrived. After
 * a failure `in` is empty if more bytes could help. */
static bool read_head(struct pr_bytes *in, uint64_t *tag, uint64_t *length)
{
    uint64_t value;

    if (!pr_pb_varint(in, tag))
        return false;
    uint64_t encoding = *tag & 7;

    *length = encoding == PR_PB_FIXED64 ? 8 : encoding == PR_PB_FIXED32 ? 4 : 0;
    if (encoding == PR_PB_VARINT || encoding == PR_PB_DELIMITED)
        return pr_pb_varint(in, encoding == PR_PB_DELIMITED ? length : &value);
    return *length > 0;
}

static bool is_message(uint64_t tag, uint64_t number)
{
    return tag == (number << 3 | PR_PB_DELIMITED);
}

static int take_list_field(struct pr_splitter *splitter, uint64_t tag, size_t head_length,
                           struct pr_span body, struct pr_error *err)
{
    if (head_length + body.length > splitter->protobuf.left)
        return pr_fail(err, "an item runs past the end of its list");
    splitter->protobuf.left -= head_length + body.length;
    if (is_message(tag, LIST_ITEMS))
        return emit(splitter, PR_FRAME_PUT, body, err);
    if (is_message(tag, LIST_METADATA))
        set_metadata(splitter, pr_span_copy(pr_span_field(body, LIST_VERSION)),
                     pr_span_copy(pr_span_field(body, LIST_CONTINUE)));
    return 0;
}

static int split_protobuf_list(struct pr_splitter *splitter, struct pr_error *err)
{
    if (!splitter->protobuf.past_magic) {
        if (splitter->pending.length < sizeof(PR_PROTOBUF_MAGIC))
            return 0;
        if (memcmp(splitter->pending.data, PR_PROTOBUF_MAGIC, sizeof(PR_PROTOBUF_MAGIC)) != 0)
            return pr_fail(err, "the reply is neither JSON nor Kubernetes protobuf");
        splitter->protobuf.past_magic = true;
        splitter->used = sizeof(PR_PROTOBUF_MAGIC);
    }
    for (;;) {
        struct pr_span rest = unused_bytes(splitter, splitter->pending.length);
        struct pr_bytes in = { (const uint8_t *)rest.bytes, rest.length };
        uint64_t tag, length;

        if (!read_head(&in, &tag, &length))
            return in.length ? pr_fail(err, "a protobuf field is malformed") : 0;
        size_t head_length = rest.length - in.length;

        if (!splitter->protobuf.entered && is_message(tag, PR_ENVELOPE_RAW)) {
            splitter->protobuf.entered = true;
            splitter->protobuf.left = length;
            splitter->used += head_length;
            continue;
        }
        if (length > PR_FRAME_LIMIT)
            return too_large(err);
        if (in.length < length)
            return 0;
        struct pr_span body = { rest.bytes + head_length, length };
        splitter->used += head_length + length;
        if (splitter->protobuf.left && take_list_field(splitter, tag, head_length, body, err) != 0)
            return -1;
    }
}

int pr_splitter_feed(struct pr_splitter *splitter, const char *bytes, size_t length,
                     struct pr_error *err)
{
    int rc = 0;

    if (!length)
        return 0;
    /* As the start of a protobuf frame, any of these would be a length past the limit. */
    if (splitter->encoding == PR_SPLIT_UNKNOWN)
        splitter->encoding =
            bytes[0] && strchr("{ \t\r\n", bytes[0]) ? PR_SPLIT_JSON : PR_SPLIT_PROTOBUF;
    pr_buffer_add(&splitter->pending, bytes, length);
    if (splitter->encoding == PR_SPLIT_JSON)
        rc = split_json(splitter, err);
    else if (splitter->is_watch)
        rc = split_protobuf_watch(splitter, err);
    else
        rc = split_protobuf_list(splitter, err);
    pr_buffer_consume(&splitter->pending, splitter->used);
    splitter->used = 0;
    if (!splitter->pending.length && splitter->pending.capacity > IDLE_CAPACITY)
        pr_buffer_free(&splitter->pending);
    return rc;
}

int pr_splitter_finish(const struct pr_splitter *splitter, struct pr_error *err)
{
    bool whole = splitter->json.closed || (splitter->protobuf.entered && !splitter->protobuf.left);

    if (!whole || splitter->pending.length)
        return pr_fail(err, "the list breaks off");
    if (!splitter->version || !*splitter->version)
        return pr_fail(err, "the reply is not a list: it has no resourceVersion");
    return 0;
}

void pr_splitter_free(struct pr_splitter *splitter)
{
    set_metadata(splitter, NULL, NULL);
    pr_buffer_free(&splitter->pending);
}
