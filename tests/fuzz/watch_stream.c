/* Any bytes, as a list or a watch stream, give the same frames however they arrive. */
#include <string.h>

#include "fuzz.h"
#include "kube/splitter.h"

static bool note(void *context, const struct pr_frame *frame)
{
    struct pr_span version = pr_frame_version(frame);
    struct pr_error message;

    pr_buffer_printf(context, "%d %zu %d", frame->type, frame->object.length,
                     pr_status_read(frame->object, &message));
    pr_buffer_add(context, frame->object.bytes, frame->object.length);
    pr_buffer_add(context, version.bytes, version.length);
    json_decref(pr_frame_identity(frame));
    json_decref(pr_frame_decode(frame, PR_KIND_POD, &message));
    return true;
}

static struct pr_buffer split(bool watch, const char *bytes, size_t size, size_t step)
{
    struct pr_buffer out = { 0 };
    struct pr_splitter splitter = { .is_watch = watch, .take = note, .context = &out };
    int rc = 0;

    for (size_t at = 0; rc == 0 && at < size; at += step)
        rc = pr_splitter_feed(&splitter, bytes + at, PR_MIN(step, size - at), NULL);
    if (rc == 0 && !watch && pr_splitter_finish(&splitter, NULL) == 0)
        pr_buffer_printf(&out, "%s %s", splitter.version, splitter.next_page);
    pr_buffer_printf(&out, "%d", rc);
    pr_splitter_free(&splitter);
    return out;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    for (int watch = 0; watch < 2; watch++) {
        struct pr_buffer whole = split(watch, (const char *)data, size, size);
        struct pr_buffer pieces = split(watch, (const char *)data, size, size % 7 + 1);

        REQUIRE(whole.length == pieces.length && !memcmp(whole.data, pieces.data, whole.length));
        pr_buffer_free(&whole);
        pr_buffer_free(&pieces);
    }
    return 0;
}
