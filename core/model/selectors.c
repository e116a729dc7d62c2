#include "model/selectors.h"

#include <stdlib.h>
#include <string.h>

#include "base/intern.h"
#include "base/json.h"

#define ALPHANUMERIC "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

const char *const pr_label_operators[] = { "In", "NotIn", "Exists", "DoesNotExist", NULL };
static const char *const node_operators[] = { "In", "NotIn", "Exists", "DoesNotExist",
                                              "Gt", "Lt",    NULL };

struct builder {
    struct pr_pool *pool;
    struct pr_requirement *requirements;
    size_t count;
};

static struct builder start(const struct pr_field *field, size_t most)
{
    struct pr_pool *pool = field->reader->pool;

    return (struct builder){ pool, pr_pool_array(pool, most, sizeof(struct pr_requirement)), 0 };
}

static void add_one_value(struct builder *builder, const char *key, enum pr_operator op,
                          const char *value)
{
    const char **values = pr_pool_array(builder->pool, 1, sizeof *values);

    values[0] = pr_pool_intern(builder->pool, value);
    builder->requirements[builder->count++] = (struct pr_requirement){
        .key = pr_pool_intern(builder->pool, key), .op = op, .values = values, .value_count = 1
    };
}

static void add_map(struct builder *builder, const struct pr_field *map)
{
    PR_EACH_ENTRY (entry, map)
        add_one_value(builder, entry.key, PR_OP_IN, pr_field_text(&entry));
}

static struct pr_requirement read_requirement(const struct pr_field *item, int op)
{
    struct pr_requirement requirement = { .key = pr_read_string(item, "key"),
                                          .op = PR_OP_MALFORMED };
    bool sound = false;

    requirement.values = pr_read_strings(item, "values", &requirement.value_count);
    if (op == PR_OP_IN || op == PR_OP_NOT_IN)
        sound = requirement.value_count > 0;
    else if (op == PR_OP_EXISTS || op == PR_OP_DOES_NOT_EXIST)
        sound = requirement.value_count == 0;
    else if (op == PR_OP_GREATER || op == PR_OP_LESS)
        sound = requirement.value_count == 1 &&
                pr_label_number(requirement.values[0], &requirement.bound);
    if (sound)
        requirement.op = (enum pr_operator)op;
    return requirement;
}

/* The API server merges these keys when it makes a pod, so they may be in the selector already,
 * with the value that the label had then. */
static void add_own_values(struct builder *builder, const struct pr_field *keys,
                           enum pr_operator op, const struct pr_owner *owner)
{
    struct pr_table merged = { 0 };
    size_t seen = 0;

    for (size_t i = 0; i < json_array_size(keys->value); i++) {
        struct pr_field item = pr_field_item(keys, i);
        struct pr_field label = pr_field_entry(owner->labels, pr_field_text(&item));

        for (; seen < builder->count; seen++) {
            struct pr_requirement *other = &builder->requirements[seen];

            if (other->op == op && other->value_count == 1 &&
                !pr_find_by_pointer(&merged, other->key))
                pr_add_by_pointer(&merged, other);
        }
        if (label.value && !pr_find_by_pointer(&merged, pr_interned(label.key)))
            add_one_value(builder, label.key, op, pr_field_text(&label));
    }
    pr_table_free(&merged);
}

static int compare_requirements(const void *left, const void *right)
{
    const struct pr_requirement *a = left, *b = right;
    int order = strcmp(a->key, b->key);

    if (!order)
        order = (int)a->op - (int)b->op;
    if (!order)
        order = (a->value_count > b->value_count) - (a->value_count < b->value_count);
    for (size_t i = 0; !order && i < a->value_count; i++)
        order = strcmp(a->values[i], b->values[i]);
    return order;
}

static struct pr_selector finish(struct builder *builder)
{
    qsort(builder->requirements, builder->count, sizeof *builder->requirements,
          compare_requirements);
    return (struct pr_selector){ builder->requirements, builder->count };
}

