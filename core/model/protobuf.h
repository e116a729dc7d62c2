/* The protobuf encoding, and how a message is described to the reader in wire.c. */
#ifndef PR_MODEL_PROTOBUF_H
#define PR_MODEL_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct pr_bytes {
    const uint8_t *at;
    size_t length;
};

/* One field as it lies on the wire. */
struct pr_pb_entry {
    uint64_t number;
    enum {
        PR_PB_VARINT = 0,
        PR_PB_FIXED64 = 1,
        PR_PB_DELIMITED = 2,
        PR_PB_FIXED32 = 5
    } encoding;
    uint64_t varint;
    struct pr_bytes bytes; /* empty for a varint */
};

static inline bool pr_pb_varint(struct pr_bytes *in, uint64_t *value)
{
    *value = 0;
    for (unsigned shift = 0; shift < 64 && in->length; shift += 7) {
        uint8_t byte = *in->at++;

        in->length--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

/* Takes one field off the front. False at the end, and for one that is cut short or malformed. */
static inline bool pr_pb_next(struct pr_bytes *in, struct pr_pb_entry *entry)
{
    uint64_t tag, length = 0;

    if (!pr_pb_varint(in, &tag) || tag < 8)
        return false;
    *entry = (struct pr_pb_entry){ .number = tag >> 3, .encoding = tag & 7 };
    if (entry->encoding == PR_PB_VARINT)
        return pr_pb_varint(in, &entry->varint);
    if (entry->encoding == PR_PB_FIXED64 || entry->encoding == PR_PB_FIXED32)
        length = entry->encoding == PR_PB_FIXED64 ? 8 : 4;
    else if (entry->encoding != PR_PB_DELIMITED || !pr_pb_varint(in, &length))
        return false;
    if (length > in->length)
        return false;
    entry->bytes = (struct pr_bytes){ in->at, (size_t)length };
    in->at += length;
    in->length -= (size_t)length;
    return true;
}

/* The same, passing over the fields that have another number. */
static inline bool pr_pb_find(struct pr_bytes *in, uint64_t number, struct pr_pb_entry *entry)
{
    while (pr_pb_next(in, entry))
        if (entry->number == number)
            return true;
    return false;
}

/* The first field with this number, or an empty one. */
static inline struct pr_pb_entry pr_pb_get(struct pr_bytes message, uint64_t number)
{
    struct pr_pb_entry entry;

    return pr_pb_find(&message, number, &entry) ? entry : (struct pr_pb_entry){ 0 };
}

enum pr_pb_type {
    PR_PB_STRING,
    PR_PB_BOOL,
    PR_PB_INT32,
    PR_PB_TIME,
    PR_PB_STRING_MAP,
    PR_PB_QUANTITY_MAP,
    PR_PB_MESSAGE,
    PR_PB_INLINE, /* a message whose fields JSON shows in its parent */
};

enum pr_pb_flag {
    PR_PB_REPEATED = 1,
    PR_PB_EVEN_EMPTY = 2, /* a zero or empty value differs from none */
};

struct pr_pb_field {
    const char *name; /* NULL for a field that is skipped */
    enum pr_pb_type type;
    unsigned flags;
    const struct pr_pb_message *message;
    /* Whether to build this item or map entry of `object`, the outermost message. May be NULL. */
    bool (*wanted)(struct pr_bytes item, struct pr_bytes object);
};

/* No message leads back to itself, so no input can nest more deeply than these tables do. */
struct pr_pb_message {
    const struct pr_pb_field *fields; /* by number */
    size_t count;
};

extern const struct pr_pb_message pr_pb_pod, pr_pb_node;

#endif
