#include "sim/store.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/buffer.h"
#include "base/json.h"
#include "requests/kind.h"

/* Of the ProvisioningRequest CRD. */
enum {
    MAX_DETAILS = 64,
    MAX_CHARACTERS = 32768,
};

struct pr_store {
    json_t *objects[PR_KIND_COUNT]; /* by "NAMESPACE/NAME", in order of creation */
    uint64_t version;
};

struct pr_store *pr_store_create(void)
{
    struct pr_store *store = pr_alloc(sizeof *store);

    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++)
        store->objects[kind] = json_object();
    return store;
}

void pr_store_destroy(struct pr_store *store)
{
    for (size_t kind = 0; store && kind < PR_KIND_COUNT; kind++)
        json_decref(store->objects[kind]);
    free(store);
}

json_t *pr_store_get(const struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                     const char *name)
{
    char *key = pr_format("%s/%s", namespace_name, name);
    json_t *object = json_object_get(store->objects[kind], key);

    free(key);
    return object;
}

/* Takes `object` over. NULL removes the one of that name. */
static void set(struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                const char *name, json_t *object)
{
    char *key = pr_format("%s/%s", namespace_name, name);

    if (object)
        pr_json_set(store->objects[kind], key, object);
    else
        (void)json_object_del(store->objects[kind], key);
    free(key);
}

/* A copy whose own fields and metadata may be set. What lies deeper is shared. */
static json_t *draft_of(const json_t *object)
{
    json_t *draft = json_copy((json_t *)object), *metadata = json_object_get(object, "metadata");

    pr_json_set(draft, "metadata", json_is_object(metadata) ? json_copy(metadata) : json_object());
    return draft;
}

json_t *pr_store_stamp(struct pr_store *store, json_t *object)
{
    pr_json_set(json_object_get(object, "metadata"), "resourceVersion",
                json_sprintf("%" PRIu64, ++store->version));
    return object;
}

json_t *pr_store_put(struct pr_store *store, enum pr_kind kind, const json_t *object)
{
    const char *namespace_name = pr_json_text_or(object, "metadata.namespace", "");
    const char *name = pr_json_text_or(object, "metadata.name", "");
    const json_t *older = pr_store_get(store, kind, namespace_name, name);
    json_t *copy = json_deep_copy(object), *stored = pr_store_stamp(store, draft_of(copy));

    json_decref(copy);
    if (!pr_json_text(stored, "metadata.uid"))
        pr_json_set(json_object_get(stored, "metadata"), "uid",
                    older ? json_incref(pr_json_at(older, "metadata.uid"))
                          : json_sprintf("00000000-0000-4000-8000-%012" PRIx64, store->version));
    set(store, kind, namespace_name, name, stored);
    return stored;
}

json_t *pr_store_remove(struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                        const char *name)
{
    const json_t *stored = pr_store_get(store, kind, namespace_name, name);
    json_t *last = stored ? pr_store_stamp(store, draft_of(stored)) : NULL;

    set(store, kind, namespace_name, name, NULL);
    return last;
}

json_t *pr_store_list(const struct pr_store *store, enum pr_kind kind)
{
    json_t *list = json_array(), *object;
    const char *key;

    json_object_foreach (store->objects[kind], key, object)
        pr_json_append(list, json_incref(object));
    return list;
}

uint64_t pr_store_version(const struct pr_store *store)
{
    return store->version;
}

void pr_store_advance(struct pr_store *store, uint64_t version)
{
    store->version = PR_MAX(store->version, version);
}

/* RFC 7386. A new reference. */
static json_t *merge_patch(json_t *target, json_t *patch)
{
    const char *key;
    json_t *value;

    if (!json_is_object(patch))
        return json_deep_copy(patch);
    json_t *merged = json_is_object(target) ? json_copy(target) : json_object();
    json_object_foreach (patch, key, value) {
        if (json_is_null(value))
            (void)json_object_del(merged, key);
        else
            pr_json_set(merged, key, merge_patch(json_object_get(merged, key), value));
    }
    return merged;
}

/* Validation ratchets, as a CRD's does: a field may stay as it is in the stored condition, which a
 * user may have written by hand. */
