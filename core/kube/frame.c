#include "kube/frame.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/wire.h"

/* Protobuf field numbers. */
enum {
    OBJECT_METADATA = 1,
    META_NAME = 1,
    META_NAMESPACE = 3,
    META_UID = 5,
    META_VERSION = 6,
    STATUS_MESSAGE = 3,
    STATUS_CODE = 6,
};

enum {
    PLAIN_TEXT_SHOWN = 200,
    HIGHEST_CODE = 999,
};

/* managedFields is often half of an object, and cutting it out is far cheaper than parsing it. */
static json_t *decode_json(struct pr_span text, struct pr_error *err)
{
    struct pr_span cut = pr_span_member(text, "metadata.managedFields");
    struct pr_buffer rest = { 0 };
    json_error_t error;

    if (cut.bytes) {
        size_t before = (size_t)(cut.bytes - text.bytes);

        pr_buffer_add(&rest, text.bytes, before);
        pr_buffer_puts(&rest, "0");
        pr_buffer_add(&rest, cut.bytes + cut.length, text.length - before - cut.length);
        text = (struct pr_span){ rest.data, rest.length };
    }
    json_t *object = pr_json_parse(text.bytes, text.length, JSON_ALLOW_NUL, &error);
    pr_buffer_free(&rest);
    if (!json_is_object(object)) {
        (void)pr_fail(err, "its JSON cannot be read: %s", object ? "not an object" : error.text);
        json_decref(object);
        return NULL;
    }
    if (cut.bytes)
        (void)json_object_del(json_object_get(object, "metadata"), "managedFields");
    return object;
}

json_t *pr_frame_decode(const struct pr_frame *frame, enum pr_kind kind, struct pr_error *err)
{
    if (!frame->protobuf)
        return decode_json(frame->object, err);
    if (pr_wire_knows(kind))
        return pr_wire_decode(kind, (const uint8_t *)frame->object.bytes, frame->object.length,
                              err);
    (void)pr_fail(err, "it came as protobuf, which was not asked for");
    return NULL;
}

static struct pr_span metadata_text(const struct pr_frame *frame, const char *path, uint64_t number)
{
    if (frame->protobuf)
        return pr_span_field(pr_span_field(frame->object, OBJECT_METADATA), number);
    return pr_span_member_text(frame->object, path);
}

struct pr_span pr_frame_version(const struct pr_frame *frame)
{
    return metadata_text(frame, "metadata.resourceVersion", META_VERSION);
}

json_t *pr_frame_identity(const struct pr_frame *frame)
{
    static const struct {
        const char *path;
        uint64_t number;
    } fields[] = { { "metadata.name", META_NAME },
                   { "metadata.namespace", META_NAMESPACE },
                   { "metadata.uid", META_UID } };
    json_t *object = json_object(), *metadata = pr_json_ensure_object(object, "metadata");

    for (size_t i = 0; i < PR_COUNT(fields); i++) {
        char *text = pr_span_copy(metadata_text(frame, fields[i].path, fields[i].number));

        if (*text)
            pr_json_set_text(metadata, strchr(fields[i].path, '.') + 1, text);
        free(text);
    }
    return object;
}

int pr_status_read(struct pr_span body, struct pr_error *message)
{
    struct pr_span bare = pr_span_unwrap(body);
    json_t *status = bare.bytes ? NULL : json_loadb(body.bytes, body.length, 0, NULL);
    char *text = pr_span_copy(bare.bytes ? pr_span_field(bare, STATUS_MESSAGE) : body);
    uint64_t code = bare.bytes ? pr_span_integer(bare, STATUS_CODE)
                               : (uint64_t)pr_json_integer_or(status, "code", 0);

    if (!bare.bytes) {
        text[strcspn(text, "\r\n")] = '\0';
        text[pr_utf8_prefix(text, PLAIN_TEXT_SHOWN)] = '\0';
    }
    (void)pr_fail(message, "%s", pr_json_text_or(status, "message", *text ? text : "no details"));
    free(text);
    json_decref(status);
    return code <= HIGHEST_CODE ? (int)code : 0;
}
