/* Cuts a list page or a watch stream, in JSON or protobuf, into frames as its bytes arrive. It
 * holds one object at a time. Pure. */
#ifndef PR_KUBE_SPLITTER_H
#define PR_KUBE_SPLITTER_H

#include "base/buffer.h"
#include "kube/frame.h"

enum {
    PR_FRAME_LIMIT = 32 << 20
};

/* Set the first three fields, and leave the rest zero. */
struct pr_splitter {
    bool is_watch;
    bool (*take)(void *context, const struct pr_frame *frame); /* false stops the splitter */
    void *context;

    /* A list's metadata: NULL until it has been read, and then "" where absent. */
    char *version;
    char *next_page;

    struct pr_buffer pending;
    size_t used; /* bytes of `pending` that are done with */
    enum {
        PR_SPLIT_UNKNOWN,
        PR_SPLIT_JSON,
        PR_SPLIT_PROTOBUF,
    } encoding;
    struct {
        size_t at, depth;
        size_t string_at, object_at, object_end; /* counted from `used` */
        bool in_string, escaped, in_piece, in_items, in_metadata, in_object, closed;
    } json;
    struct {
        bool past_magic, entered;
        uint64_t left; /* of the list inside the envelope */
    } protobuf;
};

/* Fails on malformed framing, or if `take` said stop. Then it may only be freed. */
int pr_splitter_feed(struct pr_splitter *splitter, const char *bytes, size_t length,
                     struct pr_error *err);

/* At the end of a list: fails unless it was whole. */
int pr_splitter_finish(const struct pr_splitter *splitter, struct pr_error *err);
void pr_splitter_free(struct pr_splitter *splitter);

#endif
