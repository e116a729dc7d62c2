#include "model/quota.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/pod_info.h"
#include "model/private.h"
#include "model/requests.h"

enum quota_scope {
    TERMINATING = 1 << 0,
    NOT_TERMINATING = 1 << 1,
    BEST_EFFORT = 1 << 2,
    NOT_BEST_EFFORT = 1 << 3,
    PRIORITY_CLASS = 1 << 4, /* every pod is in it, and its operator decides */
    CROSS_NAMESPACE_AFFINITY = 1 << 5,
    NOT_OF_PODS = 1 << 6,
};

/* By their bits. */
static const char *const scope_names[] = { "Terminating",
                                           "NotTerminating",
                                           "BestEffort",
                                           "NotBestEffort",
                                           "PriorityClass",
                                           "CrossNamespacePodAffinity",
                                           NULL };
static const char *const limited[] = { "cpu", "memory", "ephemeral-storage", NULL };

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
    bool has_deadline = json_is_number(json_object_get(spec->value, "activeDeadlineSeconds"));
    struct pr_sums sums;

    pr_sum_requests(spec, NULL, &sums);
    bool has_requests = has_cpu_or_memory(&sums);
    pr_sum_limits(spec, &sums);
    *facts = (struct pr_quota_facts){
        .priority_class = pr_read_name(spec, "priorityClassName"),
        .scopes = PRIORITY_CLASS | (has_deadline ? TERMINATING : NOT_TERMINATING) |
                  (has_requests || has_cpu_or_memory(&sums) ? NOT_BEST_EFFORT : BEST_EFFORT),
    };
    if (crosses_namespaces(pr_json_at(spec->value, "affinity.podAffinity")) ||
        crosses_namespaces(pr_json_at(spec->value, "affinity.podAntiAffinity")))
        facts->scopes |= CROSS_NAMESPACE_AFFINITY;
    for (size_t i = 0; i < PR_LIMITED_RESOURCES; i++) {
        struct pr_field extra = pr_field_entry(&overhead, limited[i]);
        pr_quantity limit = sum_of(&sums, limited[i]);

        /* Overhead raises a limit, but makes none. */
        if (limit)
            facts->limits[i] = pr_quantity_amount(limited[i], limit + pr_field_quantity(&extra, 0));
    }
}

static unsigned scope_named(const char *name)
{
    int bit = pr_name_index(scope_names, name);

    return bit < 0 ? NOT_OF_PODS : 1U << bit;
}

static void read_scopes(const struct pr_field *root, struct pr_quota *quota)
{
    struct pr_field expressions = pr_field_list(root, "spec.scopeSelector.matchExpressions");
    size_t count = 0;
    const char *const *names = pr_read_strings(root, "spec.scopes", &count);
    struct pr_requirement *classes =
        pr_pool_array(root->reader->pool, json_array_size(expressions.value) + 1, sizeof *classes);

    quota->priority_classes.requirements = classes;
    for (size_t i = 0; i < count; i++)
        quota->scopes |= scope_named(names[i]);
    if (quota->scopes & PRIORITY_CLASS)
        classes[quota->priority_classes.count++].op = PR_OP_EXISTS;
    PR_EACH_ITEM (expression, &expressions) {
        unsigned scope = scope_named(pr_read_text(&expression, "scopeName"));
        int op = pr_read_choice(&expression, "operator", pr_label_operators, PR_OP_EXISTS);
        struct pr_requirement requirement = { .op = (enum pr_operator)op };

        requirement.values = pr_read_strings(&expression, "values", &requirement.value_count);
        quota->scopes |= scope;
        if (scope == PRIORITY_CLASS)
            classes[quota->priority_classes.count++] = requirement;
    }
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

    if (pr_name_index(limited, resource) >= 0 ||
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
    struct pr_quota_item *items = pr_array_for(&hard, sizeof *items);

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

static void read_quota(const struct pr_field *root, void *object)
{
    struct pr_quota *quota = object;

    quota->terms = PR_DIGEST(root->value, "metadata.name", "spec", "status.hard");
    read_scopes(root, quota);
    read_items(root, quota);
}

const struct pr_decoder pr_quota_decoder = {
    .size = sizeof(struct pr_quota),
    .paths = PR_PATHS("spec", "status"),
    .read = read_quota,
};

const struct pr_quota *pr_quota_at(const struct pr_cluster *cluster, const char *namespace_name,
                                   size_t index)
{
    return pr_cluster_object_at(cluster, PR_KIND_RESOURCE_QUOTA, namespace_name, index);
}

bool pr_quota_selects(const struct pr_quota *quota, const struct pr_quota_facts *facts)
{
    const struct pr_selector *classes = &quota->priority_classes;

    if (!facts)
        return !(quota->scopes & NOT_OF_PODS);
    for (size_t i = 0; i < classes->count; i++)
        if (!pr_requirement_holds(&classes->requirements[i], facts->priority_class))
            return false;
    return !(quota->scopes & ~facts->scopes);
}

int64_t pr_quota_charge(const struct pr_quota_item *item, const struct pr_footprint *pod,
                        const struct pr_quota_facts *facts)
{
    if (item->of_limits && facts)
        return facts->limits[pr_name_index(limited, item->resource)];
    return pr_amount_of(pod->requests, pod->request_count, item->resource);
}

int64_t pr_quota_used(const struct pr_cluster *cluster, const struct pr_quota *quota,
                      const struct pr_quota_item *item)
{
    int64_t used = 0;

    /* A footprint does not show its pod's scopes. */
    if (item->used >= 0 || quota->scopes)
        return PR_MAX(item->used, 0);
    PR_BITMAP_EACH (id, pr_cluster_nodes(cluster)) {
        const struct pr_node *node = &cluster->nodes[id];

        for (size_t i = 0; i < node->occupant_count; i++) {
            const struct pr_occupant *pods = &node->occupants[i];

            if (pods->role != PR_ROLE_PLANNED && pods->role != PR_ROLE_BOOKED &&
                pods->footprint->namespace_name == quota->meta.namespace_name)
                used = pr_add_capped(
                    used,
                    pr_multiply_capped(pods->count, pr_quota_charge(item, pods->footprint, NULL)));
        }
    }
    return used;
}
