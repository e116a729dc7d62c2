/* The admission plugins that add to a pod's node selector and tolerations, and the kinds that they
 * read: PodNodeSelector, PodTolerationRestriction, ExtendedResourceToleration and RuntimeClass. */
#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/admission.h"
#include "model/label_set.h"
#include "model/private.h"
#include "model/requests.h"

/* A conflict is a fault, which names the object that wants the value. */
static void add_node_selector(const struct pr_field *spec, const char *key, const char *value,
                              const char *kind, const char *name)
{
    struct pr_field selector = pr_field_map(spec, "nodeSelector");
    struct pr_field own = pr_field_entry(&selector, key);

    if (own.value && strcmp(pr_field_text(&own), value) != 0)
        pr_field_fail(&own, "conflicts with %s \"%s\", which wants \"%s\"", kind, name, value);
    pr_json_set_text(pr_json_ensure_object(spec->value, "nodeSelector"), key, value);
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

const struct pr_decoder pr_namespace_decoder = {
    .size = sizeof(struct pr_namespace),
    .paths = PR_PATHS("metadata.labels", "metadata.annotations"),
    .read = read_namespace,
};

const struct pr_labels *pr_cluster_namespace_labels(const struct pr_cluster *cluster,
                                                    const char *namespace_name)
{
    const struct pr_namespace *namespace =
        pr_cluster_object(cluster, PR_KIND_NAMESPACE, "", namespace_name);

    return namespace ? namespace->labels : NULL;
}

static char *trim(char *text)
{
    char *end = text + strlen(text);

    while (end > text && strchr(" \t\n", end[-1]))
        *--end = '\0';
    return text + strspn(text, " \t\n");
}

static void apply_node_selector(const struct pr_namespace *space, const struct pr_field *spec)
{
    char *text = pr_strdup(space->node_selector), *rest = NULL;

    for (char *pair = strtok_r(text, ",", &rest); pair; pair = strtok_r(NULL, ",", &rest)) {
        char *value = strchr(pair, '=');

        if (!value) {
            pr_field_fail(spec, "the node selector of Namespace \"%s\" is not key=value,key=value",
                          space->meta.name);
            break;
        }
        *value++ = '\0';
        add_node_selector(spec, trim(pair), trim(value), "Namespace", space->meta.name);
    }
    free(text);
}

static void apply_tolerations(const struct pr_namespace *space, const struct pr_field *spec)
{
    json_t *list = json_loadb(space->tolerations, strlen(space->tolerations), 0, NULL);

    if (!json_is_array(list))
        pr_field_fail(spec, "the default tolerations of Namespace \"%s\" are not a JSON list",
                      space->meta.name);
    for (size_t i = 0; i < json_array_size(list); i++)
        pr_append_to(spec->value, "tolerations", json_incref(json_array_get(list, i)));
    json_decref(list);
}

void pr_apply_namespace_defaults(const struct pr_cluster *cluster, const char *namespace_name,
                                 const struct pr_field *spec)
{
    const struct pr_namespace *space =
        pr_cluster_object(cluster, PR_KIND_NAMESPACE, "", namespace_name);

    if (space && space->node_selector)
        apply_node_selector(space, spec);
    if (space && space->tolerations)
        apply_tolerations(space, spec);
}

void pr_tolerate_extended_resources(const struct pr_field *spec)
{
    for (struct pr_containers walk = { .spec = spec }; pr_next_container(&walk);) {
        struct pr_field requests = pr_field_map(&walk.container, "resources.requests");

        PR_EACH_ENTRY (request, &requests)
            if (pr_is_extended_resource(request.key))
                pr_append_to(spec->value, "tolerations",
                             json_pack("{so ss ss}", "key", pr_json_string(request.key), "operator",
                                       "Exists", "effect", "NoSchedule"));
    }
}

static void check_runtime_class(const struct pr_field *root)
{
    struct pr_field overhead = pr_field_map(root, "overhead.podFixed");
    struct pr_field scheduling = pr_field_map(root, "scheduling");
    struct pr_sums sums;
    size_t count;

    pr_sum_map(&overhead, &sums);
    (void)pr_read_label_map(&scheduling, "nodeSelector");
    (void)pr_read_tolerations(&scheduling, &count);
}

static void read_runtime_class(const struct pr_field *root, void *object)
{
    json_t *used = json_pack("{sO* sO*}", "overhead", json_object_get(root->value, "overhead"),
                             "scheduling", json_object_get(root->value, "scheduling"));

    check_runtime_class(root);
    ((struct pr_document *)object)->text = pr_document_text(root->reader, used);
}

const struct pr_decoder pr_runtime_class_decoder = {
    .size = sizeof(struct pr_document),
    .paths = PR_PATHS("overhead", "scheduling"),
    .read = read_runtime_class,
};

static bool same_quantities(const struct pr_field *a, const struct pr_field *b)
{
    PR_EACH_ENTRY (entry, a) {
        struct pr_field other = pr_field_entry(b, entry.key);

        if (!other.value || pr_field_quantity(&entry, 0) != pr_field_quantity(&other, 0))
            return false;
    }
    return json_object_size(a->value) == json_object_size(b->value);
}

static void merge_runtime_class(const struct pr_field *class, const char *name,
                                const struct pr_field *spec)
{
    struct pr_field fixed = pr_field_map(class, "overhead.podFixed"),
                    overhead = pr_field_map(spec, "overhead");
    struct pr_field selector = pr_field_map(class, "scheduling.nodeSelector");
    struct pr_field tolerations = pr_field_list(class, "scheduling.tolerations");

    if (json_object_size(overhead.value) && !same_quantities(&overhead, &fixed))
        pr_field_fail(&overhead, "is not that of RuntimeClass \"%s\"", name);
    if (fixed.value)
        pr_json_set(spec->value, "overhead", json_incref(fixed.value));
    PR_EACH_ENTRY (entry, &selector)
        add_node_selector(spec, entry.key, pr_field_text(&entry), "RuntimeClass", name);
    PR_EACH_ITEM (toleration, &tolerations)
        if (toleration.value)
            pr_append_to(spec->value, "tolerations", json_incref(toleration.value));
}

enum pr_pod_info_result pr_apply_runtime_class(const struct pr_cluster *cluster,
                                               const struct pr_field *spec)
{
    const char *name = pr_read_text(spec, "runtimeClassName");
    const struct pr_document *document =
        pr_cluster_object(cluster, PR_KIND_RUNTIME_CLASS, "", name);

    if (!name)
        return PR_POD_INFO_OK;
    if (!document) {
        pr_fail(spec->reader->err, "RuntimeClass \"%s\" does not exist", name);
        return PR_POD_INFO_MISSING;
    }
    json_t *object = pr_document_load(document->text);
    struct pr_field class = pr_field_root(spec->reader, object, "");
    check_runtime_class(&class);
    if (spec->reader->failed)
        pr_fail_at(spec->reader->err, "RuntimeClass \"%s\"", name);
    else
        merge_runtime_class(&class, name, spec);
    json_decref(object);
    return spec->reader->failed ? PR_POD_INFO_INVALID : PR_POD_INFO_OK;
}
