#include "http/filter_call.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/json.h"
#include "engine/holds.h"

/* One JSON value in the body, which ends in a NUL. */
struct span {
    const char *at;
    size_t length;
};

struct pr_offered {
    struct span value;
    struct span name; /* with its quotes */
};

static const char *past_space(const char *at)
{
    while (*at == ' ' || *at == '\n' || *at == '\t' || *at == '\r')
        at++;
    return at;
}

/* These two give NULL if the value does not end. */
static const char *past_string(const char *at)
{
    for (at++; *(at += strcspn(at, "\"\\")) == '\\'; at += 2)
        if (!at[1])
            return NULL;
    return *at ? at + 1 : NULL;
}

static const char *past_value(const char *at)
{
    size_t depth = 0;

    if (*at != '"' && *at != '{' && *at != '[') {
        size_t length = strspn(at, "0123456789+-.Eeaflnrstu");

        return length ? at + length : NULL;
    }
    do {
        if (*at == '"') {
            at = past_string(at);
            continue;
        }
        depth += *at == '{' || *at == '[';
        depth -= *at == '}' || *at == ']';
        at = *at ? at + 1 : NULL;
    } while (at && depth);
    return at;
}

/* Walks over the members of an object or the items of an array. */
struct walk {
    const char *at; /* NULL once the text has proved malformed */
    char closer;
    bool begun;
    struct span key, value;
};

static struct walk walk_into(const char *at, char opener)
{
    return (struct walk){ .at = at && *at == opener ? at + 1 : NULL,
                          .closer = opener == '{' ? '}' : ']' };
}

static bool take(struct walk *walk, char mark)
{
    walk->at = *walk->at == mark ? past_space(walk->at + 1) : NULL;
    return walk->at != NULL;
}

static bool take_value(struct walk *walk, struct span *span)
{
    const char *end = past_value(walk->at);

    *span = (struct span){ walk->at, end ? (size_t)(end - walk->at) : 0 };
    walk->at = end ? past_space(end) : NULL;
    return end != NULL;
}

/* Moves to the start of the next value. */
static bool advance(struct walk *walk)
{
    if (!walk->at || *(walk->at = past_space(walk->at)) == walk->closer ||
        (walk->begun && !take(walk, ',')))
        return false;
    walk->begun = true;
    return walk->closer == ']' || (take_value(walk, &walk->key) && take(walk, ':'));
}

static bool step(struct walk *walk)
{
    return advance(walk) && take_value(walk, &walk->value);
}

/* Go, which defines the protocol, ignores the case of keys. */
static bool key_is(const struct walk *walk, const char *key)
{
    return walk->key.length == strlen(key) + 2 && *walk->key.at == '"' &&
           strncasecmp(walk->key.at + 1, key, strlen(key)) == 0;
}

static struct span member(struct span object, const char *key)
{
    for (struct walk walk = walk_into(object.at, '{'); step(&walk);)
        if (key_is(&walk, key))
            return walk.value;
    return (struct span){ 0 };
}

static bool is_null(const char *at)
{
    return !at || strncmp(at, "null", strlen("null")) == 0;
}

/* Returns the end of the list, or NULL. */
static const char *read_offered(struct pr_filter_call *call, const char *list)
{
    struct walk walk = walk_into(list, '[');

    while (step(&walk)) {
        struct span name =
            call->whole_nodes ? member(member(walk.value, "metadata"), "name") : walk.value;

        if (!name.at || *name.at != '"')
            return NULL;
        PR_APPEND(call->offered, call->count) = (struct pr_offered){ walk.value, name };
    }
    return walk.at ? walk.at + 1 : NULL;
}

/* No text is longer than its JSON, so `into` has room. Returns its end, or NULL. */
static char *decode_name(struct span name, char *into)
{
    if (!memchr(name.at, '\\', name.length)) {
        memcpy(into, name.at + 1, name.length - 2);
        return into + name.length - 2;
    }
    json_t *text = json_loadb(name.at, name.length, JSON_DECODE_ANY, NULL);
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

static int read_pod(struct pr_filter_call *call, struct span pod, struct pr_error *err)
{
    json_error_t error;

    if (!pod.at || *pod.at != '{')
        return pr_fail(err, "Pod: must be an object");
    call->pod = json_loadb(pod.at, pod.length, JSON_ALLOW_NUL, &error);
    return call->pod ? 0 : pr_fail(err, "Pod: %s", error.text);
}

static int read_nodes(struct pr_filter_call *call, struct span nodes, struct pr_error *err)
{
    const char *items = member(nodes, "items").at;

    call->whole_nodes = true;
    if (is_null(nodes.at))
        return pr_fail(err, "either NodeNames or Nodes is required");
    if (*nodes.at != '{' || (!is_null(items) && !read_offered(call, items)))
        return pr_fail(err, "Nodes: must be a list whose items have a metadata.name");
    return 0;
}

int pr_filter_call_read(const char *body, size_t length, struct pr_filter_call *call,
                        struct pr_error *err)
{
    struct span pod = { 0 }, nodes = { 0 };
    bool named = false;

    *call = (struct pr_filter_call){ .body = pr_strndup(body, length) };
    struct walk walk = walk_into(past_space(call->body), '{');

    while (advance(&walk)) {
        if (key_is(&walk, "NodeNames") && !is_null(walk.at) && !named) {
            named = true;
            if (!(walk.at = read_offered(call, walk.at)))
                return pr_fail(err, "NodeNames: must be a list of strings");
        } else if (take_value(&walk, &walk.value)) {
            pod = key_is(&walk, "Pod") ? walk.value : pod;
            nodes = key_is(&walk, "Nodes") ? walk.value : nodes;
        }
    }
    if (!walk.at || past_space(walk.at + 1) != call->body + length)
        return pr_fail(err, "the body is not one JSON object");
    if (read_pod(call, pod, err) < 0 || (!named && read_nodes(call, nodes, err) < 0))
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
        const char *from = call->offered[first].value.at;
        struct span last = call->offered[end - 1].value;

        if (passing)
            pr_buffer_puts(out, ",");
        pr_buffer_add(out, from, (size_t)(last.at - from) + last.length);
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
        pr_buffer_add(out, call->offered[i].name.at, call->offered[i].name.length);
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
