#include "model/quota.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/pod_info.h"
#include "model/private.h"
#include "model/requests.h"

enum scope_name {
    TERMINATING,
    NOT_TERMINATING,
    BEST_EFFORT,
    NOT_BEST_EFFORT,
    PRIORITY_CLASS,
    CROSS_NAMESPACE_AFFINITY,
    NOT_OF_PODS,
};

enum scope_operator {
    EXISTS,
    DOES_NOT_EXIST,
    IN,
    NOT_IN,
};

/* Only PriorityClass reads its operator. */
struct pr_quota_scope {
    enum scope_name name;
    enum scope_operator op;
    const char *const *values;
    size_t value_count;
};

static const char *const limited[PR_LIMITED_RESOURCES] = { "cpu", "memory", "ephemeral-storage" };

static size_t limit_index(const char *resource)
{
    size_t index = 0;

    while (index < PR_LIMITED_RESOURCES && strcmp(limited[index], resource) != 0)
        index++;
    return index;
}

static pr_quantity sum_of(const struct pr_sums *sums, const char *resource)
{
    const struct pr_sum *sum = pr_sums_find(sums, resource);

    return sum ? sum->value : 0;
}

static bool has_cpu_or_memory(const struct pr_sums *sums)
{
    return sum_of(sums, "cpu") || sum_of(sums, "memory");
}

static bool names_namespaces(const json_t *term)
{
    return json_array_size(json_object_get(term, "namespaces")) ||
           json_is_object(json_object_get(term, "namespaceSelector"));
}

static bool crosses_namespaces(const json_t *affinity)
{
    const json_t *required = json_object_get(affinity, PR_REQUIRED);
    const json_t *preferred = json_object_get(affinity, PR_PREFERRED);
    bool crosses = false;

    for (size_t i = 0; i < json_array_size(required); i++)
        crosses |= names_namespaces(json_array_get(required, i));
    for (size_t i = 0; i < json_array_size(preferred); i++)
        crosses |= names_namespaces(pr_json_at(json_array_get(preferred, i), "podAffinityTerm"));
    return crosses;
}

void pr_read_quota_facts(const struct pr_field *spec, struct pr_quota_facts *facts)
{
    struct pr_field overhead = pr_field_map(spec, "overhead");
    struct pr_sums sums;

    pr_sum_requests(spec, NULL, &sums);
    bool has_requests = has_cpu_or_memory(&sums);
    pr_sum_limits(spec, &sums);
    *facts = (struct pr_quota_facts){
        .priority_class = pr_read_name(spec, "priorityClassName"),
        .terminating = json_is_number(json_object_get(spec->value, "activeDeadlineSeconds")),
        .best_effort = !has_requests && !has_cpu_or_memory(&sums),
        .crosses_namespaces =
            crosses_namespaces(pr_json_at(spec->value, "affinity.podAffinity")) ||
            crosses_namespaces(pr_json_at(spec->value, "affinity.podAntiAffinity")),
    };
    for (size_t i = 0; i < PR_LIMITED_RESOURCES; i++) {
        struct pr_field extra = pr_field_entry(&overhead, limited[i]);
        pr_quantity limit = sum_of(&sums, limited[i]);

        /* Overhead raises a limit, but makes none. */
        if (limit)
            facts->limits[i] = pr_quantity_amount(limited[i], limit + pr_field_quantity(&extra, 0));
    }
}

static enum scope_name scope_named(const char *name)
{
    static const char *const names[NOT_OF_PODS] = {
        "Terminating",   "NotTerminating", "BestEffort",
        "NotBestEffort", "PriorityClass",  "CrossNamespacePodAffinity",
    };
    enum scope_name scope = 0;

    while (scope < NOT_OF_PODS && !pr_same_text(names[scope], name))
        scope++;
    return scope;
}

static void read_scopes(const struct pr_field *root, struct pr_quota *quota)
{
    static const char *const operators[] = { "Exists", "DoesNotExist", "In", "NotIn", NULL };
    struct pr_field expressions = pr_field_list(root, "spec.scopeSelector.matchExpressions");
    size_t count = 0;
    const char *const *names = pr_read_strings(root, "spec.scopes", &count);
    struct pr_quota_scope *scopes = pr_pool_array(
        root->reader->pool, count + json_array_size(expressions.value), sizeof *scopes);

    for (size_t i = 0; i < count; i++)
        scopes[i].name = scope_named(names[i]);
    PR_EACH_ITEM (expression, &expressions) {
        struct pr_quota_scope *scope = &scopes[count++];

        scope->name = scope_named(pr_read_text(&expression, "scopeName"));
        scope->op = (enum scope_operator)pr_read_choice(&expression, "operator", operators, EXISTS);
        scope->values = pr_read_strings(&expression, "values", &scope->value_count);
    }
    quota->scopes = scopes;
    quota->scope_count = count;
}

/* NULL if pods are not charged to that name. The server charges an extended resource only under
 * "requests.". */
static const char *resource_charged_to(const char *name, bool *of_limits)
{
    bool of_requests = pr_starts_with(name, "requests.");

    if (strcmp(name, "pods") == 0 || strcmp(name, "count/pods") == 0)
        return "pods";
    *of_limits = pr_starts_with(name, "limits.");
    const char *resource = of_requests || *of_limits ? strchr(name, '.') + 1 : name;

    if (limit_index(resource) < PR_LIMITED_RESOURCES ||
        (!*of_limits && pr_starts_with(resource, "hugepages-")) ||
        (of_requests && pr_is_extended_resource(resource)))
        return resource;
    return NULL;
}

