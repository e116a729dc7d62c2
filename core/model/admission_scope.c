#include "model/admission_scope.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/admission.h"
#include "model/job_labels.h"
#include "model/label_set.h"
#include "model/private.h"

#define PROBE_RESOURCE "provreq.x-k8s.io/probe"
#define POD_NAME "provreq-dry-run"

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

static const enum pr_kind hook_kinds[] = {
    PR_KIND_MUTATING_WEBHOOKS,
    PR_KIND_VALIDATING_WEBHOOKS,
    PR_KIND_MUTATING_POLICY,
    PR_KIND_VALIDATING_POLICY,
};

bool pr_kind_affects_admission(enum pr_kind kind)
{
    for (size_t i = 0; i < PR_COUNT(hook_kinds); i++)
        if (kind == hook_kinds[i])
            return true;
    return kind == PR_KIND_NAMESPACE || kind == PR_KIND_LIMIT_RANGE ||
           kind == PR_KIND_RESOURCE_QUOTA || kind == PR_KIND_RUNTIME_CLASS ||
           kind == PR_KIND_PRIORITY_CLASS;
}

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

static uint64_t digest_hooks(const json_t *object)
{
    return PR_DIGEST(object, "metadata.labels", "webhooks", "spec");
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

const struct pr_decoder pr_hooks_decoder = { sizeof(struct hooks), digest_hooks,
                                             .read = read_hooks };

uint64_t pr_template_digest(const json_t *template)
{
    return PR_DIGEST(template, "template");
}

static void note_extended(const struct pr_field *container, const void *context)
{
    static const char *const paths[] = { "resources.requests", "resources.limits" };
    bool *found = *(bool *const *)context;

    for (size_t i = 0; i < PR_COUNT(paths); i++) {
        struct pr_field resources = pr_field_map(container, paths[i]);

        PR_EACH_ENTRY (resource, &resources)
            *found |= pr_is_extended_resource(resource.key);
    }
}

void pr_read_admission_facts(const struct pr_field *root, struct pr_template *template)
{
    struct pr_field spec = pr_field_map(root, "template.spec");
    const json_t *gates = json_object_get(spec.value, "schedulingGates");
    const char *account = pr_json_text_or(spec.value, "serviceAccountName", "");
    bool *extended = &template->asks_extended;

    template->digest = pr_template_digest(root->value);
    pr_each_container(&spec, note_extended, &extended);
    template->has_pod_limits = json_object_size(pr_json_at(spec.value, "resources.limits")) > 0;
    /* The account may be missing, and GKE admits a system priority only under a quota. */
    template->needs_permit =
        (*account && strcmp(account, "default") != 0) ||
        pr_starts_with(pr_json_text_or(spec.value, "priorityClassName", ""), "system-");
    for (size_t i = 0; i < json_array_size(gates); i++)
        template->is_of_real_pod |= pr_same_text(pr_json_text(json_array_get(gates, i), "name"),
                                                 "kueue.x-k8s.io/admission");
}

bool pr_template_is_of_real_pod(const struct pr_cluster *cluster, const char *namespace_name,
                                const char *name)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, name);

    return template && template->is_of_real_pod;
}

static bool selects_pod(const struct pr_selector *selector, const struct pr_template *template)
{
    if (!selector || !selector->count)
        return true;
    json_t *pod = pr_document_load(&template->document);
    struct pr_pool pool = { 0 };
    struct pr_reader reader = { .pool = &pool };
    struct pr_field root = pr_field_root(&reader, pod, "");

    pr_restore_job_labels(pod);
    bool matches =
        pr_selector_matches(selector, pr_read_labels(&root, "metadata.labels", NULL, NULL));
    pr_pool_free(&pool);
    json_decref(pod);
    return matches;
}

static bool is_hooked(const struct pr_objects *objects, const struct pr_namespace *space,
                      const struct pr_template *template)
{
    for (size_t i = 0; i < objects->count; i++) {
        const struct hooks *hooks = (const void *)objects->items[i];

        for (const struct scope *scope = hooks->scopes; scope < hooks->scopes + hooks->count;
             scope++)
            if ((!space || !scope->namespaces ||
                 pr_selector_matches(scope->namespaces, space->labels)) &&
                selects_pod(scope->pods, template))
                return true;
    }
    return false;
}

