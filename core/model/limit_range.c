/* The LimitRanger admission plugin. */
#include "model/admission.h"
#include "model/private.h"
#include "model/requests.h"

/* One of a LimitRange's `limits`. */
struct rule {
    const char *range_name;
    const struct pr_field *item;
};

/* What a container, pod or claim asks for. */
struct subject {
    const struct pr_field *field;
    struct pr_sums requests, limits;
};

static void check_range(const struct pr_field *root)
{
    static const char *const keys[] = { "min", "max", "default", "defaultRequest",
                                        "maxLimitRequestRatio" };
    struct pr_field items = pr_field_list(root, "spec.limits");
    struct pr_sums sums;

    PR_EACH_ITEM (item, &items) {
        (void)pr_read_text(&item, "type");
        for (size_t i = 0; i < PR_COUNT(keys); i++) {
            struct pr_field map = pr_field_map(&item, keys[i]);

            pr_sum_map(&map, &sums);
        }
    }
}

static void read_range(const struct pr_field *root, void *object)
{
    json_t *used = json_pack("{sO*}", "spec", json_object_get(root->value, "spec"));

    check_range(root);
    ((struct pr_document *)object)->text = pr_document_text(root->reader, used);
}

const struct pr_decoder pr_limit_range_decoder = {
    .size = sizeof(struct pr_document),
    .paths = PR_PATHS("spec"),
    .read = read_range,
};

/* The fallbacks are those that the API server writes into a LimitRange, and files may lack. */
static void fill(const struct rule *rule, const struct pr_field *spec)
{
    static const struct {
        const char *side, *key;
    } defaults[] = {
        { "limits", "default" },   { "limits", "max" },   { "requests", "defaultRequest" },
        { "requests", "default" }, { "requests", "max" }, { "requests", "min" },
    };

    if (!pr_read_is(rule->item, "type", "Container"))
        return;
    for (struct pr_containers walk = { .spec = spec }; pr_next_container(&walk);)
        for (size_t i = 0; i < PR_COUNT(defaults); i++)
            pr_fill_resources(walk.container.value, defaults[i].side,
                              json_object_get(rule->item->value, defaults[i].key));
}

static void breach(const struct rule *rule, const struct subject *subject,
                   const struct pr_field *bound, const char *demand)
{
    pr_field_fail(subject->field, "LimitRange \"%s\" wants %s %s of %s", rule->range_name, demand,
                  pr_quantity_shown(bound->key, pr_field_quantity(bound, 0)).text, bound->key);
}

static void check_bounds(const struct rule *rule, const struct subject *subject)
{
    struct pr_field minima = pr_field_map(rule->item, "min"),
                    maxima = pr_field_map(rule->item, "max");

    PR_EACH_ENTRY (bound, &minima) {
        const struct pr_sum *request = pr_sums_find(&subject->requests, bound.key);
        const struct pr_sum *limit = pr_sums_find(&subject->limits, bound.key);
        pr_quantity least = pr_field_quantity(&bound, 0);

        if (!request || request->value < least)
            breach(rule, subject, &bound, "a request of at least");
        else if (limit && limit->value < least)
            breach(rule, subject, &bound, "a limit of at least");
    }
    PR_EACH_ENTRY (bound, &maxima) {
        const struct pr_sum *request = pr_sums_find(&subject->requests, bound.key);
        const struct pr_sum *limit = pr_sums_find(&subject->limits, bound.key);
        pr_quantity most = pr_field_quantity(&bound, 0);

        if (request && request->value > most)
            breach(rule, subject, &bound, "a request of at most");
        else if (!limit || limit->value > most)
            breach(rule, subject, &bound, "a limit of at most");
    }
}

