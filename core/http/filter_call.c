#include "http/filter_call.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "holds/extender/holds.h"
#include "kube/span.h"

struct pr_offered {
    struct pr_span value;
    struct pr_span name; /* with its quotes */
};

/* Go, which defines the protocol, ignores the case of keys. */
static bool key_is(const struct pr_span_walk *walk, const char *key)
{
    return walk->key.length == strlen(key) && strncasecmp(walk->key.bytes, key, strlen(key)) == 0;
}

static bool is_null(struct pr_span value)
{
    return !value.bytes || pr_span_is(value, "null");
}

static struct pr_span member(struct pr_span object, const char *key)
{
    for (struct pr_span_walk walk = pr_span_walk(object, '{'); pr_span_step(&walk);)
        if (key_is(&walk, key))
            return walk.value;
    return (struct pr_span){ 0 };
}

static bool read_offered(struct pr_filter_call *call, struct pr_span list)
{
    struct pr_span_walk walk = pr_span_walk(list, '[');

    while (pr_span_step(&walk)) {
        struct pr_span name =
            call->whole_nodes ? member(member(walk.value, "metadata"), "name") : walk.value;

        if (!name.bytes || *name.bytes != '"')
            return false;
        PR_APPEND(call->offered, call->count) = (struct pr_offered){ walk.value, name };
    }
    return pr_span_walked_all(&walk);
}

/* No text is longer than its JSON, so `into` has room. Returns its end, or NULL. */
static char *decode_name(struct pr_span name, char *into)
{
    if (!memchr(name.bytes, '\\', name.length)) {
        memcpy(into, name.bytes + 1, name.length - 2);
        return into + name.length - 2;
    }
    json_t *text = json_loadb(name.bytes, name.length, JSON_DECODE_ANY, NULL);
    char *end = text ? into + json_string_length(text) : NULL;

    if (text)
        memcpy(into, json_string_value(text), json_string_length(text));
    json_decref(text);
    return end;
}

static int decode_names(struct pr_filter_call *call, struct pr_error *err)
{
    size_t size = 1;

    for (size_t i = 0; i < call->count; i++)
        size += call->offered[i].name.length;
    char *at = call->name_bytes = pr_alloc(size);

    call->names = pr_alloc_array(call->count, sizeof *call->names);
    for (size_t i = 0; i < call->count; i++, at++) {
        call->names[i] = at;
        if (!(at = decode_name(call->offered[i].name, at)))
            return pr_fail(err, "the name of node %zu is not valid JSON", i);
    }
    return 0;
}

static int read_pod(struct pr_filter_call *call, struct pr_span pod, struct pr_error *err)
{
    json_error_t error;

    if (!pod.bytes || *pod.bytes != '{')
        return pr_fail(err, "Pod: must be an object");
    call->pod = json_loadb(pod.bytes, pod.length, JSON_ALLOW_NUL, &error);
    return call->pod ? 0 : pr_fail(err, "Pod: %s", error.text);
}

static int read_nodes(struct pr_filter_call *call, struct pr_span nodes, struct pr_error *err)
{
    struct pr_span items = member(nodes, "items");

    call->whole_nodes = true;
    if (is_null(nodes))
        return pr_fail(err, "either NodeNames or Nodes is required");
    if (*nodes.bytes != '{' || (!is_null(items) && !read_offered(call, items)))
        return pr_fail(err, "Nodes: must be a list whose items have a metadata.name");
    return 0;
}

int pr_filter_call_read(const char *body, size_t length, struct pr_filter_call *call,
                        struct pr_error *err)
{
    struct pr_span pod = { 0 }, names = { 0 }, nodes = { 0 };

    *call = (struct pr_filter_call){ .body = pr_copy_array(body, length, 1) };
    struct pr_span_walk walk = pr_span_walk((struct pr_span){ call->body, length }, '{');

    while (pr_span_step(&walk)) {
        pod = key_is(&walk, "Pod") ? walk.value : pod;
        names = key_is(&walk, "NodeNames") ? walk.value : names;
        nodes = key_is(&walk, "Nodes") ? walk.value : nodes;
    }
    if (!pr_span_walked_all(&walk))
        return pr_fail(err, "the body is not one JSON object");
    if (!is_null(names) && !read_offered(call, names))
        return pr_fail(err, "NodeNames: must be a list of strings");
    if (read_pod(call, pod, err) < 0 || (is_null(names) && read_nodes(call, nodes, err) < 0))
        return -1;
    return decode_names(call, err);
}

void pr_filter_call_clear(struct pr_filter_call *call)
{
    json_decref(call->pod);
    free(call->names);
    free(call->body);
    free(call->name_bytes);
    free(call->offered);
    *call = (struct pr_filter_call){ 0 };
}

/* Nodes that pass side by side are copied in one piece, with their commas. */
static size_t put_passing(const struct pr_filter_call *call, const char *const *why,
                          struct pr_buffer *out)
{
    size_t passing = 0;

    for (size_t first = 0, end; first < call->count; first = end + 1) {
        for (end = first; end < call->count && !why[end];)
            end++;
        if (end == first)
            continue;
        const char *from = call->offered[first].value.bytes;
        struct pr_span last = call->offered[end - 1].value;

        if (passing)
            pr_buffer_puts(out, ",");
        pr_buffer_add(out, from, (size_t)(last.bytes - from) + last.length);
        passing += end - first;
    }
    return passing;
}

/* A pod that is steered has somewhere to go, so the scheduler would only throw its reasons away. */
static void put_failed(const struct pr_filter_call *call, const char *const *why,
                       struct pr_buffer *out)
{
    const char *latest = NULL;
    char *encoded = NULL;

    for (size_t i = 0; i < call->count; i++) {
        if (!why[i] || why[i] == pr_steered_elsewhere)
            continue;
        if (latest)
            pr_buffer_add(out, ",", 1);
        if (why[i] != latest) {
            json_t *text = pr_json_string(latest = why[i]);

            free(encoded);
            encoded = pr_json_dump(text);
            json_decref(text);
        }
        pr_buffer_add(out, call->offered[i].name.bytes, call->offered[i].name.length);
        pr_buffer_add(out, ":", 1);
        pr_buffer_puts(out, encoded);
    }
    free(encoded);
}

size_t pr_filter_call_answer(const struct pr_filter_call *call, const char *const *why,
                             struct pr_buffer *out)
{
    pr_buffer_puts(out, call->whole_nodes ? "{\"Nodes\":{\"items\":[" : "{\"NodeNames\":[");
    size_t passing = put_passing(call, why, out);

    pr_buffer_puts(out, call->whole_nodes ? "]}" : "]");
    /* Preemption does not know of holds, so it could not tell which pods to evict. */
    pr_buffer_puts(out, ",\"FailedNodes\":{},\"FailedAndUnresolvableNodes\":{");
    put_failed(call, why, out);
    pr_buffer_puts(out, "},\"Error\":\"\"}");
    return passing;
}