static int by_name(const void *a, const void *b)
{
    return strcmp(((const struct pr_quota_item *)a)->name, ((const struct pr_quota_item *)b)->name);
}

/* The server enforces status.hard, which the quota controller copies from the spec. */
static void read_items(const struct pr_field *root, struct pr_quota *quota)
{
    struct pr_pool *pool = root->reader->pool;
    struct pr_field hard = pr_field_map(root, "status.hard");
    struct pr_field usage = pr_field_map(root, "status.used");

    if (!json_object_size(hard.value))
        hard = pr_field_map(root, "spec.hard");
    struct pr_quota_item *items = pr_pool_array(pool, json_object_size(hard.value), sizeof *items);

    PR_EACH_ENTRY (entry, &hard) {
        bool of_limits = false;
        const char *resource = resource_charged_to(entry.key, &of_limits);
        struct pr_field used = pr_field_entry(&usage, entry.key);

        if (resource)
            items[quota->item_count++] = (struct pr_quota_item){
                .name = pr_pool_intern(pool, entry.key),
                .resource = pr_pool_intern(pool, resource),
                .of_limits = of_limits,
                .hard = pr_quantity_amount(resource, pr_field_quantity(&entry, 0)),
                .used = used.value ? pr_quantity_amount(resource, pr_field_quantity(&used, 0)) : -1,
            };
    }
    if (quota->item_count)
        qsort(items, quota->item_count, sizeof *items, by_name);
    quota->items = items;
}

static uint64_t digest_quota(const json_t *object)
{
    return PR_DIGEST(object, "spec", "status");
}

static void read_quota(const struct pr_field *root, void *object)
{
    struct pr_quota *quota = object;

    quota->terms = PR_DIGEST(root->value, "metadata.name", "spec", "status.hard");
    read_scopes(root, quota);
    read_items(root, quota);
}

const struct pr_decoder pr_quota_decoder = { sizeof(struct pr_quota), digest_quota,
                                             .read = read_quota };

const struct pr_quota *pr_quota_at(const struct pr_cluster *cluster, const char *namespace_name,
                                   size_t index)
{
    const struct pr_objects *quotas = &cluster->objects[PR_KIND_RESOURCE_QUOTA];
    size_t at = pr_objects_position(quotas, namespace_name, "") + index;

    if (at >= quotas->count || strcmp(quotas->items[at]->namespace_name, namespace_name) != 0)
        return NULL;
    return (const struct pr_quota *)quotas->items[at];
}

static bool selects_class(const struct pr_quota_scope *scope, const char *priority_class)
{
    bool listed = false;

    if (scope->op == EXISTS || scope->op == DOES_NOT_EXIST)
        return (priority_class != NULL) == (scope->op == EXISTS);
    for (size_t i = 0; i < scope->value_count; i++)
        listed |= scope->values[i] == priority_class;
    return listed == (scope->op == IN);
}

static bool is_in_scope(const struct pr_quota_scope *scope, const struct pr_quota_facts *facts)
{
    if (!facts)
        return scope->name != NOT_OF_PODS;
    switch (scope->name) {
    case TERMINATING:
    case NOT_TERMINATING:
        return facts->terminating == (scope->name == TERMINATING);
    case BEST_EFFORT:
    case NOT_BEST_EFFORT:
        return facts->best_effort == (scope->name == BEST_EFFORT);
    case PRIORITY_CLASS:
        return selects_class(scope, facts->priority_class);
    case CROSS_NAMESPACE_AFFINITY:
        return facts->crosses_namespaces;
    case NOT_OF_PODS:
        break;
    }
    return false;
}

bool pr_quota_selects(const struct pr_quota *quota, const struct pr_quota_facts *facts)
{
    for (size_t i = 0; i < quota->scope_count; i++)
        if (!is_in_scope(&quota->scopes[i], facts))
            return false;
    return true;
}

int64_t pr_quota_charge(const struct pr_quota_item *item, const struct pr_footprint *pod,
                        const struct pr_quota_facts *facts)
{
    if (item->of_limits && facts)
        return facts->limits[limit_index(item->resource)];
    return pr_amount_of(pod->requests, pod->request_count, item->resource);
}

int64_t pr_quota_used(const struct pr_cluster *cluster, const struct pr_quota *quota,
                      const struct pr_quota_item *item)
{
    int64_t used = 0;

    /* A footprint does not show its pod's scopes. */
    if (item->used >= 0 || quota->scope_count)
        return PR_MAX(item->used, 0);
    PR_BITMAP_EACH (id, pr_cluster_nodes(cluster)) {
        const struct pr_node *node = &cluster->nodes[id];

        for (size_t i = 0; i < node->occupant_count; i++) {
            const struct pr_occupant *pods = &node->occupants[i];

            if (pods->role < PR_ROLE_PLANNED &&
                pods->footprint->namespace_name == quota->meta.namespace_name)
                used = pr_add_capped(
                    used,
                    pr_multiply_capped(pods->count, pr_quota_charge(item, pods->footprint, NULL)));
        }
    }
    return used;
}
