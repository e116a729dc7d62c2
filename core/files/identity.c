#include "files/identity.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/hash.h"
#include "files/check.h"
#include "files/words.h"

static char *api_version_of(const struct pr_kind_info *info)
{
    return pr_format("%s%s%s", info->group, *info->group ? "/" : "", info->version);
}

static bool is_version(const char *version, enum pr_kind kind)
{
    const struct pr_kind_info *info = pr_kind_info(kind);

    if (info->is_request && info->old_versions[0])
        return pr_same_text(version, info->version) || pr_same_text(version, info->old_versions[0]);
    return version[0] == 'v' && version[1] >= '1' && version[1] <= '9';
}

/* Other projects have a Node or a Reservation too, but in groups of their own. */
static bool could_mean_group(const char *group, const struct pr_kind_info *info)
{
    const char *domain = strchr(group, '.');
    struct pr_guess guess = { .word = group };

    return !domain || strcmp(domain, ".k8s.io") == 0 || pr_guess_among(&guess, info->group);
}

static int check_stranger(const char *api_version, const char *group, const char *name,
                          struct pr_error *err)
{
    const struct pr_kind_info *meant = NULL;
    struct pr_guess guess = { .word = name };

    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (pr_guess_among(&guess, pr_kind_info(kind)->name))
            meant = pr_kind_info(kind);
    if (!meant || !could_mean_group(group, meant))
        return 0;
    if (strcmp(name, meant->name) != 0)
        return pr_fail(err, "unknown kind \"%.80s\"; did you mean \"%s\"?", name, meant->name);
    char *proper = api_version_of(meant);
    pr_fail(err, "there is no %s in apiVersion \"%.80s\"; did you mean \"%s\"?", name, api_version,
            proper);
    free(proper);
    return -1;
}

int pr_identify(const char *api_version, const char *name, enum pr_kind *kind, struct pr_error *err)
{
    const char *slash = strchr(api_version, '/');

    if (name[strspn(name, PR_LETTERS_AND_DIGITS "-")])
        return pr_fail(err, "\"%.80s\" is not a kind: a kind has only letters and digits", name);
    if (api_version[strspn(api_version, PR_LETTERS_AND_DIGITS "-./")])
        return pr_fail(err, "\"%.80s\" is not an apiVersion", api_version);
    *kind = pr_kind_named(api_version, name);
    if (*kind != PR_KIND_COUNT && is_version(slash ? slash + 1 : api_version, *kind))
        return 0;
    *kind = PR_KIND_COUNT;
    char *group = pr_strndup(api_version, slash ? (size_t)(slash - api_version) : 0);
    int rc = check_stranger(api_version, group, name, err);
    free(group);
    return rc;
}

static void set_default(json_t *object, const char *key, json_t *value)
{
    if (value && !json_object_get(object, key))
        pr_json_set(object, key, value);
    else
        json_decref(value);
}

static void add_defaults(enum pr_kind kind, json_t *object)
{
    json_t *spec = json_object_get(object, "spec"), *status = json_object_get(object, "status");

    if (kind == PR_KIND_NODE)
        set_default(status, "allocatable", json_incref(json_object_get(status, "capacity")));
    if (kind == PR_KIND_RESERVATION) {
        set_default(spec, "ttl", json_string("24h"));
        set_default(spec, "allocateOnce", json_true());
    }
}

static int complete_names(enum pr_kind kind, json_t *metadata, const char *default_namespace,
                          size_t serial, struct pr_error *err)
{
    const char *stem = pr_json_text_or(metadata, "generateName", "");

    if (!*pr_json_text_or(metadata, "name", "") && *stem)
        pr_json_set(metadata, "name", json_sprintf("%s%05zu", stem, serial));
    if (!pr_kind_info(kind)->namespaced)
        (void)json_object_del(metadata, "namespace");
    else if (!*pr_json_text_or(metadata, "namespace", ""))
        pr_json_set_text(metadata, "namespace", default_namespace);

    const char *name = pr_json_text_or(metadata, "name", "");
    const char *namespace_name = pr_json_text(metadata, "namespace");
    if (!*name)
        return pr_fail(err, "metadata: the field \"name\" is missing");
    if (kind != PR_KIND_CSI_DRIVER /* which may have capitals */ && !pr_is_object_name(name))
        return pr_fail(err, "metadata.name: not a valid name: use " PR_NAME_RULE);
    if (namespace_name && !pr_is_object_name(namespace_name))
        return pr_fail(err, "metadata.namespace: \"%.80s\" is not a valid name", namespace_name);
    return 0;
}

int pr_complete_object(enum pr_kind kind, json_t *object, const char *default_namespace,
                       size_t serial, struct pr_error *err)
{
    add_defaults(kind, object);
    return complete_names(kind, json_object_get(object, "metadata"), default_namespace, serial,
                          err);
}

uint64_t pr_identity_of(enum pr_kind kind, const json_t *object)
{
    char *key = pr_format("%s/%s/%s", pr_kind_info(kind)->name,
                          pr_json_text_or(object, "metadata.namespace", ""),
                          pr_json_text_or(object, "metadata.name", ""));
    uint64_t identity = pr_stable_hash(key);

    free(key);
    return identity;
}

json_t *pr_uid_for(uint64_t identity)
{
    char uid[sizeof "01234567-0123-0123-0123-0123456789ab"];

    (void)snprintf(uid, sizeof uid, "%08" PRIx32 "-0000-4000-8000-0000%08" PRIx32,
                   (uint32_t)(identity >> 32), (uint32_t)identity);
    return json_string(uid);
}
