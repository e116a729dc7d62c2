#include "files/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "files/check.h"
#include "files/documents.h"
#include "files/identity.h"
#include "files/words.h"
#include "files/workloads.h"

enum {
    PROGRESS_STRIDE = 256
};

struct pr_manifests {
    struct pr_manifest_sink sink;
    const char *default_namespace;
    struct pr_seen seen;
    struct pr_workloads *workloads; /* or NULL */
    json_t *warned;                 /* by topic */
    size_t objects;
    const struct pr_text *text;
};

struct pr_manifests *pr_manifests_create(const struct pr_manifest_sink *sink,
                                         const char *default_namespace)
{
    struct pr_manifests *manifests = pr_alloc(sizeof *manifests);

    manifests->sink = *sink;
    manifests->default_namespace = default_namespace;
    manifests->warned = json_object();
    manifests->workloads = sink->workload_class ? pr_workloads_create() : NULL;
    return manifests;
}

void pr_manifests_destroy(struct pr_manifests *manifests)
{
    if (!manifests)
        return;
    json_decref(manifests->warned);
    pr_workloads_destroy(manifests->workloads);
    pr_seen_free(&manifests->seen);
    free(manifests);
}

static void complete_node(struct pr_walk *walk, json_t *status)
{
    if (!json_object_get(status, "allocatable") && json_object_get(status, "capacity"))
        pr_json_set(status, "allocatable", json_incref(json_object_get(status, "capacity")));
    if (!pr_json_at(status, "allocatable.pods"))
        pr_walk_warn(walk, &walk->root, "status.allocatable",
                     "it has no \"pods\" in status.allocatable, so it takes no pods");
}

static int read_known(struct pr_manifests *manifests, struct pr_walk *walk, enum pr_kind kind,
                      const char *api_version)
{
    bool is_request = pr_kind_info(kind)->is_request;

    walk->keep_unread = is_request; /* which is printed again */
    json_t *object = pr_check_value(walk, walk->root, pr_schema_of(kind));
    if (!object)
        return -1;
    pr_json_set_text(object, "apiVersion", api_version);
    pr_json_set_text(object, "kind", walk->kind);
    pr_complete_names(walk, kind, json_object_get(object, "metadata"));
    pr_complete_uid(walk, &manifests->seen, kind, json_object_get(object, "metadata"));
    if (kind == PR_KIND_NODE)
        complete_node(walk, json_object_get(object, "status"));
    if (manifests->workloads && is_request)
        pr_workloads_note_request(manifests->workloads, object);
    if (!walk->failed &&
        manifests->sink.object(manifests->sink.context, kind, object, walk->err) != 0)
        pr_walk_fail(walk, &walk->root, "%s", walk->err->text);
    json_decref(object);
    return walk->failed ? -1 : 0;
}

/* A field that looks meant for `wanted`, or NULL. */
static const struct pr_value *find_typo(const struct pr_value *map, const char *wanted)
{
    for (size_t i = 0; i < map->count; i++)
        if (pr_guess_among(&(struct pr_guess){ .word = map->members[i].key }, wanted))
            return &map->members[i];
    return NULL;
}

static int fail_without(const struct pr_manifests *manifests, const struct pr_value *map,
                        const char *wanted, const char *type, struct pr_error *err)
{
    const struct pr_value *given = pr_value_get(map, wanted);
    const struct pr_value *typo = find_typo(map, wanted);

    if (given)
        return pr_text_fail(manifests->text, given->line, err, "%s: expected %s, found %s", wanted,
                            type, pr_value_type_name(given->type));
    if (typo)
        return pr_text_fail(manifests->text, typo->line, err,
                            "unknown field \"%.60s\"; did you mean \"%s\"?", typo->key, wanted);
    return pr_text_fail(manifests->text, map->line, err,
                        "not a Kubernetes object: the field \"%s\" is missing", wanted);
}

/* "Pod" for a PodList, to be freed; else NULL. */
static char *kind_of_items(const struct pr_value *list)
{
    const char *kind = pr_value_string(list, "kind");
    size_t length = kind ? strlen(kind) : 0, suffix = strlen("List");

    if (length <= suffix || strcmp(kind + length - suffix, "List") != 0)
        return NULL;
    return pr_strndup(kind, length - suffix);
}

