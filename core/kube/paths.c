/* The paths of API requests. Whatever a name holds, it stays one segment or one value. */
#include <string.h>

#include "kube/client.h"

void pr_api_add_escaped(struct pr_buffer *out, const char *text)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyz0123456789-._~ABCDEFGHIJKLMNOPQRSTUVWXYZ";
    bool only_dots = !text[strspn(text, ".")];

    while (*text) {
        size_t length = only_dots ? 0 : strspn(text, plain);

        pr_buffer_add(out, text, length);
        text += length;
        if (*text)
            pr_buffer_printf(out, "%%%02X", (unsigned char)*text++);
    }
}

static void add_segment(struct pr_buffer *path, const char *before, const char *text)
{
    if (!text || !*text)
        return;
    pr_buffer_puts(path, before);
    pr_api_add_escaped(path, text);
}

char *pr_api_path(const char *group, const char *version, const char *namespace_name,
                  const char *plural, const char *name)
{
    struct pr_buffer path = { 0 };

    pr_buffer_puts(&path, *group ? "/apis" : "/api");
    add_segment(&path, "/", group);
    add_segment(&path, "/", version);
    add_segment(&path, "/namespaces/", namespace_name);
    add_segment(&path, "/", plural);
    add_segment(&path, "/", name);
    return pr_buffer_take(&path);
}

void pr_api_add_query(struct pr_buffer *path, const char *key, const char *value)
{
    pr_buffer_puts(path, strchr(pr_buffer_text(path), '?') ? "&" : "?");
    pr_buffer_puts(path, key);
    pr_buffer_puts(path, "=");
    pr_api_add_escaped(path, value);
}