/* With an owner, the parent's matchLabelKeys and mismatchLabelKeys are merged in. */
static const struct pr_selector *read_selector(const struct pr_field *parent, const char *path,
                                               const struct pr_owner *owner)
{
    struct pr_field field = pr_field_map(parent, path), same = { 0 }, other = { 0 };

    if (!field.value)
        return NULL;
    struct pr_field labels = pr_field_map(&field, "matchLabels");
    struct pr_field expressions = pr_field_list(&field, "matchExpressions");
    if (owner) {
        same = pr_field_list(parent, "matchLabelKeys");
        other = pr_field_list(parent, "mismatchLabelKeys");
    }
    struct builder builder =
        start(parent, json_object_size(labels.value) + json_array_size(expressions.value) +
                          json_array_size(same.value) + json_array_size(other.value));
    add_map(&builder, &labels);
    PR_EACH_ITEM (item, &expressions) {
        int op = pr_read_choice(&item, "operator", pr_label_operators, -1);
        struct pr_requirement requirement = read_requirement(&item, op);

        if (requirement.op != PR_OP_MALFORMED)
            builder.requirements[builder.count++] = requirement;
        else
            pr_field_fail_at(&item, "values", "must be given for In and NotIn, and only for them");
    }
    if (owner) {
        add_own_values(&builder, &same, PR_OP_IN, owner);
        add_own_values(&builder, &other, PR_OP_NOT_IN, owner);
    }
    struct pr_selector *selector = pr_pool_array(builder.pool, 1, sizeof *selector);
    *selector = finish(&builder);
    return selector;
}

const struct pr_selector *pr_read_selector(const struct pr_field *parent, const char *path)
{
    return read_selector(parent, path, NULL);
}

struct pr_selector pr_read_label_map(const struct pr_field *parent, const char *path)
{
    struct pr_field map = pr_field_map(parent, path);
    struct builder builder = start(parent, json_object_size(map.value));

    add_map(&builder, &map);
    return finish(&builder);
}

static bool are_label_values(const struct pr_requirement *requirement)
{
    for (size_t i = 0; i < requirement->value_count; i++) {
        const char *value = requirement->values[i];
        size_t length = strlen(value);

        if (length && (length > 63 || value[strspn(value, ALPHANUMERIC "-_.")] ||
                       !strchr(ALPHANUMERIC, value[0]) || !strchr(ALPHANUMERIC, value[length - 1])))
            return false;
    }
    return true;
}

static bool is_name_test(const struct pr_requirement *requirement)
{
    return strcmp(requirement->key, "metadata.name") == 0 && requirement->value_count == 1 &&
           (requirement->op == PR_OP_IN || requirement->op == PR_OP_NOT_IN);
}

/* With no `operators`, every requirement is an In. */
static struct pr_selector read_node_requirements(const struct pr_field *term, const char *path,
                                                 const char *const *operators,
                                                 bool (*is_sound)(const struct pr_requirement *))
{
    struct pr_field list = pr_field_list(term, path);
    struct builder builder = start(term, json_array_size(list.value));

    PR_EACH_ITEM (item, &list) {
        int op = operators ? pr_read_choice(&item, "operator", operators, -1) : PR_OP_IN;
        struct pr_requirement requirement = read_requirement(&item, op);

        if (!is_sound(&requirement))
            requirement.op = PR_OP_MALFORMED;
        builder.requirements[builder.count++] = requirement;
    }
    return finish(&builder);
}

static struct pr_node_term read_node_term(const struct pr_field *item)
{
    struct pr_node_term term;

    term.labels =
        read_node_requirements(item, "matchExpressions", node_operators, are_label_values);
    term.names = read_node_requirements(item, "matchFields", node_operators, is_name_test);
    return term;
}

static struct pr_node_term read_topology_term(const struct pr_field *item)
{
    return (struct pr_node_term){ .labels = read_node_requirements(item, "matchLabelExpressions",
                                                                   NULL, are_label_values) };
}

static const struct pr_node_selector *
read_terms(const struct pr_field *list, struct pr_node_term (*read)(const struct pr_field *))
{
    struct pr_node_selector *selector = pr_pool_array(list->reader->pool, 1, sizeof *selector);
    size_t count = json_array_size(list->value);
    struct pr_node_term *terms = pr_pool_array(list->reader->pool, count, sizeof *terms);

    PR_EACH_ITEM (item, list)
        terms[item.index] = read(&item);
    *selector = (struct pr_node_selector){ .terms = terms, .count = count };
    if (count > PR_MAX_SCANNED)
        selector->index = pr_index_terms(selector, list->reader->pool);
    return selector;
}

const struct pr_node_selector *pr_read_node_selector(const struct pr_field *parent,
                                                     const char *path)
{
    struct pr_field field = pr_field_map(parent, path);
    struct pr_field list = pr_field_list(&field, "nodeSelectorTerms");

    return field.value ? read_terms(&list, read_node_term) : NULL;
}

const struct pr_node_selector *pr_read_topologies(const struct pr_field *parent, const char *path)
{
    struct pr_field list = pr_field_list(parent, path);

    return json_array_size(list.value) ? read_terms(&list, read_topology_term) : NULL;
}

