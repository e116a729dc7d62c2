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

static bool is_blank(char c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* What follows the first `count` bytes and any blanks. */
static struct pr_span after(struct pr_span span, size_t count)
{
    while (count < span.length && is_blank(span.bytes[count]))
        count++;
    return (struct pr_span){ span.bytes + count, span.length - count };
}

static bool begins_with(struct pr_span span, char mark)
{
    return span.length && *span.bytes == mark;
}

/* These two give the index past the value, or 0 if it does not end. */
static size_t end_of_string(struct pr_span span, size_t at)
{
    for (at++; at < span.length; at++) {
        if (span.bytes[at] == '"')
            return at + 1;
        at += span.bytes[at] == '\\';
    }
    return 0;
}

static size_t end_of_value(struct pr_span span)
{
    size_t at = 0, depth = 0;

    if (!begins_with(span, '"') && !begins_with(span, '{') && !begins_with(span, '[')) {
        while (at < span.length && span.bytes[at] &&
               strchr("0123456789+-.Eeaflnrstu", span.bytes[at]))
            at++;
        return at;
    }
    while (at < span.length) {
        char c = span.bytes[at];

        at = c == '"' ? end_of_string(span, at) : at + 1;
        depth += c == '{' || c == '[';
        depth -= c == '}' || c == ']';
        if (!at || !depth)
            return at;
    }
    return 0;
}

static bool take_mark(struct pr_span_walk *walk, char mark)
{
    walk->rest = begins_with(walk->rest, mark) ? after(walk->rest, 1) : nothing;
    return walk->rest.bytes != NULL;
}

static bool take_value(struct pr_span_walk *walk)
{
    walk->value = (struct pr_span){ walk->rest.bytes, end_of_value(walk->rest) };
    walk->rest = walk->value.length ? after(walk->rest, walk->value.length) : nothing;
    return walk->rest.bytes != NULL;
}

static bool take_key(struct pr_span_walk *walk)
{
    if (!begins_with(walk->rest, '"'))
        walk->rest = nothing;
    if (!take_value(walk))
        return false;
    walk->key = (struct pr_span){ walk->value.bytes + 1, walk->value.length - 2 };
    return take_mark(walk, ':');
}

struct pr_span_walk pr_span_walk(struct pr_span text, char opener)
{
    struct pr_span_walk walk = { .rest = text.bytes ? after(text, 0) : nothing,
                                 .closer = opener == '{' ? '}' : ']' };

    (void)take_mark(&walk, opener);
    return walk;
}

/* Stops in front of the next value. */
static bool seek_value(struct pr_span_walk *walk)
{
    if (begins_with(walk->rest, walk->closer) || (walk->begun && !take_mark(walk, ',')))
        return false;
    walk->begun = true;
    return walk->closer == ']' || take_key(walk);
}

bool pr_span_step(struct pr_span_walk *walk)
{
    return seek_value(walk) && take_value(walk);
}

bool pr_span_walked_all(const struct pr_span_walk *walk)
{
    return begins_with(walk->rest, walk->closer) && !after(walk->rest, 1).length;
}

struct pr_span pr_span_member(struct pr_span object, const char *path)
{
    size_t length = strcspn(path, ".");
    struct pr_span_walk walk = pr_span_walk(object, '{');

    while (seek_value(&walk)) {
        bool found = walk.key.bytes && walk.key.length == length &&
                     memcmp(walk.key.bytes, path, length) == 0;

        if (found && path[length])
            return pr_span_member(walk.rest, path + length + 1);
        if (take_value(&walk) && found)
            return walk.value;
    }
    return nothing;
}

struct pr_span pr_span_member_text(struct pr_span object, const char *path)
{
    struct pr_span value = pr_span_member(object, path);

    if (value.length < 2 || value.bytes[0] != '"')
        return nothing;
    return (struct pr_span){ value.bytes + 1, value.length - 2 };
}

static struct pr_bytes bytes_of(struct pr_span span)
{
    return (struct pr_bytes){ (const uint8_t *)span.bytes, span.length };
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
