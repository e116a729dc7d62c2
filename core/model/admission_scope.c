#include "model/admission_scope.h"

#include <inttypes.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/job_labels.h"
#include "model/private.h"

#define PROBE_RESOURCE "provreq.x-k8s.io/probe"

/* The new pods that one webhook or policy is shown. Here NULL selects all. */
struct scope {
    const struct pr_selector *namespaces;
    const struct pr_selector *pods;
};

/* A webhook configuration or an admission policy. */
struct hooks {
    struct pr_object meta;
    const struct scope *scopes;
    size_t count;
};

static bool covers(const json_t *rule, const char *key, const char *value)
{
    const json_t *list = json_object_get(rule, key);

    return pr_list_has(list, value) || pr_list_has(list, "*");
}

static bool covers_new_pods(const json_t *rules)
{
    for (size_t i = 0; i < json_array_size(rules); i++) {
        const json_t *rule = json_array_get(rules, i);

        if (covers(rule, "operations", "CREATE") && covers(rule, "apiGroups", "") &&
            (covers(rule, "resources", "pods") || covers(rule, "resources", "pods/*") ||
             covers(rule, "resources", "*/*")))
            return true;
    }
    return false;
}

static struct scope read_scope(const struct pr_field *hook)
{
    return (struct scope){ pr_read_selector(hook, "namespaceSelector"),
                           pr_read_selector(hook, "objectSelector") };
}

static void read_hooks(const struct pr_field *root, void *object)
{
    struct hooks *hooks = object;
    struct pr_field webhooks = pr_field_list(root, "webhooks");
    struct pr_field policy = pr_field_map(root, "spec.matchConstraints");
    struct scope *scopes =
        pr_pool_array(root->reader->pool, json_array_size(webhooks.value) + 1, sizeof *scopes);

    hooks->scopes = scopes;
    if (pr_same_text(pr_json_label(root->value, PR_SKIP_DRY_RUN_LABEL), "true"))
        return;
    PR_EACH_ITEM (webhook, &webhooks)
        if (covers_new_pods(json_object_get(webhook.value, "rules")))
            scopes[hooks->count++] = read_scope(&webhook);
    if (covers_new_pods(json_object_get(policy.value, "resourceRules")))
        scopes[hooks->count++] = read_scope(&policy);
}

const struct pr_decoder pr_hooks_decoder = {
    .size = sizeof(struct hooks),
    .paths = PR_PATHS("metadata.labels", "webhooks", "spec"),
    .read = read_hooks,
};

static bool is_hooked(const struct pr_objects *objects, const struct pr_namespace *space,
                      const struct pr_template *template)
{
    for (size_t i = 0; i < objects->count; i++) {
        const struct hooks *hooks = objects->items[i];

        for (const struct scope *scope = hooks->scopes; scope < hooks->scopes + hooks->count;
             scope++)
            if ((!space || !scope->namespaces ||
                 pr_selector_matches(scope->namespaces, space->labels)) &&
                (!scope->pods || pr_selector_matches(scope->pods, template->labels)))
                return true;
    }
    return false;
}

/* A LimitRange may give a pod an extended resource, and even 0 of it earns the toleration. Only the
 * name of such a resource has a slash. */
static bool may_default_extended(const struct pr_cluster *cluster, const char *namespace_name)
{
    const struct pr_document *range;

    for (size_t i = 0;
         (range = pr_cluster_object_at(cluster, PR_KIND_LIMIT_RANGE, namespace_name, i)); i++)
        if (strchr(range->text, '/'))
            return true;
    return false;
}

enum pr_dry_run_need pr_dry_run_need(const struct pr_cluster *cluster, const char *namespace_name,
                                     const char *template_name, bool blind, uint64_t *digest)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, template_name);
    const struct pr_namespace *space =
        pr_cluster_object(cluster, PR_KIND_NAMESPACE, "", namespace_name);

    if (!template || !template->is_good_pod || template->is_of_real_pod)
        return PR_DRY_RUN_NONE;
    *digest = template->digest;
    if (blind || template->needs_permit ||
        (space && (space->node_selector || space->tolerations || space->restricts)) ||
        pr_cluster_object_at(cluster, PR_KIND_RESOURCE_QUOTA, namespace_name, 0))
        return PR_DRY_RUN_TEMPLATE;
    /* Which of the two is applied first depends on the server's version. */
    if (template->has_pod_limits &&
        pr_cluster_object_at(cluster, PR_KIND_LIMIT_RANGE, namespace_name, 0))
        return PR_DRY_RUN_TEMPLATE;
    for (enum pr_kind kind = 0; kind < PR_KIND_COUNT; kind++)
        if (cluster->objects[kind].count && pr_kind_info(kind)->decoder == &pr_hooks_decoder &&
            is_hooked(&cluster->objects[kind], space, template))
            return PR_DRY_RUN_TEMPLATE;
    return template->asks_extended || may_default_extended(cluster, namespace_name)
               ? PR_DRY_RUN_PROBE
               : PR_DRY_RUN_NONE;
}

/* Takes over `spec`. A dry-run pod's name is deterministic, since a rejection quotes it. */
static json_t *new_pod(uint64_t digest, const json_t *metadata, json_t *spec)
{
    return json_pack("{ss ss s{so so* so*} so}", "apiVersion", "v1", "kind", "Pod", "metadata",
                     "name", json_sprintf("provreq-dry-run-%08" PRIx32, (uint32_t)digest), "labels",
                     json_deep_copy(json_object_get(metadata, "labels")), "annotations",
                     json_deep_copy(json_object_get(metadata, "annotations")), "spec", spec);
}

json_t *pr_template_pod(const json_t *template)
{
    const json_t *spec = pr_json_at(template, "template.spec");
    json_t *pod = new_pod(pr_template_digest(template), pr_json_at(template, "template.metadata"),
                          spec ? json_deep_copy(spec) : json_object());

    pr_restore_job_labels(pod);
    return pod;
}

json_t *pr_probe_pod(void)
{
    return new_pod(0, NULL,
                   json_pack("{s[{ss ss s{s{ss}}}]}", "containers", "name", "probe", "image",
                             "none", "resources", "limits", PROBE_RESOURCE, "1"));
}

bool pr_probe_is_tolerant(const json_t *pod)
{
    return pr_json_find(pr_json_at(pod, "spec.tolerations"), "key", PROBE_RESOURCE) != NULL;
}

char *pr_admitted_pod_text(const json_t *pod)
{
    json_t *pruned = pr_prune_pod(pod);
    char *text = pr_json_dump(pruned);

    json_decref(pruned);
    return text;
}
