#include "kube/span.h"

#include <string.h>

#include "base/alloc.h"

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

static enum pr_head_result read_varint(struct pr_span span, size_t *at, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64; shift += 7) {
        if (*at == span.length)
            return PR_HEAD_SHORT;
        unsigned char byte = (unsigned char)span.bytes[(*at)++];
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return PR_HEAD_READ;
    }
    return PR_HEAD_BAD;
}

enum pr_head_result pr_span_head(struct pr_span span, struct pr_field_head *head)
{
    enum {
        VARINT = 0,
        FIXED64 = 1,
        DELIMITED = 2,
        FIXED32 = 5
    };
    uint64_t tag = 0;

    *head = (struct pr_field_head){ 0 };
    enum pr_head_result result = read_varint(span, &head->length, &tag);
    if (result != PR_HEAD_READ)
        return result;
    head->number = tag >> 3;
    switch (tag & 7) {
    case VARINT:
        return read_varint(span, &head->length, &head->value);
    case DELIMITED:
        head->delimited = true;
        return read_varint(span, &head->length, &head->body_length);
    case FIXED64:
    case FIXED32:
        head->body_length = (tag & 7) == FIXED64 ? 8 : 4;
        return PR_HEAD_READ;
    default:
        return PR_HEAD_BAD;
    }
}

static struct pr_span find_field(struct pr_span message, uint64_t number,
                                 struct pr_field_head *head)
{
    while (pr_span_head(message, head) == PR_HEAD_READ &&
           head->body_length <= message.length - head->length) {
        size_t whole = head->length + head->body_length;

        if (head->number == number)
            return (struct pr_span){ message.bytes + head->length, head->body_length };
        message = (struct pr_span){ message.bytes + whole, message.length - whole };
    }
    return nothing;
}

struct pr_span pr_span_field(struct pr_span message, uint64_t number)
{
    struct pr_field_head head;
    struct pr_span body = find_field(message, number, &head);

    return head.delimited ? body : nothing;
}

uint64_t pr_span_integer(struct pr_span message, uint64_t number)
{
    struct pr_field_head head;

    return find_field(message, number, &head).bytes ? head.value : 0;
}

struct pr_span pr_span_unwrap(struct pr_span wrapped)
{
    const size_t magic = sizeof(PR_PROTOBUF_MAGIC);

    if (wrapped.length < magic || memcmp(wrapped.bytes, PR_PROTOBUF_MAGIC, magic) != 0)
        return nothing;
    return pr_span_field((struct pr_span){ wrapped.bytes + magic, wrapped.length - magic },
                         PR_ENVELOPE_RAW);
}