static int check_condition(const json_t *condition, const json_t *stored, struct pr_error *err)
{
    static const char *const required[] = { "type", "status", "reason", "lastTransitionTime" };
    const char *message = pr_json_text(condition, "message");

    for (size_t i = 0; i < PR_COUNT(required); i++)
        if (!*pr_json_text_or(condition, required[i], "") &&
            (!stored || *pr_json_text_or(stored, required[i], "")))
            return pr_fail(err, "it has no %s", required[i]);
    if ((!message || pr_utf8_length(message) > MAX_CHARACTERS) &&
        (!stored || !pr_same_text(message, pr_json_text(stored, "message"))))
        return pr_fail(err, "its message is missing or too long");
    return 0;
}

static int check_request_status(const json_t *status, const json_t *stored_conditions,
                                struct pr_error *err)
{
    json_t *details = json_object_get(status, "provisioningClassDetails"), *value;
    const char *key;
    size_t index;

    if (json_object_size(details) > MAX_DETAILS)
        return pr_fail(err, "status has more than %d details", MAX_DETAILS);
    json_object_foreach (details, key, value)
        if (!json_is_string(value) || pr_utf8_length(json_string_value(value)) > MAX_CHARACTERS)
            return pr_fail(err, "the detail %s is too long, or not a string", key);
    json_array_foreach (json_object_get(status, "conditions"), index, value)
        if (check_condition(value, json_array_get(stored_conditions, index), err) != 0)
            return pr_fail_at(err, "condition %zu", index);
    return 0;
}

static int check_status_write(const struct pr_write *write, const json_t *stored,
                              struct pr_error *err)
{
    if (!pr_json_text(write->body, "metadata.resourceVersion"))
        return pr_fail(err, "metadata.resourceVersion must be specified for an update");
    if (pr_kind_info(write->kind)->is_request && pr_request_kind(write->kind)->accepts)
        return check_request_status(json_object_get(write->body, "status"),
                                    pr_json_at(stored, "status.conditions"), err);
    return 0;
}

static bool is_current(const json_t *object, const struct pr_write *write)
{
    static const char *const fields[] = { "uid", "resourceVersion" };
    const json_t *stored = json_object_get(object, "metadata");
    const json_t *wanted =
        json_object_get(write->body, write->verb == PR_WRITE_DELETE ? "preconditions" : "metadata");

    for (size_t i = 0; i < PR_COUNT(fields); i++) {
        const char *text = pr_json_text(wanted, fields[i]);

        if (text && !pr_same_text(text, pr_json_text(stored, fields[i])))
            return false;
    }
    return true;
}

/* The status is a subresource: it changes alone, or not at all. */
static json_t *written(json_t *object, const struct pr_write *write)
{
    bool is_patch = write->verb == PR_WRITE_PATCH;
    json_t *base = is_patch ? merge_patch(object, write->body) : json_incref(object);
    json_t *draft = draft_of(base);
    json_t *status = json_object_get(is_patch ? object : write->body, "status");

    json_decref(base);
    if (status)
        pr_json_set(draft, "status", json_deep_copy(status));
    else
        (void)json_object_del(draft, "status");
    return draft;
}

enum pr_write_result pr_store_apply(struct pr_store *store, const struct pr_write *write,
                                    struct pr_store_event *event, struct pr_error *err)
{
    json_t *stored = pr_store_get(store, write->kind, write->namespace_name, write->name);

    *event = (struct pr_store_event){ .kind = write->kind };
    if (!stored || !is_current(stored, write)) {
        pr_fail(err, "%s %s", write->name, stored ? "has been modified" : "was not found");
        return PR_WRITE_STALE;
    }
    if (write->verb == PR_WRITE_DELETE) {
        event->object = pr_store_remove(store, write->kind, write->namespace_name, write->name);
        event->removed = event->changed = true;
        return PR_WRITE_DONE;
    }
    if (write->verb == PR_WRITE_STATUS && check_status_write(write, stored, err) != 0)
        return PR_WRITE_REJECTED;
    json_t *draft = written(stored, write);
    event->changed = !json_equal(draft, stored);
    set(store, write->kind, write->namespace_name, write->name,
        event->changed ? pr_store_stamp(store, draft) : draft);
    event->object = json_incref(draft);
    return PR_WRITE_DONE;
}
