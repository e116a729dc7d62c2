#include "files/manifest.h"

#include <stdlib.h>
#include <string.h>

#include "files/check.h"
#include "files/documents.h"
#include "files/identity.h"
#include "files/seen.h"
#include "files/words.h"
#include "files/workloads.h"

enum {
    MAX_WARNINGS = 20,
    PROGRESS_STRIDE = 256,
};

struct pr_manifests {
    struct pr_manifest_sink sink;
    char *default_namespace;
    struct pr_seen seen;
    struct pr_workloads *workloads; /* or NULL */
    json_t *warned;                 /* by topic */
    size_t objects;
    const struct pr_text *text;
    const struct pr_value *object; /* that is being read, and its kind */
    const char *kind_name;
};

struct pr_manifests *pr_manifests_create(const struct pr_manifest_sink *sink,
                                         const char *default_namespace)
{
    struct pr_manifests *manifests = pr_alloc(sizeof *manifests);

    manifests->sink = *sink;
    manifests->default_namespace = pr_strdup(default_namespace);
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
    free(manifests->default_namespace);
    free(manifests);
}

static int fail_on(const struct pr_manifests *manifests, uint32_t line, struct pr_error *err)
{
    return pr_fail_at(err, "%s:%u", manifests->text->name, line);
}

static int fail_in_object(const struct pr_manifests *manifests, uint32_t line, struct pr_error *err)
{
    const char *name = pr_value_string(pr_value_get(manifests->object, "metadata"), "name");

    if (name)
        pr_fail_at(err, "%s \"%.100s\"", manifests->kind_name, name);
    else
        pr_fail_at(err, "%s", manifests->kind_name);
    return fail_on(manifests, line, err);
}

static void warn(void *context, uint32_t line, const char *topic, const char *message)
{
    struct pr_manifests *manifests = context;
    size_t count = json_object_size(manifests->warned);
    struct pr_error text;

    if (!manifests->sink.warn || count > MAX_WARNINGS || json_object_get(manifests->warned, topic))
        return;
    pr_json_set(manifests->warned, topic, json_true());
    pr_fail(&text, "%s", message);
    fail_in_object(manifests, line, &text);
    manifests->sink.warn(manifests->sink.context,
                         count < MAX_WARNINGS ? text.text : "further warnings are left out");
}

/* An object that comes again is an update, so it keeps its uid, by which the model knows pods. A
 * request is kept whole until all is read, and its stored record may refer to its own uid. */
static void settle_uid(struct pr_manifests *manifests, enum pr_kind kind, json_t *object)
{
    json_t *metadata = json_object_get(object, "metadata");
    uint64_t identity = pr_identity_of(kind, object);
    const char *own = pr_json_text(metadata, "uid"), *uid = own && *own ? own : NULL;
    bool again = pr_seen_before(&manifests->seen, identity, &uid);

    if (!own || !*own || (again && !pr_kind_info(kind)->is_request))
        pr_json_set(metadata, "uid", uid ? pr_json_string(uid) : pr_uid_for(identity));
    if (again)
        warn(manifests, manifests->object->line, pr_json_text(metadata, "uid"),
             "given more than once; this later one is used");
}

static void doubt_node(struct pr_manifests *manifests, const json_t *node)
{
    uint32_t line = manifests->object->line;
    const json_t *status = json_object_get(node, "status");

    if (!pr_json_at(status, "allocatable.pods"))
        warn(manifests, line, "status.allocatable",
             "it has no \"pods\" in status.allocatable, so it takes no pods");
}

static int read_known(struct pr_manifests *manifests, enum pr_kind kind, const char *api_version,
                      struct pr_error *err)
{
    struct pr_checker checker = { .context = manifests, .doubt = warn };
    json_t *object = pr_check_object(&checker, kind, manifests->object, err);

    if (!object)
        return fail_in_object(manifests, checker.fault_line, err);
    if (!json_object_get(object, "apiVersion"))
        pr_json_set_text(object, "apiVersion", api_version);
    if (!*pr_json_text_or(object, "kind", ""))
        pr_json_set_text(object, "kind", manifests->kind_name);
    int rc =
        pr_complete_object(kind, object, manifests->default_namespace, manifests->objects, err);
    if (rc == 0) {
        settle_uid(manifests, kind, object);
        if (kind == PR_KIND_NODE)
            doubt_node(manifests, object);
        if (manifests->workloads && pr_kind_info(kind)->is_request)
            pr_workloads_note_request(manifests->workloads, object);
        rc = manifests->sink.object(manifests->sink.context, kind, object, err);
    }
    json_decref(object);
    return rc == 0 ? 0 : fail_in_object(manifests, manifests->object->line, err);
}

/* A field that looks meant for `wanted`, or NULL. */
static const struct pr_value *find_slip(const struct pr_value *map, const char *wanted)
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
    const struct pr_value *slip = given ? given : find_slip(map, wanted);

    if (given)
        pr_fail(err, "%s: expected %s, found %s", wanted, type, pr_value_type_name(given->type));
    else if (slip)
        pr_fail(err, "unknown field \"%.60s\"; did you mean \"%s\"?", slip->key, wanted);
    else
        pr_fail(err, "not a Kubernetes object: the field \"%s\" is missing", wanted);
    return fail_on(manifests, (slip ? slip : map)->line, err);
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

static void offer_as_workload(struct pr_manifests *manifests, const char *api_version)
{
    struct pr_checker checker = { .context = manifests, .doubt = warn };
    struct pr_workload_source source = { manifests->text->name, manifests->default_namespace,
                                         manifests->objects, &checker };

    pr_workloads_add(manifests->workloads, &source, api_version, manifests->kind_name,
                     manifests->object);
}

static int read_object(struct pr_manifests *manifests, const struct pr_value *object,
                       const char *api_version, const char *kind_name, struct pr_error *err)
{
    enum pr_kind kind;

    if (!kind_name || !*kind_name)
        return fail_without(manifests, object, "kind", "a string", err);
    if (!api_version)
        return fail_without(manifests, object, "apiVersion", "a string", err);
    if (pr_identify(api_version, kind_name, &kind, err) != 0) {
        const struct pr_value *field = pr_value_get(object, "kind");

        return fail_on(manifests, (field ? field : object)->line, err);
    }
    if (++manifests->objects % PROGRESS_STRIDE == 0 && manifests->sink.progress)
        manifests->sink.progress(manifests->sink.context, manifests->text, manifests->objects);
    manifests->object = object;
    manifests->kind_name = kind_name;
    if (manifests->workloads)
        offer_as_workload(manifests, api_version);
    return kind == PR_KIND_COUNT ? 0 : read_known(manifests, kind, api_version, err);
}

/* An empty list may have no items at all, but a slip there would lose every object. */
static bool has_bad_items(const struct pr_value *map)
{
    const char *kind = pr_value_string(map, "kind");
    const struct pr_value *items = pr_value_get(map, "items");

    return kind && strstr(kind, "List") &&
           (items ? items->type != PR_VALUE_NULL : find_slip(map, "items") != NULL);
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
    if (value->type != PR_VALUE_MAP) {
        pr_fail(err, "expected a Kubernetes object, found \"%.60s\"%s", value->text,
                pr_starts_with(value->text, "//") ? "; a comment begins with #" : "");
        return fail_on(manifests, value->line, err);
    }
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
