#include "requests/reservation/owner_matchers.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/json.h"
#include "model/label_set.h"
#include "model/selectors.h"

#define EXACT_ANNOTATION PR_KOORDINATOR "exact-match-reservation"

/* One entry of spec.owners. Each part may be NULL. */
struct pr_owner_rule {
    json_t *object;
    json_t *controller;
    const struct pr_selector *selector;
};

static void read_rule(const struct pr_field *entry, struct pr_owner_rule *rule)
{
    rule->object = json_incref(pr_field_map(entry, "object").value);
    rule->controller = json_incref(pr_field_map(entry, "controller").value);
    rule->selector = pr_read_selector(entry, "labelSelector");
    if (!rule->object && !rule->controller && !rule->selector)
        pr_field_fail(entry, "needs object, controller or labelSelector");
    for (size_t i = 0; rule->selector && i < rule->selector->count; i++)
        if (rule->selector->requirements[i].op == PR_OP_MALFORMED)
            pr_field_fail_at(entry, "labelSelector", "the requirement on \"%s\" is malformed",
                             rule->selector->requirements[i].key);
}

static void drop_rules(struct pr_owner_matchers *matchers)
{
    for (; matchers->owner_count; matchers->owner_count--) {
        json_decref(matchers->owners[matchers->owner_count - 1].object);
        json_decref(matchers->owners[matchers->owner_count - 1].controller);
    }
}

static uint64_t order_of(const json_t *reservation)
{
    const char *text = pr_json_label(reservation, PR_KOORDINATOR "reservation-order");
    int64_t order = 0;

    return text && pr_label_number(text, &order) && order > 0 ? (uint64_t)order : UINT64_MAX;
}

int pr_owner_matchers_read(const json_t *reservation, struct pr_owner_matchers **result,
                           struct pr_error *err)
{
    struct pr_owner_matchers *matchers = *result = pr_alloc(sizeof *matchers);
    struct pr_reader reader = { .pool = &matchers->pool, .err = err };
    struct pr_field root = pr_field_root(&reader, reservation, "");
    struct pr_field owners = pr_field_list(&root, "spec.owners");

    matchers->name = pr_read_string(&root, "metadata.name");
    matchers->labels = pr_read_labels(&root, "metadata.labels", NULL, NULL);
    matchers->order = order_of(reservation);
    matchers->restricted = pr_read_is(&root, "spec.allocatePolicy", "Restricted");
    matchers->unschedulable = pr_read_bool(&root, "spec.unschedulable");
    matchers->tainted = json_array_size(pr_json_at(reservation, "spec.taints")) > 0;
    matchers->deleting = pr_json_text(reservation, "metadata.deletionTimestamp") != NULL;
    if (!json_array_size(owners.value))
        pr_field_fail_at(&root, "spec.owners", "must list at least one owner");
    matchers->owners = pr_alloc_array(json_array_size(owners.value), sizeof *matchers->owners);
    PR_EACH_ITEM (entry, &owners)
        read_rule(&entry, &matchers->owners[matchers->owner_count++]);
    if (reader.failed)
        drop_rules(matchers);
    return reader.failed ? -1 : 0;
}

void pr_owner_matchers_destroy(struct pr_owner_matchers *matchers)
{
    if (!matchers)
        return;
    drop_rules(matchers);
    free(matchers->owners);
    pr_pool_free(&matchers->pool);
    free(matchers);
}

static void read_terms(const struct pr_field *field, struct pr_reservation_affinity *affinity)
{
    struct pr_field required = pr_field_map(field, PR_REQUIRED);
    json_t *terms = pr_field_list(&required, "reservationSelectorTerms").value;

    if (!required.value)
        return;
    /* They are a NodeSelector's terms under another name. */
    pr_json_set(required.value, "nodeSelectorTerms", terms ? json_incref(terms) : json_array());
    affinity->terms = pr_read_node_selector(field, PR_REQUIRED);
}

static void read_affinity(const struct pr_field *field, struct pr_reservation_affinity *affinity)
{
    PR_EACH_ENTRY (entry, field)
        if (strcmp(entry.key, "name") != 0 && strcmp(entry.key, "reservationSelector") != 0 &&
            strcmp(entry.key, PR_REQUIRED) != 0)
            pr_field_fail(&entry, "provreq does not serve this field");
    affinity->insists = true;
    affinity->name = pr_read_name(field, "name");
    affinity->selector = pr_read_label_map(field, "reservationSelector");
    read_terms(field, affinity);
}

static void read_exact(const struct pr_field *exact, struct pr_reservation_affinity *affinity)
{
    affinity->exact = pr_read_strings(exact, "resourceNames", &affinity->exact_count);
}

static int read_annotation(const json_t *pod, const char *key,
                           void (*read)(const struct pr_field *, struct pr_reservation_affinity *),
                           struct pr_reservation_affinity *affinity, struct pr_error *err)
{
    const char *text = pr_json_annotation(pod, key);

    if (!text || !*text)
        return 0;
    json_t *value = json_loads(text, 0, NULL);
    struct pr_reader reader = { .pool = &affinity->pool, .err = err };
    bool readable = json_is_object(value);