static void check_ratios(const struct rule *rule, const struct subject *subject)
{
    struct pr_field ratios = pr_field_map(rule->item, "maxLimitRequestRatio");

    PR_EACH_ENTRY (bound, &ratios) {
        const struct pr_sum *request = pr_sums_find(&subject->requests, bound.key);
        const struct pr_sum *limit = pr_sums_find(&subject->limits, bound.key);
        double most = (double)pr_field_quantity(&bound, 0);

        /* In floating point, as the API server does it. */
        if (!request || !request->value || !limit || !limit->value ||
            (double)limit->value / (double)request->value * 1000 > most)
            pr_field_fail(
                subject->field,
                "LimitRange \"%s\" wants a request of %s, and a limit of at most %g times that",
                rule->range_name, bound.key, most / 1000);
    }
}

static void check_container(const struct rule *rule, const struct pr_field *container)
{
    struct pr_field requests = pr_field_map(container, "resources.requests");
    struct pr_field limits = pr_field_map(container, "resources.limits");
    struct subject subject = { .field = container };

    pr_sum_map(&requests, &subject.requests);
    pr_sum_map(&limits, &subject.limits);
    check_bounds(rule, &subject);
    check_ratios(rule, &subject);
}

static void check_pod(const struct rule *rule, const struct pr_field *spec)
{
    struct subject subject = { .field = spec };

    pr_sum_requests(spec, NULL, &subject.requests);
    pr_sum_limits(spec, &subject.limits);
    check_bounds(rule, &subject);
    check_ratios(rule, &subject);
}

/* The pod would be made, but would wait for ever for a claim that is refused. */
static void check_claims(const struct rule *rule, const struct pr_field *spec)
{
    struct pr_field volumes = pr_field_list(spec, "volumes");

    if (!pr_read_is(rule->item, "type", "PersistentVolumeClaim"))
        return;
    PR_EACH_ITEM (volume, &volumes) {
        struct pr_field requests =
            pr_field_map(&volume, "ephemeral.volumeClaimTemplate.spec.resources.requests");

        if (!requests.value)
            continue;
        struct subject subject = { .field = &volume };
        pr_sum_map(&requests, &subject.requests);
        pr_sum_map(&requests, &subject.limits);
        check_bounds(rule, &subject);
    }
}

static void check(const struct rule *rule, const struct pr_field *spec)
{
    if (pr_read_is(rule->item, "type", "Container"))
        for (struct pr_containers walk = { .spec = spec }; pr_next_container(&walk);)
            check_container(rule, &walk.container);
    else if (pr_read_is(rule->item, "type", "Pod"))
        check_pod(rule, spec);
    else
        check_claims(rule, spec);
}

static void each_rule(const struct pr_cluster *cluster, const char *namespace_name,
                      const struct pr_field *spec,
                      void (*apply)(const struct rule *rule, const struct pr_field *spec))
{
    for (size_t i = 0; !spec->reader->failed; i++) {
        const struct pr_document *range =
            pr_cluster_object_at(cluster, PR_KIND_LIMIT_RANGE, namespace_name, i);

        if (!range)
            return;
        json_t *object = pr_document_load(range->text);
        struct pr_field root = pr_field_root(spec->reader, object, "");
        struct pr_field items = pr_field_list(&root, "spec.limits");

        check_range(&root);
        if (spec->reader->failed)
            pr_fail_at(spec->reader->err, "LimitRange \"%s\"", range->meta.name);
        PR_EACH_ITEM (item, &items)
            apply(&(struct rule){ range->meta.name, &item }, spec);
        json_decref(object);
    }
}

void pr_fill_from_limit_ranges(const struct pr_cluster *cluster, const char *namespace_name,
                               const struct pr_field *spec)
{
    each_rule(cluster, namespace_name, spec, fill);
}

void pr_check_limit_ranges(const struct pr_cluster *cluster, const char *namespace_name,
                           const struct pr_field *spec)
{
    each_rule(cluster, namespace_name, spec, check);
}

void pr_check_ephemeral_claims(const struct pr_cluster *cluster, const char *namespace_name,
                               const struct pr_field *spec)
{
    each_rule(cluster, namespace_name, spec, check_claims);
}
