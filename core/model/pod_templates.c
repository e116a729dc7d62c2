/* PodTemplates, and the templates of DaemonSets. */
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/admission_scope.h"
#include "model/job_labels.h"
#include "model/label_set.h"
#include "model/pod_info.h"
#include "model/private.h"
#include "model/requests.h"

enum {
    ABRIDGED_BYTES = 64 << 10
};

static const char *read_pod(const struct pr_field *root, const char *path)
{
    struct pr_field pod = pr_field_map(root, path);

    pr_check_pod(&pod);
    return pr_document_text(root->reader, pr_prune_pod(pod.value));
}

static bool names_extended_resource(const struct pr_field *container, const char *path)
{
    struct pr_field resources = pr_field_map(container, path);

    PR_EACH_ENTRY (resource, &resources)
        if (pr_is_extended_resource(resource.key))
            return true;
    return false;
}

uint64_t pr_template_digest(const json_t *template)
{
    return PR_DIGEST(template, "template");
}

static const struct pr_labels *read_pod_labels(const struct pr_field *root)
{
    json_t *pod = json_pack("{s{so*}}", "metadata", "labels",
                            json_copy(pr_json_at(root->value, "template.metadata.labels")));
    struct pr_field copy = pr_field_root(root->reader, pod, "");

    pr_restore_job_labels(pod);
    const struct pr_labels *labels = pr_read_labels(&copy, "metadata.labels", NULL, NULL);

    json_decref(pod);
    return labels;
}

/* Drops the members that do not fit in *bytes, and takes the others' size off that. */
static void keep_within(json_t *map, size_t *bytes)
{
    const char *key = NULL;
    json_t *value = NULL;
    void *next = NULL;

    json_object_foreach_safe (map, next, key, value) {
        size_t size = json_dumpb(value, NULL, 0, JSON_COMPACT | JSON_ENCODE_ANY);

        if (size <= *bytes)
            *bytes -= size;
        else
            (void)json_object_del(map, key);
    }
}

/* A list of one container that asks for as much as the whole pod. */
static json_t *summed_containers(const struct pr_field *spec)
{
    json_t *amounts = json_object();
    struct pr_sums sums;

    pr_sum_requests(spec, NULL, &sums);
    for (size_t i = 0; i < sums.count; i++)
        pr_json_set_text(amounts, sums.items[i].resource,
                         pr_quantity_shown(sums.items[i].resource, sums.items[i].value).text);
    return json_pack("[{ss s{so}}]", "name", "sum", "resources", "limits", amounts);
}

static bool was_dropped(const struct pr_field *written, const json_t *kept, const char *key)
{
    return pr_field_at(written, key).value && !json_object_get(kept, key);
}

static const char *abridge(const struct pr_field *root, const struct pr_field *written)
{
    json_t *pod = pr_prune_pod(json_object_get(root->value, "template"));
    json_t *spec = json_object_get(pod, "spec");
    size_t bytes = ABRIDGED_BYTES;

    keep_within(spec, &bytes);
    keep_within(json_object_get(pod, "metadata"), &bytes);
    if (was_dropped(written, spec, "tolerations"))
        pr_json_set(spec, "tolerations", json_pack("[{ss}]", "operator", "Exists"));
    if (was_dropped(written, spec, "containers") || was_dropped(written, spec, "initContainers") ||
        was_dropped(written, spec, "resources")) {
        pr_json_set(spec, "containers", summed_containers(written));
        (void)json_object_del(spec, "initContainers");
        (void)json_object_del(spec, "resources");
    }
    return pr_document_text(root->reader, pod);
}

static void read_template(const struct pr_field *root, void *object)
{
    struct pr_template *template = object;

    template->text = read_pod(root, "template");
    template->is_good_pod = !root->reader->failed;
    template->digest = pr_template_digest(root->value);
    if (template->is_good_pod)
        template->labels = read_pod_labels(root);

    struct pr_field spec = pr_field_map(root, "template.spec");
    const json_t *gates = json_object_get(spec.value, "schedulingGates");
    const char *account = pr_json_text_or(spec.value, "serviceAccountName", "");
    const char *class = pr_read_name(&spec, "priorityClassName");
    int64_t deadline = pr_json_integer_or(spec.value, "activeDeadlineSeconds", 0);

    template->terms.priority_class = class;
    template->terms.bytes = strlen(template->text);
    if (template->is_good_pod)
        template->abridged =
            template->terms.bytes > ABRIDGED_BYTES ? abridge(root, &spec) : template->text;
    template->terms.deadline =
        deadline > 0 && deadline <= INT32_MAX ? deadline *PR_SECOND : PR_NEVER;
    for (struct pr_containers walk = { .spec = &spec }; pr_next_container(&walk);)
        template->asks_extended |= names_extended_resource(&walk.container, "resources.requests") ||
                                   names_extended_resource(&walk.container, "resources.limits");
    template->has_pod_limits = json_object_size(pr_json_at(spec.value, "resources.limits")) > 0;
    /* The account may be missing, and GKE admits a system priority only under a quota. */
    template->needs_permit = (*account && strcmp(account, "default") != 0) ||
                             (class && pr_starts_with(class, "system-"));
    template->is_of_real_pod = pr_json_find(gates, "name", "kueue.x-k8s.io/admission") != NULL;
}

const struct pr_decoder pr_template_decoder = {
    .size = sizeof(struct pr_template),
    .paths = PR_PATHS("template"),
    .read = read_template,
};

struct pr_template_terms pr_template_terms(const struct pr_cluster *cluster,
                                           const char *namespace_name, const char *name)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template ? template->terms : (struct pr_template_terms){ .deadline = PR_NEVER };
}

bool pr_template_is_of_real_pod(const struct pr_cluster *cluster, const char *namespace_name,
                                const char *name)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template && template->is_of_real_pod;
}

json_t *pr_cluster_template(const struct pr_cluster *cluster, const char *namespace_name,
                            const char *name)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template ? pr_document_load(template->text) : NULL;
}

json_t *pr_cluster_abridged_template(const struct pr_cluster *cluster, const char *namespace_name,
                                     const char *name)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template && template->abridged ? pr_document_load(template->abridged) : NULL;
}

static uint64_t digest_daemon_set(const json_t *object)
{
    json_t *pruned = pr_prune_pod(pr_json_at(object, "spec.template"));
    uint64_t digest = PR_DIGEST(pruned, "metadata", "spec");

    json_decref(pruned);
    return digest;
}

static void read_daemon_set(const struct pr_field *root, void *object)
{
    ((struct pr_document *)object)->text = read_pod(root, "spec.template");
}

const struct pr_decoder pr_daemon_set_decoder = {
    .size = sizeof(struct pr_document),
    .digest = digest_daemon_set,
    .read = read_daemon_set,
};

json_t *pr_cluster_daemon_sets(const struct pr_cluster *cluster)
{
    const struct pr_document *set;
    json_t *list = json_array();

    for (size_t i = 0; (set = pr_cluster_object_at(cluster, PR_KIND_DAEMON_SET, NULL, i)); i++)
        pr_json_append(list, json_pack("{ss ss so}", "namespace", set->meta.namespace_name, "name",
                                       set->meta.name, "template", pr_document_load(set->text)));
    return list;
}
