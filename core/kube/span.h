/* Finds fields in JSON and protobuf bytes without building anything. Any bytes are safe. */
#ifndef PR_KUBE_SPAN_H
#define PR_KUBE_SPAN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Borrowed bytes. What is not found has `bytes` NULL, and may be searched in turn. */
struct pr_span {
    const char *bytes;
    size_t length;
};

bool pr_span_is(struct pr_span span, const char *text);
char *pr_span_copy(struct pr_span span); /* the caller frees it */

/* Walks over the members of a JSON object or the items of an array. It finds where each value
 * ends, and does not check what is inside. */
struct pr_span_walk {
    struct pr_span rest; /* `bytes` is NULL once the text has proved malformed */
    char closer;
    bool begun;
    struct pr_span key; /* without its quotes */
    struct pr_span value;
};

/* `opener` is '{' or '['. */
struct pr_span_walk pr_span_walk(struct pr_span text, char opener);
bool pr_span_step(struct pr_span_walk *walk);

/* After the last step: whether the text was that one object or array, and blanks. */
bool pr_span_walked_all(const struct pr_span_walk *walk);

/* The value at a path of keys and dots, as written. The second drops a string's quotes. */
struct pr_span pr_span_member(struct pr_span object, const char *path);
struct pr_span pr_span_member_text(struct pr_span object, const char *path);

/* A protobuf message's first field of this number: a string or message, or an integer (else 0). */
struct pr_span pr_span_field(struct pr_span message, uint64_t number);
uint64_t pr_span_integer(struct pr_span message, uint64_t number);

/* Kubernetes wraps a message in four magic bytes and an envelope. */
#define PR_PROTOBUF_MAGIC "k8s"
enum {
    PR_ENVELOPE_RAW = 2
};

struct pr_span pr_span_unwrap(struct pr_span wrapped);

#endif
