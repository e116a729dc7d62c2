#include "sim/store.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "base/json.h"

/* Of the ProvisioningRequest CRD. */
enum {
    MAX_DETAILS = 64,
    MAX_CHARACTERS = 32768,
};

struct stored_object {
    char *key;
    json_t *object;
    UT_hash_handle hh;
};

struct pr_store {
    struct stored_object *entries[PR_KIND_COUNT];
    uint64_t version;
};

struct pr_store *pr_store_create(void)
{
    return pr_alloc(sizeof(struct pr_store));
}

static void free_entry(struct stored_object *entry)
{
    json_decref(entry->object);
    free(entry->key);
    free(entry);
}

void pr_store_destroy(struct pr_store *store)
{
    for (size_t kind = 0; store && kind < PR_KIND_COUNT; kind++) {
        struct stored_object *entry = store->entries[kind], *next;

        HASH_CLEAR(hh, store->entries[kind]);
        for (; entry; entry = next) {
            next = entry->hh.next;
            free_entry(entry);
        }
    }
    free(store);
}

static struct stored_object *find(const struct pr_store *store, enum pr_kind kind,
                                  const char *namespace_name, const char *name)
{
    char *key = pr_format("%s/%s", namespace_name, name);
    struct stored_object *entry;

    HASH_FIND_STR(store->entries[kind], key, entry);
    free(key);
    return entry;
}

/* A copy whose own fields and metadata may be set. What lies deeper is shared. */
static json_t *draft_of(const json_t *object)
{
    json_t *draft = json_copy((json_t *)object), *metadata = json_object_get(object, "metadata");

    pr_json_set(draft, "metadata", json_is_object(metadata) ? json_copy(metadata) : json_object());
    return draft;
}

static json_t *stamp(struct pr_store *store, json_t *draft)
{
    pr_json_set(json_object_get(draft, "metadata"), "resourceVersion",
                json_sprintf("%" PRIu64, ++store->version));
    return draft;
}

json_t *pr_store_put(struct pr_store *store, enum pr_kind kind, const json_t *object)
{
    const char *namespace_name = pr_json_text_or(object, "metadata.namespace", "");
    const char *name = pr_json_text_or(object, "metadata.name", "");
    struct stored_object *entry = find(store, kind, namespace_name, name);
    json_t *copy = json_deep_copy(object), *stored = stamp(store, draft_of(copy));

    json_decref(copy);
    if (!pr_json_text(stored, "metadata.uid"))
        pr_json_set(json_object_get(stored, "metadata"), "uid",
                    entry ? json_incref(pr_json_at(entry->object, "metadata.uid"))
                          : json_sprintf("00000000-0000-4000-8000-%012" PRIx64, store->version));
    if (!entry) {
        entry = pr_alloc(sizeof *entry);
        entry->key = pr_format("%s/%s", namespace_name, name);
        HASH_ADD_KEYPTR(hh, store->entries[kind], entry->key, strlen(entry->key), entry);
    }
    json_decref(entry->object);
    entry->object = stored;
    return stored;
}

json_t *pr_store_remove(struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                        const char *name)
{
    struct stored_object *entry = find(store, kind, namespace_name, name);

    if (!entry)
        return NULL;
    json_t *last = stamp(store, draft_of(entry->object));
    HASH_DEL(store->entries[kind], entry);
    free_entry(entry);
    return last;
}

json_t *pr_store_get(const struct pr_store *store, enum pr_kind kind, const char *namespace_name,
                     const char *name)
{
    const struct stored_object *entry = find(store, kind, namespace_name, name);

    return entry ? entry->object : NULL;
}

json_t *pr_store_list(const struct pr_store *store, enum pr_kind kind)
{
    json_t *list = json_array();

    for (const struct stored_object *entry = store->entries[kind]; entry; entry = entry->hh.next)
        pr_json_append(list, json_incref(entry->object));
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

static int check_request_status(const json_t *status, struct pr_error *err)
{
    static const char *const required[] = { "type", "status", "reason", "lastTransitionTime" };
    json_t *details = json_object_get(status, "provisioningClassDetails"), *value;
    const char *key;
    size_t index;

    if (json_object_size(details) > MAX_DETAILS)
        return pr_fail(err, "status has more than %d details", MAX_DETAILS);
    json_object_foreach (details, key, value)
        if (!json_is_string(value) || pr_utf8_length(json_string_value(value)) > MAX_CHARACTERS)
            return pr_fail(err, "the detail %s is too long, or not a string", key);
    json_array_foreach (json_object_get(status, "conditions"), index, value) {
        const char *message = pr_json_text(value, "message");

        for (size_t i = 0; i < PR_COUNT(required); i++)
            if (!*pr_json_text_or(value, required[i], ""))
                return pr_fail(err, "condition %zu has no %s", index, required[i]);
        if (!message || pr_utf8_length(message) > MAX_CHARACTERS)
            return pr_fail(err, "the message of condition %zu is missing or too long", index);
    }
    return 0;
}

static int check_status_write(const struct pr_write *write, struct pr_error *err)
{
    if (!pr_json_text(write->body, "metadata.resourceVersion"))
        return pr_fail(err, "metadata.resourceVersion must be specified for an update");
    if (write->kind == PR_KIND_REQUEST)
        return check_request_status(json_object_get(write->body, "status"), err);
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

static json_t *bound(json_t *pod, const json_t *binding)
{
    json_t *patch = json_pack("{s:O, s:{s:O}}", "metadata", json_object_get(binding, "metadata"),
                              "spec", "nodeName", pr_json_at(binding, "target.name"));
    json_t *draft = written(pod, &(struct pr_write){ .verb = PR_WRITE_PATCH, .body = patch });

    json_decref(patch);
    return draft;
}

enum pr_write_result pr_store_apply(struct pr_store *store, const struct pr_write *write,
                                    struct pr_store_event *event, struct pr_error *err)
{
    struct stored_object *entry = find(store, write->kind, write->namespace_name, write->name);

    *event = (struct pr_store_event){ .kind = write->kind };
    if (!entry && write->verb == PR_WRITE_CREATE) {
        event->object = json_incref(pr_store_put(store, write->kind, write->body));
        event->changed = true;
        return PR_WRITE_DONE;
    }
    if (!entry || write->verb == PR_WRITE_CREATE || !is_current(entry->object, write) ||
        (write->verb == PR_WRITE_BIND && pr_json_at(entry->object, "spec.nodeName"))) {
        pr_fail(err, "%s %s", write->name, entry ? "has been modified" : "was not found");
        return PR_WRITE_STALE;
    }
    if (write->verb == PR_WRITE_DELETE) {
        event->object = pr_store_remove(store, write->kind, write->namespace_name, write->name);
        event->removed = event->changed = true;
        return PR_WRITE_DONE;
    }
    if (write->verb == PR_WRITE_STATUS && check_status_write(write, err) != 0)
        return PR_WRITE_REJECTED;
    json_t *draft = write->verb == PR_WRITE_BIND ? bound(entry->object, write->body)
                                                 : written(entry->object, write);
    event->changed = !json_equal(draft, entry->object);
    json_decref(entry->object);
    entry->object = event->changed ? stamp(store, draft) : draft;
    event->object = json_incref(draft);
    return PR_WRITE_DONE;
}
