/* Decoders of the kinds that admission reads. Most are used seldom, and are kept as text. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/admission.h"
#include "model/admission_scope.h"
#include "model/label_set.h"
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
static const struct keep volume_keys[] = { { "name", NULL },
                                           { 0 } }; /* and the sources that matter */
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
static const struct keep limit_range_keys[] = { { "spec", NULL }, { 0 } };
static const struct keep runtime_class_keys[] = { { "overhead", NULL },
                                                  { "scheduling", NULL },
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

static void keep_text(const struct pr_field *root, const json_t *value, const struct keep *keys,
                      struct pr_document *document)
{
    json_t *pruned = prune(value, keys);
    char *text = pr_json_dump(pruned);

    /* Interned, since the templates of one kind of job differ in name only. */
    document->text = pr_pool_intern(root->reader->pool, text);
    free(text);
    json_decref(pruned);
}

json_t *pr_document_load(const struct pr_document *document)
{
    json_t *value = pr_json_parse(document->text, strlen(document->text),
                                  JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);

    /* Only text that is nested too deeply cannot be read back. */
    return value ? value : json_false();
}

static uint64_t digest_pod(const json_t *pod)
{
    json_t *pruned = pr_prune_pod(pod);
    uint64_t digest = PR_DIGEST(pruned, "metadata", "spec");

    json_decref(pruned);
    return digest;
}

static void read_pod_at(const struct pr_field *root, const char *path, struct pr_document *document)
{
    struct pr_field pod = pr_field_map(root, path);

    pr_check_pod(&pod);
    document->is_good_pod = !root->reader->failed;
    keep_text(root, pod.value, pod_keys, document);
}

static void read_template(const struct pr_field *root, void *object)
{
    int64_t deadline = pr_json_integer_or(root->value, "template.spec.activeDeadlineSeconds", 0);

    read_pod_at(root, "template", object);
    pr_read_admission_facts(root, object);
    ((struct pr_template *)object)->terms =
        (struct pr_template_terms){ pr_read_name(root, "template.spec.priorityClassName"),
                                    deadline > 0 && deadline <= INT32_MAX ? deadline * PR_SECOND
                                                                          : PR_NEVER };
}

struct pr_template_terms pr_template_terms(const struct pr_cluster *cluster,
                                           const char *namespace_name, const char *name)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template ? template->terms : (struct pr_template_terms){ NULL, PR_NEVER };
}

static uint64_t digest_daemon_set(const json_t *object)
{
    return digest_pod(pr_json_at(object, "spec.template"));
}

static void read_daemon_set(const struct pr_field *root, void *object)
{
    read_pod_at(root, "spec.template", object);
}

json_t *pr_cluster_template(const struct pr_cluster *cluster, const char *namespace_name,
                            const char *name)
{
    const struct pr_document *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template ? pr_document_load(template) : NULL;
}

json_t *pr_cluster_daemon_sets(const struct pr_cluster *cluster)
{
    const struct pr_objects *sets = &cluster->objects[PR_KIND_DAEMON_SET];
    json_t *list = json_array();

    for (size_t i = 0; i < sets->count; i++) {
        json_t *set = json_object();

        pr_json_set_text(set, "namespace", sets->items[i]->namespace_name);
        pr_json_set_text(set, "name", sets->items[i]->name);
        pr_json_set(set, "template", pr_document_load((const struct pr_document *)sets->items[i]));
        pr_json_append(list, set);
    }
    return list;
}

static uint64_t digest_limit_range(const json_t *object)
{
    return PR_DIGEST(object, "spec");
}

static void read_limit_range(const struct pr_field *root, void *object)
{
    pr_check_limit_range(root);
    keep_text(root, root->value, limit_range_keys, object);
}

static uint64_t digest_runtime_class(const json_t *object)
{
    return PR_DIGEST(object, "overhead", "scheduling");
}

static void read_runtime_class(const struct pr_field *root, void *object)
{
    pr_check_runtime_class(root);
    keep_text(root, root->value, runtime_class_keys, object);
}

static uint64_t digest_namespace(const json_t *object)
{
    return PR_DIGEST(object, "metadata.labels", "metadata.annotations");
}

static const char *keep_annotation(const struct pr_field *root, const char *key)
{
    const char *value = pr_json_annotation(root->value, key);

    return value && *value ? pr_pool_intern(root->reader->pool, value) : NULL;
}

static void read_namespace(const struct pr_field *root, void *object)
{
    struct pr_namespace *namespace = object;
    const char *level = pr_json_label(root->value, "pod-security.kubernetes.io/enforce");

    namespace->node_selector = keep_annotation(root, "scheduler.alpha.kubernetes.io/node-selector");
    namespace->tolerations =
        keep_annotation(root, "scheduler.alpha.kubernetes.io/defaultTolerations");
    namespace->restricts =
        (level && strcmp(level, "privileged") != 0) ||
        pr_json_annotation(root->value, "scheduler.alpha.kubernetes.io/tolerationsWhitelist");
    namespace->labels = pr_read_labels(root, "metadata.labels", "kubernetes.io/metadata.name",
                                       namespace->meta.name);
}

const struct pr_labels *pr_cluster_namespace_labels(const struct pr_cluster *cluster,
                                                    const char *namespace_name)
{
    const struct pr_namespace *namespace =
        pr_cluster_object(cluster, PR_KIND_NAMESPACE, "", namespace_name);

    return namespace ? namespace->labels : NULL;
}

static uint64_t digest_priority_class(const json_t *object)
{
    return PR_DIGEST(object, "value", "globalDefault", "preemptionPolicy");
}

static void read_priority_class(const struct pr_field *root, void *object)
{
    struct pr_priority_class *class = object;

    class->value = pr_read_int32(root, "value", 0);
    class->is_default = pr_read_bool(root, "globalDefault");
    class->never_preempts = pr_read_is(root, "preemptionPolicy", "Never");
}

const struct pr_decoder pr_template_decoder = { sizeof(struct pr_template), pr_template_digest,
                                                .read = read_template };
const struct pr_decoder pr_daemon_set_decoder = { sizeof(struct pr_document), digest_daemon_set,
                                                  .read = read_daemon_set };
const struct pr_decoder pr_limit_range_decoder = { sizeof(struct pr_document), digest_limit_range,
                                                   .read = read_limit_range };
const struct pr_decoder pr_runtime_class_decoder = { sizeof(struct pr_document),
                                                     digest_runtime_class,
                                                     .read = read_runtime_class };
const struct pr_decoder pr_namespace_decoder = { sizeof(struct pr_namespace), digest_namespace,
                                                 .read = read_namespace };
const struct pr_decoder pr_priority_class_decoder = { sizeof(struct pr_priority_class),
                                                      digest_priority_class,
                                                      .read = read_priority_class };
