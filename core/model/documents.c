/* Objects that are seldom used are kept as text, and of a pod only what placement uses. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/mounts.h"
#include "model/private.h"
#include "model/quota.h"

/* The keys to keep, up to a NULL one. With no `within`, a value is kept whole. */
struct keep {
    const char *key;
    const struct keep *within;
};

static const struct keep port_keys[] = {
    { "containerPort", NULL },
    { "hostPort", NULL },
    { "hostIP", NULL },
    { "protocol", NULL },
    { 0 },
};
static const struct keep container_keys[] = {
    { "name", NULL },          { "resources", NULL },
    { "restartPolicy", NULL }, { "restartPolicyRules", NULL },
    { "ports", port_keys },    { 0 },
};
static const struct keep required_keys[] = { { PR_REQUIRED, NULL }, { 0 } };
/* A quota's scope reads preferred terms too. */
static const struct keep term_keys[] = { { PR_REQUIRED, NULL }, { PR_PREFERRED, NULL }, { 0 } };
static const struct keep affinity_keys[] = {
    { "nodeAffinity", required_keys },
    { "podAffinity", term_keys },
    { "podAntiAffinity", term_keys },
    { 0 },
};
/* And the sources that matter. */
static const struct keep volume_keys[] = { { "name", NULL }, { 0 } };
static const struct keep spec_keys[] = {
    { "containers", container_keys },
    { "initContainers", container_keys },
    { "resources", NULL },
    { "overhead", NULL },
    { "hostNetwork", NULL },
    { "volumes", volume_keys },
    { "nodeName", NULL },
    { "nodeSelector", NULL },
    { "affinity", affinity_keys },
    { "tolerations", NULL },
    { "topologySpreadConstraints", NULL },
    { "runtimeClassName", NULL },
    { "priority", NULL },
    { "priorityClassName", NULL },
    { "preemptionPolicy", NULL },
    { "activeDeadlineSeconds", NULL },
    { "resourceClaims", NULL },
    { "workloadRef", NULL },
    { "schedulingGroup", NULL },
    { 0 },
};
static const struct keep metadata_keys[] = { { "labels", NULL }, { "annotations", NULL }, { 0 } };
static const struct keep pod_keys[] = { { "metadata", metadata_keys },
                                        { "spec", spec_keys },
                                        { 0 } };

static json_t *prune(const json_t *value, const struct keep *keys);

static json_t *prune_map(const json_t *map, const struct keep *keys)
{
    json_t *pruned = json_object(), *member;
    const char *key;

    json_object_foreach ((json_t *)map, key, member) {
        const struct keep *keep = keys;

        while (keep->key && strcmp(keep->key, key) != 0)
            keep++;
        if (!json_is_null(member) &&
            (keep->key || (keys == volume_keys && pr_is_mount_source(key))))
            pr_json_set(pruned, key, prune(member, keep->within));
    }
    return pruned;
}

/* A deep copy. Values of the wrong type and the places of items stay, for the sake of messages. */
static json_t *prune(const json_t *value, const struct keep *keys)
{
    if (!value)
        return json_object();
    if (keys && json_is_object(value))
        return prune_map(value, keys);
    if (!keys || !json_is_array(value))
        return json_deep_copy(value);
    json_t *items = json_array();
    for (size_t i = 0; i < json_array_size(value); i++)
        pr_json_append(items, prune(json_array_get(value, i), keys));
    return items;
}

json_t *pr_prune_pod(const json_t *pod)
{
    return prune(pod, pod_keys);
}

const char *pr_document_text(const struct pr_reader *reader, json_t *value)
{
    char *text = pr_json_dump(value);
    /* Interned, since the templates of one kind of job differ in name only. */
    const char *kept = pr_pool_intern(reader->pool, text);

    free(text);
    json_decref(value);
    return kept;
}

json_t *pr_document_load(const char *text)
{
    json_t *value = pr_json_parse(text, strlen(text), JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    /* Only text that is nested too deeply cannot be read back. */
    return value ? value : json_false();
}
