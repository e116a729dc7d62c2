#include "kube/span.h"

#include <string.h>

#include "base/alloc.h"
#include "model/protobuf.h"

static const struct pr_span nothing = { NULL, 0 };

bool pr_span_is(struct pr_span span, const char *text)
{
    return span.bytes && span.length == strlen(text) && !memcmp(span.bytes, text, span.length);
}

char *pr_span_copy(struct pr_span span)
{
    return pr_strndup(span.bytes ? span.bytes : "", span.length);
}

static size_t skip_blanks(struct pr_span span, size_t at)
{
    while (at < span.length && (unsigned char)span.bytes[at] <= ' ')
        at++;
    return at;
}

static size_t skip_string(struct pr_span span, size_t at)
{
    for (at++; at < span.length; at++) {
        if (span.bytes[at] == '"')
            return at + 1;
        at += span.bytes[at] == '\\';
    }
    return span.length;
}

static size_t skip_value(struct pr_span span, size_t at)
{
    size_t depth = 0;

    while (at < span.length) {
        char c = span.bytes[at];
        bool closes = c == '}' || c == ']';

        if (!depth && (closes || c == ',' || c == ':' || (unsigned char)c <= ' '))
            break;
        at = c == '"' ? skip_string(span, at) : at + 1;
        depth += c == '{' || c == '[';
        depth -= closes;
    }
    return at;
}

struct pr_span pr_span_member(struct pr_span object, const char *key)
{
    size_t at = skip_blanks(object, 0);

    for (char before = '{'; at < object.length && object.bytes[at] == before; before = ',') {
        size_t name = skip_blanks(object, at + 1), name_end = skip_value(object, name);
        size_t colon = skip_blanks(object, name_end);

        if (colon == object.length || object.bytes[colon] != ':' || name_end - name < 2)
            break;
        size_t value = skip_blanks(object, colon + 1), end = skip_value(object, value);
        if (pr_span_is((struct pr_span){ object.bytes + name + 1, name_end - name - 2 }, key))
            return (struct pr_span){ object.bytes + value, end - value };
        at = skip_blanks(object, end);
    }
    return nothing;
}

struct pr_span pr_span_member_text(struct pr_span object, const char *key)
{
    struct pr_span value = pr_span_member(object, key);

    if (value.length < 2 || value.bytes[0] != '"')
        return nothing;
    return (struct pr_span){ value.bytes + 1, value.length - 2 };
}

static struct pr_bytes bytes_of(struct pr_span span)
{
    return (struct pr_bytes){ (const uint8_t *)span.bytes, span.length };
}

enum pr_head_result pr_span_head(struct pr_span span, struct pr_field_head *head)
{
    struct pr_bytes in = bytes_of(span);
    uint64_t tag = 0, value = 0;

    if (!pr_pb_varint(&in, &tag))
        return in.length ? PR_HEAD_BAD : PR_HEAD_SHORT;
    uint64_t encoding = tag & 7;
    *head = (struct pr_field_head){ .number = tag >> 3, .delimited = encoding == PR_PB_DELIMITED };
    if (encoding == PR_PB_FIXED64 || encoding == PR_PB_FIXED32)
        head->body_length = encoding == PR_PB_FIXED64 ? 8 : 4;
    else if (!head->delimited && encoding != PR_PB_VARINT)
        return PR_HEAD_BAD;
    else if (!pr_pb_varint(&in, head->delimited ? &head->body_length : &value))
        return in.length ? PR_HEAD_BAD : PR_HEAD_SHORT;
    head->length = span.length - in.length;
    return PR_HEAD_READ;
}

struct pr_span pr_span_field(struct pr_span message, uint64_t number)
{
    struct pr_bytes body = pr_pb_get(bytes_of(message), number).bytes;

    return (struct pr_span){ (const char *)body.at, body.length };
}

uint64_t pr_span_integer(struct pr_span message, uint64_t number)
{
    return pr_pb_get(bytes_of(message), number).varint;
}

struct pr_span pr_span_unwrap(struct pr_span wrapped)
{
    const size_t magic = sizeof(PR_PROTOBUF_MAGIC);

    if (wrapped.length < magic || memcmp(wrapped.bytes, PR_PROTOBUF_MAGIC, magic) != 0)
        return nothing;
    return pr_span_field((struct pr_span){ wrapped.bytes + magic, wrapped.length - magic },
                         PR_ENVELOPE_RAW);
}