static bool has_any(const struct pr_objects *objects, const char *namespace_name)
{
    size_t at = pr_objects_position(objects, namespace_name, "");

    return at < objects->count && strcmp(objects->items[at]->namespace_name, namespace_name) == 0;
}

enum pr_dry_run_need pr_dry_run_need(const struct pr_cluster *cluster, const char *namespace_name,
                                     const char *template_name, bool blind, uint64_t *digest)
{
    const struct pr_template *template =
        pr_cluster_object(cluster, PR_KIND_POD_TEMPLATE, namespace_name, template_name);
    const struct pr_namespace *space =
        pr_cluster_object(cluster, PR_KIND_NAMESPACE, "", namespace_name);

    if (!template || !template->document.is_good_pod || template->is_of_real_pod)
        return PR_DRY_RUN_NONE;
    *digest = template->digest;
    if (blind || template->needs_permit ||
        (space && (space->node_selector || space->tolerations || space->restricts)) ||
        has_any(&cluster->objects[PR_KIND_RESOURCE_QUOTA], namespace_name))
        return PR_DRY_RUN_TEMPLATE;
    /* Which of the two is applied first depends on the server's version. */
    if (template->has_pod_limits && has_any(&cluster->objects[PR_KIND_LIMIT_RANGE], namespace_name))
        return PR_DRY_RUN_TEMPLATE;
    for (size_t i = 0; i < PR_COUNT(hook_kinds); i++)
        if (is_hooked(&cluster->objects[hook_kinds[i]], space, template))
            return PR_DRY_RUN_TEMPLATE;
    return template->asks_extended ? PR_DRY_RUN_PROBE : PR_DRY_RUN_NONE;
}

/* A dry-run pod's name is deterministic, since a rejection quotes it. */
static json_t *new_pod(uint64_t digest)
{
    json_t *pod = json_object();
    char *name = pr_format(POD_NAME "-%08" PRIx32, (uint32_t)digest);

    pr_json_set_text(pod, "apiVersion", "v1");
    pr_json_set_text(pod, "kind", "Pod");
    pr_json_set_text(pr_json_ensure_object(pod, "metadata"), "name", name);
    free(name);
    return pod;
}

json_t *pr_template_pod(const json_t *template)
{
    static const char *const keys[] = { "labels", "annotations" };
    json_t *pod = new_pod(pr_template_digest(template));
    const json_t *spec = pr_json_at(template, "template.spec");

    for (size_t i = 0; i < PR_COUNT(keys); i++) {
        const json_t *map = json_object_get(pr_json_at(template, "template.metadata"), keys[i]);

        if (map)
            pr_json_set(pr_json_ensure_object(pod, "metadata"), keys[i], json_deep_copy(map));
    }
    pr_json_set(pod, "spec", spec ? json_deep_copy(spec) : json_object());
    pr_restore_job_labels(pod);
    return pod;
}

json_t *pr_probe_pod(void)
{
    json_t *pod = new_pod(0);

    pr_json_set(pod, "spec",
                json_pack("{s:[{s:s, s:s, s:{s:{s:s}}}]}", "containers", "name", "probe", "image",
                          "none", "resources", "limits", PROBE_RESOURCE, "1"));
    return pod;
}

bool pr_probe_is_tolerant(const json_t *pod)
{
    const json_t *tolerations = pr_json_at(pod, "spec.tolerations");

    for (size_t i = 0; i < json_array_size(tolerations); i++)
        if (pr_same_text(pr_json_text(json_array_get(tolerations, i), "key"), PROBE_RESOURCE))
            return true;
    return false;
}

char *pr_admitted_pod_text(const json_t *pod)
{
    json_t *pruned = pr_prune_pod(pod);
    char *text = pr_json_dump(pruned);

    json_decref(pruned);
    return text;
}