    if (readable) {
        struct pr_field root = pr_field_root(&reader, value, "");

        read(&root, affinity);
    }
    json_decref(value);
    if (!readable)
        return pr_fail(err, "%s: must be a JSON object", key);
    return reader.failed ? pr_fail_at(err, "%s", key) : 0;
}

int pr_reservation_affinity_read(const json_t *pod, const struct pr_footprint *footprint,
                                 struct pr_reservation_affinity *affinity, struct pr_error *err)
{
    *affinity = (struct pr_reservation_affinity){
        .metadata = json_object_get(pod, "metadata"),
        .footprint = footprint,
        .ignores = pr_same_text(pr_json_label(pod, PR_KOORDINATOR "reservation-ignored"), "true"),
    };
    if (affinity->ignores)
        return 0;
    if (read_annotation(pod, PR_AFFINITY_ANNOTATION, read_affinity, affinity, err) < 0)
        return -1;
    return read_annotation(pod, EXACT_ANNOTATION, read_exact, affinity, err);
}

void pr_reservation_affinity_clear(struct pr_reservation_affinity *affinity)
{
    pr_pool_free(&affinity->pool);
    *affinity = (struct pr_reservation_affinity){ 0 };
}

static bool allows(const json_t *wanted, const char *key, const char *value)
{
    const char *text = pr_json_text_or(wanted, key, "");

    return !*text || pr_same_text(text, value);
}

static bool allows_all(const json_t *wanted, const json_t *actual, const char *const *keys)
{
    for (; *keys; keys++)
        if (!allows(wanted, *keys, pr_json_text(actual, *keys)))
            return false;
    return true;
}

static bool is_object(const json_t *metadata, const json_t *object)
{
    static const char *const keys[] = { "uid", "name", "namespace", NULL };

    return allows_all(object, metadata, keys) && allows(object, "apiVersion", "v1");
}

static bool is_controlled_by(const json_t *metadata, const json_t *controller)
{
    static const char *const keys[] = { "uid", "name", "kind", "apiVersion", NULL };
    const json_t *references = json_object_get(metadata, "ownerReferences");
    const json_t *flag = json_object_get(controller, "controller");

    for (size_t i = 0; i < json_array_size(references); i++) {
        const json_t *reference = json_array_get(references, i);

        if (allows_all(controller, reference, keys) &&
            (!json_is_boolean(flag) ||
             json_is_true(flag) == json_is_true(json_object_get(reference, "controller"))))
            return allows(controller, "namespace", pr_json_text(metadata, "namespace"));
    }
    return false;
}

static bool is_owner(const struct pr_owner_matchers *matchers,
                     const struct pr_reservation_affinity *affinity)
{
    for (size_t i = 0; i < matchers->owner_count; i++) {
        const struct pr_owner_rule *rule = &matchers->owners[i];

        if ((!rule->selector || pr_selector_matches(rule->selector, affinity->footprint->labels)) &&
            (!rule->object || is_object(affinity->metadata, rule->object)) &&
            (!rule->controller || is_controlled_by(affinity->metadata, rule->controller)))
            return true;
    }
    return false;
}

static bool shares_a_resource(const struct pr_footprint *reserved, const struct pr_footprint *pod)
{
    for (size_t i = 0; i < reserved->request_count; i++)
        if (strcmp(reserved->requests[i].resource, "pods") != 0 &&
            pr_footprint_request(pod, reserved->requests[i].resource))
            return true;
    return false;
}

/* The Reservation's labels are put in front of the node's, and so hide them. */
static bool is_selected(const struct pr_owner_matchers *matchers, const struct pr_labels *labels,
                        const struct pr_reservation_affinity *affinity)
{
    size_t count = 0;

    for (const struct pr_labels *own = matchers->labels; own; own = own->next)
        count++;
    struct pr_labels *cells = pr_alloc_array(count, sizeof *cells), *cell = cells;

    for (const struct pr_labels *own = matchers->labels; own; own = own->next) {
        *cell = (struct pr_labels){ own->key, own->value, labels };
        labels = cell++;
    }
    bool selected = pr_selector_matches(&affinity->selector, labels) &&
                    pr_node_selector_matches(affinity->terms, matchers->name, labels);

    free(cells);
    return selected;
}

bool pr_owner_matchers_match(const struct pr_owner_matchers *matchers,
                             const struct pr_footprint *reserved,
                             const struct pr_labels *node_labels,
                             const struct pr_reservation_affinity *affinity)
{
    if (affinity->ignores || matchers->deleting || !is_owner(matchers, affinity))
        return false;
    for (size_t i = 0; i < affinity->exact_count; i++)
        if (pr_footprint_request(reserved, affinity->exact[i]) !=
            pr_footprint_request(affinity->footprint, affinity->exact[i]))
            return false;
    if (affinity->name)
        return affinity->name == matchers->name;
    if (matchers->unschedulable)
        return false;
    if (affinity->insists)
        return !matchers->tainted && is_selected(matchers, node_labels, affinity);
    return shares_a_resource(reserved, affinity->footprint);
}
