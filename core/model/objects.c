/* The tables of every kept kind but nodes and pods. */
#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"
#include "base/sort.h"
#include "model/private.h"

/* Lies just before its object, in one allocation. */
struct header {
    struct pr_pool pool;
    uint64_t digest;
    uint32_t list; /* as in a node's record */
    bool faulty;
};

static struct header *header_of(struct pr_object *object)
{
    return (struct header *)(void *)object - 1;
}

static void destroy(struct pr_object *object)
{
    pr_unintern(object->namespace_name);
    pr_unintern(object->name);
    pr_pool_free(&header_of(object)->pool);
    free(header_of(object));
}

static int compare(const struct pr_object *object, const char *namespace_name, const char *name)
{
    int order = strcmp(object->namespace_name, namespace_name);

    return order ? order : strcmp(object->name, name);
}

/* The index of the first object that is not before this one. */
static size_t position_of(const struct pr_objects *objects, const char *namespace_name,
                          const char *name)
{
    size_t at = 0;

    PR_LOWER_BOUND(at, objects->count, compare(objects->items[at], namespace_name, name) < 0);
    return at;
}

static const char *namespace_for(enum pr_kind kind, const char *given)
{
    if (!pr_kind_info(kind)->namespaced)
        return "";
    return given && *given ? given : "default";
}

/* `*at` becomes the place where it is, or belongs. */
static struct pr_object *find(const struct pr_cluster *cluster, enum pr_kind kind,
                              const char *namespace_name, const char *name, size_t *at)
{
    const struct pr_objects *objects = &cluster->objects[kind];

    namespace_name = namespace_for(kind, namespace_name);
    *at = position_of(objects, namespace_name, name);
    if (*at < objects->count && compare(objects->items[*at], namespace_name, name) == 0)
        return objects->items[*at];
    return NULL;
}

const void *pr_cluster_object(const struct pr_cluster *cluster, enum pr_kind kind,
                              const char *namespace_name, const char *name)
{
    size_t at;

    return name ? find(cluster, kind, namespace_name, name, &at) : NULL;
}

const void *pr_cluster_object_at(const struct pr_cluster *cluster, enum pr_kind kind,
                                 const char *namespace_name, size_t index)
{
    const struct pr_objects *objects = &cluster->objects[kind];
    size_t at = index + (namespace_name ? position_of(objects, namespace_name, "") : 0);
    const struct pr_object *object = at < objects->count ? objects->items[at] : NULL;

    if (object && namespace_name && strcmp(object->namespace_name, namespace_name) != 0)
        return NULL;
    return object;
}

void pr_tell_object(const struct pr_cluster *cluster, enum pr_kind kind,
                    const struct pr_object *object)
{
    const struct pr_cluster_observer *observer = &cluster->indexes->observer;

    if (observer->object)
        observer->object(observer->context, kind, object->namespace_name, object->name);
}

/* Returns whether the observer is to be told. */
static bool reindex(struct pr_cluster *cluster, enum pr_kind kind, struct pr_object *old,
                    struct pr_object *object)
{
    const struct pr_decoder *decoder = pr_kind_info(kind)->decoder;

    return !decoder->index || decoder->index(cluster, old, object);
}

static struct pr_object *decode(enum pr_kind kind, const struct pr_field *root,
                                const char *namespace_name, const char *name)
{
    const struct pr_decoder *decoder = pr_kind_info(kind)->decoder;
    struct header *header = pr_alloc(sizeof *header + decoder->size);
    struct pr_object *object = (void *)(header + 1);

    *object = (struct pr_object){ pr_intern(namespace_for(kind, namespace_name)), pr_intern(name) };
    root->reader->pool = &header->pool;
    decoder->read(root, object);
    root->reader->pool = NULL;
    header->faulty = root->reader->failed;
    return object;
}

void pr_objects_put(struct pr_cluster *cluster, enum pr_kind kind, const struct pr_field *root)
{
    const struct pr_decoder *decoder = pr_kind_info(kind)->decoder;
    struct pr_objects *objects = &cluster->objects[kind];
    const char *name = pr_read_needed_text(root, "metadata.name");
    const char *namespace_name = pr_read_text(root, "metadata.namespace");
    size_t at;

    if (!name)
        return;
    struct pr_object *old = find(cluster, kind, namespace_name, name, &at);
    uint64_t digest =
        decoder->paths ? pr_digest(root->value, decoder->paths) : decoder->digest(root->value);
    bool same = old && header_of(old)->digest == digest;
    if (same && !header_of(old)->faulty) {
        header_of(old)->list = cluster->indexes->lists[kind];
        return;
    }
    struct pr_object *object = decode(kind, root, namespace_name, name);
    header_of(object)->digest = digest;
    header_of(object)->list = cluster->indexes->lists[kind];
    if (old) {
        same &= header_of(object)->faulty;
    } else {
        objects->items = pr_grow_array(objects->items, objects->count, sizeof(void *));
        memmove(objects->items + at + 1, objects->items + at,
                (objects->count++ - at) * sizeof(void *));
    }
    objects->items[at] = object;
    if (reindex(cluster, kind, old, object) && !same)
        pr_tell_object(cluster, kind, object);
    if (old)
        destroy(old);
}

static void remove_at(struct pr_cluster *cluster, enum pr_kind kind, size_t at)
{
    struct pr_objects *objects = &cluster->objects[kind];
    struct pr_object *object = objects->items[at];

    memmove(objects->items + at, objects->items + at + 1, (--objects->count - at) * sizeof(void *));
    if (reindex(cluster, kind, object, NULL))
        pr_tell_object(cluster, kind, object);
    destroy(object);
}

void pr_objects_remove(struct pr_cluster *cluster, enum pr_kind kind, const json_t *object)
{
    size_t at;

    if (find(cluster, kind, pr_json_text(object, "metadata.namespace"),
             pr_json_text_or(object, "metadata.name", ""), &at))
        remove_at(cluster, kind, at);
}

void pr_objects_sweep(struct pr_cluster *cluster, enum pr_kind kind)
{
    for (size_t i = cluster->objects[kind].count; i--;)
        if (header_of(cluster->objects[kind].items[i])->list != cluster->indexes->lists[kind])
            remove_at(cluster, kind, i);
}

void pr_objects_free(struct pr_cluster *cluster)
{
    for (size_t kind = 0; kind < PR_KIND_COUNT; kind++) {
        for (size_t i = 0; i < cluster->objects[kind].count; i++)
            destroy(cluster->objects[kind].items[i]);
        free(cluster->objects[kind].items);
    }
}