static int read_object(struct pr_manifests *manifests, const struct pr_value *object,
                       const char *api_version, const char *kind_name, struct pr_error *err)
{
    const struct pr_value *metadata = pr_value_get(object, "metadata");
    enum pr_kind kind;

    if (!kind_name || !*kind_name)
        return fail_without(manifests, object, "kind", "a string", err);
    if (!api_version)
        return fail_without(manifests, object, "apiVersion", "a string", err);
    if (pr_identify(api_version, kind_name, &kind, err) != 0) {
        const struct pr_value *field = pr_value_get(object, "kind");

        return pr_fail_at(err, "%s:%u", manifests->text->name, (field ? field : object)->line);
    }
    if (++manifests->objects % PROGRESS_STRIDE == 0 && manifests->sink.progress)
        manifests->sink.progress(manifests->sink.context, manifests->text, manifests->objects);
    struct pr_walk walk = {
        .sink = &manifests->sink,
        .warned = manifests->warned,
        .default_namespace = manifests->default_namespace,
        .serial = manifests->objects,
        .file = manifests->text->name,
        .kind = kind_name,
        .name = pr_value_string(metadata, "name"),
        .root.value = object,
        .exported = pr_value_get(metadata, "uid") && pr_value_get(metadata, "resourceVersion"),
        .err = err,
    };
    if (manifests->workloads)
        pr_workloads_add(manifests->workloads, walk, api_version);
    return kind == PR_KIND_COUNT ? 0 : read_known(manifests, &walk, kind, api_version);
}

/* An empty list may have no items at all, but a typo there would lose every object. */
static bool has_bad_items(const struct pr_value *map)
{
    const char *kind = pr_value_string(map, "kind");
    const struct pr_value *items = pr_value_get(map, "items");

    return kind && strstr(kind, "List") &&
           (items ? items->type != PR_VALUE_NULL : find_typo(map, "items") != NULL);
}

/* `list` is the one that has the value among its items, or NULL. */
static int read_any(struct pr_manifests *manifests, const struct pr_value *value,
                    const struct pr_value *list, struct pr_error *err)
{
    const struct pr_value *items =
        value->type == PR_VALUE_LIST ? value : pr_value_get(value, "items");
    int rc = 0;

    if (items && items->type == PR_VALUE_LIST) {
        for (size_t i = 0; rc == 0 && i < items->count; i++)
            rc = read_any(manifests, &items->members[i], value, err);
        return rc;
    }
    if (value->type == PR_VALUE_NULL)
        return 0;
    if (value->type != PR_VALUE_MAP)
        return pr_text_fail(manifests->text, value->line, err,
                            "expected a Kubernetes object, found \"%.60s\"%s", value->text,
                            pr_starts_with(value->text, "//") ? "; a comment begins with #" : "");
    if (has_bad_items(value))
        return fail_without(manifests, value, "items", "a list", err);
    const char *api_version = pr_value_string(value, "apiVersion");
    const char *kind = pr_value_string(value, "kind");
    char *implied = api_version && kind ? NULL : kind_of_items(list);
    if (!api_version && implied)
        api_version = pr_value_string(list, "apiVersion");
    rc = read_object(manifests, value, api_version, kind ? kind : implied, err);
    free(implied);
    return rc;
}

static bool says_what_it_is(const struct pr_value *map)
{
    return pr_value_get(map, "kind") && pr_value_get(map, "apiVersion");
}

static enum pr_item_result take_item(void *context, const struct pr_value *item,
                                     const struct pr_value *head, struct pr_error *err)
{
    if (item->type == PR_VALUE_MAP && !says_what_it_is(item) && !says_what_it_is(head))
        return PR_ITEM_LEFT;
    return read_any(context, item, head, err) == 0 ? PR_ITEM_TAKEN : PR_ITEM_FAILED;
}

static int take_document(void *context, const struct pr_value *document, struct pr_error *err)
{
    return read_any(context, document, NULL, err);
}

int pr_manifests_read(struct pr_manifests *manifests, struct pr_text *text, struct pr_error *err)
{
    struct pr_document_sink sink = { manifests, take_item, take_document };

    manifests->text = text;
    return pr_documents_read(text, &sink, err);
}

int pr_manifests_finish(struct pr_manifests *manifests, struct pr_error *err)
{
    return manifests->workloads ? pr_workloads_finish(manifests->workloads, &manifests->sink, err)
                                : 0;
}