static void read_pod_term(const struct pr_field *item, const struct pr_owner *owner,
                          struct pr_pod_term *term)
{
    term->topology_key = pr_read_needed_string(item, "topologyKey");
    term->selector = read_selector(item, "labelSelector", owner);
    term->namespaces = pr_read_strings(item, "namespaces", &term->namespace_count);
    term->namespace_selector = pr_read_selector(item, "namespaceSelector");
    if (!term->namespace_count && !term->namespace_selector) {
        const char **own = pr_pool_array(item->reader->pool, 1, sizeof *own);

        own[0] = pr_pool_intern(item->reader->pool, owner->namespace_name);
        term->namespaces = own;
        term->namespace_count = 1;
    }
}

const struct pr_pod_term *pr_read_pod_terms(const struct pr_field *parent, const char *path,
                                            const struct pr_owner *owner, size_t *count)
{
    struct pr_field list = pr_field_list(parent, path);

    *count = json_array_size(list.value);
    if (!*count)
        return NULL;
    struct pr_pod_term *terms = pr_pool_array(parent->reader->pool, *count, sizeof *terms);
    PR_EACH_ITEM (item, &list)
        read_pod_term(&item, owner, &terms[item.index]);
    return terms;
}

static int32_t read_positive(const struct pr_field *item, const char *path, int32_t fallback)
{
    int32_t value = pr_read_int32(item, path, fallback);

    if (value < 1)
        pr_field_fail_at(item, path, "must be at least 1");
    return value;
}

const struct pr_spread *pr_read_spreads(const struct pr_field *spec, const struct pr_owner *owner,
                                        size_t *count)
{
    static const char *const actions[] = { "DoNotSchedule", "ScheduleAnyway", NULL };
    static const char *const policies[] = { "Ignore", "Honor", NULL };
    struct pr_field list = pr_field_list(spec, "topologySpreadConstraints");
    struct pr_spread *spreads = pr_array_for(&list, sizeof *spreads);

    *count = 0;
    PR_EACH_ITEM (item, &list) {
        if (pr_read_choice(&item, "whenUnsatisfiable", actions, 0) != 0)
            continue;
        struct pr_spread *spread = &spreads[(*count)++];
        spread->topology_key = pr_read_needed_string(&item, "topologyKey");
        spread->selector = read_selector(&item, "labelSelector", owner);
        spread->max_skew = read_positive(&item, "maxSkew", 0);
        spread->min_domains = read_positive(&item, "minDomains", 1);
        spread->honor_affinity = pr_read_choice(&item, "nodeAffinityPolicy", policies, 1) == 1;
        spread->honor_taints = pr_read_choice(&item, "nodeTaintsPolicy", policies, 0) == 1;
    }
    return spreads;
}

void pr_append_to(json_t *object, const char *key, json_t *item)
{
    if (!json_is_array(json_object_get(object, key)))
        pr_json_set(object, key, json_array());
    pr_json_append(json_object_get(object, key), item);
}

json_t *pr_strings_to_json(const char *const *strings, size_t count)
{
    json_t *list = json_array();

    for (size_t i = 0; i < count; i++)
        pr_json_append(list, pr_json_string(strings[i]));
    return list;
}

json_t *pr_requirement_to_json(const struct pr_requirement *requirement)
{
    size_t count = requirement->value_count;

    return json_pack("{ss ss so*}", "key", requirement->key, "operator",
                     node_operators[requirement->op], "values",
                     count ? pr_strings_to_json(requirement->values, count) : NULL);
}

json_t *pr_selector_to_json(const struct pr_selector *selector)
{
    json_t *object = json_object();

    for (size_t i = 0; i < selector->count; i++) {
        const struct pr_requirement *requirement = &selector->requirements[i];

        if (requirement->op == PR_OP_IN && requirement->value_count == 1 &&
            !json_object_get(json_object_get(object, "matchLabels"), requirement->key))
            pr_json_set_text(pr_json_ensure_object(object, "matchLabels"), requirement->key,
                             requirement->values[0]);
        else
            pr_append_to(object, "matchExpressions", pr_requirement_to_json(requirement));
    }
    return object;
}

json_t *pr_pod_term_to_json(const struct pr_pod_term *term)
{
    json_t *object = json_object();

    pr_json_set_text(object, "topologyKey", term->topology_key);
    if (term->selector)
        pr_json_set(object, "labelSelector", pr_selector_to_json(term->selector));
    if (term->namespace_count)
        pr_json_set(object, "namespaces",
                    pr_strings_to_json(term->namespaces, term->namespace_count));
    if (term->namespace_selector)
        pr_json_set(object, "namespaceSelector", pr_selector_to_json(term->namespace_selector));
    return object;
}
