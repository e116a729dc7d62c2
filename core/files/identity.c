#include "files/identity.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "files/check.h"
#include "files/words.h"

enum {
    MAX_KIND_EDITS = 3 /* a longer ending, such as List or Binding, makes another kind */
};

struct seen_object {
    uint64_t key_hash;
    char uid[]; /* "" if the file gave none */
};

static bool is_version(const char *version, enum pr_kind kind)
{
    const struct pr_kind_info *info = pr_kind_info(kind);

    if (info->is_request && info->old_versions[0])
        return pr_same_text(version, info->version) || pr_same_text(version, info->old_versions[0]);
    return version[0] == 'v' && version[1] >= '1' && version[1] <= '9';
}

/* Other projects have a Node or a Reservation too, but in groups of their own. Kubernetes has a
 * Workload, which is not Kueue's. */
static bool could_mean_group(const char *group, const struct pr_kind_info *info)
{
    const char *domain = strchr(group, '.');
    struct pr_guess guess = { .word = group };

    if (info == pr_kind_info(PR_KIND_WORKLOAD) && strcmp(group, "scheduling.k8s.io") == 0)
        return false;
    return !domain || strcmp(domain, ".k8s.io") == 0 || pr_guess_among(&guess, info->group);
}

static int check_unknown_kind(const char *api_version, const char *group, const char *name,
                              struct pr_error *err)
{
    const struct pr_kind_info *meant = NULL;
    struct pr_guess guess = { .word = name };

    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (pr_guess_among(&guess, pr_kind_info(kind)->name))
            meant = pr_kind_info(kind);
    if (!meant || guess.distance > MAX_KIND_EDITS || !could_mean_group(group, meant))
        return 0;
    if (strcmp(name, meant->name) != 0)
        return pr_fail(err, "unknown kind \"%.80s\"; did you mean \"%s\"?", name, meant->name);
    return pr_fail(err, "there is no %s in apiVersion \"%.80s\"; did you mean \"%s%s%s\"?", name,
                   api_version, meant->group, *meant->group ? "/" : "", meant->version);
}

int pr_identify(const char *api_version, const char *name, enum pr_kind *kind, struct pr_error *err)
{
    const char *slash = strchr(api_version, '/');

    if (!pr_is_alphanumeric_or(name, "-"))
        return pr_fail(err, "\"%.80s\" is not a kind: a kind has only letters and digits", name);
    if (!pr_is_alphanumeric_or(api_version, "-./"))
        return pr_fail(err, "\"%.80s\" is not an apiVersion", api_version);
    *kind = pr_kind_named(api_version, name);
    if (*kind != PR_KIND_COUNT && is_version(slash ? slash + 1 : api_version, *kind))
        return 0;
    *kind = PR_KIND_COUNT;
    char *group = pr_strndup(api_version, slash ? (size_t)(slash - api_version) : 0);
    int rc = check_unknown_kind(api_version, group, name, err);
    free(group);
    return rc;
}

void pr_complete_names(struct pr_walk *walk, enum pr_kind kind, json_t *metadata)
{
    const char *stem = pr_json_text_or(metadata, "generateName", "");

    if (!*pr_json_text_or(metadata, "name", "") && *stem)
        pr_json_set(metadata, "name", json_sprintf("%s%05zu", stem, walk->serial));
    if (!pr_kind_info(kind)->namespaced)
        (void)json_object_del(metadata, "namespace");
    else if (!*pr_json_text_or(metadata, "namespace", ""))
        pr_json_set_text(metadata, "namespace", walk->default_namespace);

    const char *name = pr_json_text_or(metadata, "name", "");
    const char *namespace_name = pr_json_text(metadata, "namespace");
    if (!*name)
        pr_walk_fail(walk, &walk->root, "metadata: the field \"name\" is missing");
    else if (kind != PR_KIND_CSI_DRIVER /* which may have capitals */ && !pr_is_object_name(name))
        pr_walk_fail(walk, &walk->root, "metadata.name: not a valid name: use " PR_NAME_RULE);
    else if (namespace_name && !pr_is_object_name(namespace_name))
        pr_walk_fail(walk, &walk->root, "metadata.namespace: \"%.80s\" is not a valid name",
                     namespace_name);
}

char *pr_object_key(const char *kind, const json_t *metadata, const json_t *named)
{
    return pr_format("%s/%s/%s", kind, pr_json_text_or(metadata, "namespace", ""),
                     pr_json_text_or(named, "name", ""));
}

static uint64_t key_hash_of(const char *kind, const json_t *metadata)
{
    char *key = pr_object_key(kind, metadata, metadata);
    uint64_t hash = pr_stable_hash(key);

    free(key);
    return hash;
}

json_t *pr_uid_for(const char *kind, const json_t *metadata)
{
    uint64_t hash = key_hash_of(kind, metadata);

    return json_sprintf("%08" PRIx32 "-0000-4000-8000-0000%08" PRIx32, (uint32_t)(hash >> 32),
                        (uint32_t)hash);
}

static uint32_t hash_entry(const void *entry)
{
    return (uint32_t)pr_hash_mix(0, ((const struct seen_object *)entry)->key_hash);
}

static bool is_same_object(const void *a, const void *b)
{
    return ((const struct seen_object *)a)->key_hash == ((const struct seen_object *)b)->key_hash;
}

/* An object that comes again is an update, so it keeps its uid, by which the model knows pods. A
 * request is kept whole until all is read, and its stored record may refer to its own uid. */
void pr_complete_uid(struct pr_walk *walk, struct pr_seen *seen, enum pr_kind kind,
                     json_t *metadata)
{
    const struct pr_kind_info *info = pr_kind_info(kind);
    const char *own = pr_json_text_or(metadata, "uid", "");
    struct seen_object key = { key_hash_of(info->name, metadata) };
    struct seen_object *first = pr_table_find(&seen->table, hash_entry(&key), is_same_object, &key);
    bool again = first != NULL;

    if (!again) {
        first = pr_arena_take(&seen->entries, sizeof *first + strlen(own) + 1);
        first->key_hash = key.key_hash;
        memcpy(first->uid, own, strlen(own) + 1);
        seen->table.hash = hash_entry;
        pr_table_add(&seen->table, first);
    }
    if (!*own || (again && !info->is_request))
        pr_json_set(metadata, "uid",
                    *first->uid ? pr_json_string(first->uid) : pr_uid_for(info->name, metadata));
    if (again)
        pr_walk_warn(walk, &walk->root, pr_json_text(metadata, "uid"),
                     "given more than once; this later one is used");
}

void pr_seen_free(struct pr_seen *seen)
{
    pr_table_free(&seen->table);
    pr_arena_free(&seen->entries);
}
