#include "engine/offer.h"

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

static void drop_rules(struct pr_offer *offer)
{
    for (; offer->owner_count; offer->owner_count--) {
        json_decref(offer->owners[offer->owner_count - 1].object);
        json_decref(offer->owners[offer->owner_count - 1].controller);
    }
}

static uint64_t order_of(const json_t *reservation)
{
    const char *text = pr_json_label(reservation, PR_KOORDINATOR "reservation-order");
    int64_t order = 0;

    return text && pr_label_number(text, &order) && order > 0 ? (uint64_t)order : UINT64_MAX;
}

int pr_offer_read(const json_t *reservation, struct pr_offer **result, struct pr_error *err)
{
    struct pr_offer *offer = *result = pr_alloc(sizeof *offer);
    struct pr_reader reader = { .pool = &offer->pool, .err = err };
    struct pr_field root = pr_field_root(&reader, reservation, "");
    struct pr_field owners = pr_field_list(&root, "spec.owners");

    offer->name = pr_read_string(&root, "metadata.name");
    offer->labels = pr_read_labels(&root, "metadata.labels", NULL, NULL);
    offer->order = order_of(reservation);
    offer->restricted = pr_read_is(&root, "spec.allocatePolicy", "Restricted");
    offer->unschedulable = pr_read_bool(&root, "spec.unschedulable");
    offer->tainted = json_array_size(pr_json_at(reservation, "spec.taints")) > 0;
    offer->deleting = pr_json_text(reservation, "metadata.deletionTimestamp") != NULL;
    if (!json_array_size(owners.value))
        pr_field_fail_at(&root, "spec.owners", "must list at least one owner");
    offer->owners = pr_alloc_array(json_array_size(owners.value), sizeof *offer->owners);
    PR_EACH_ITEM (entry, &owners)
        read_rule(&entry, &offer->owners[offer->owner_count++]);
    if (reader.failed)
        drop_rules(offer);
    return reader.failed ? -1 : 0;
}

void pr_offer_destroy(struct pr_offer *offer)
{
    if (!offer)
        return;
    drop_rules(offer);
    free(offer->owners);
    pr_pool_free(&offer->pool);
    free(offer);
}

static void read_terms(const struct pr_field *affinity, struct pr_wish *wish)
{
    struct pr_field required = pr_field_map(affinity, PR_REQUIRED);
    json_t *terms = pr_field_list(&required, "reservationSelectorTerms").value;

    if (!required.value)
        return;
    /* They are a NodeSelector's terms under another name. */
    pr_json_set(required.value, "nodeSelectorTerms", terms ? json_incref(terms) : json_array());
    wish->terms = pr_read_node_selector(affinity, PR_REQUIRED);
}

static void read_affinity(const struct pr_field *affinity, struct pr_wish *wish)
{
    PR_EACH_ENTRY (entry, affinity)
        if (strcmp(entry.key, "name") != 0 && strcmp(entry.key, "reservationSelector") != 0 &&
            strcmp(entry.key, PR_REQUIRED) != 0)
            pr_field_fail(&entry, "provreq does not serve this field");
    wish->insists = true;
    wish->name = pr_read_name(affinity, "name");
    wish->selector = pr_read_label_map(affinity, "reservationSelector");
    read_terms(affinity, wish);
}

static void read_exact(const struct pr_field *exact, struct pr_wish *wish)
{
    wish->exact = pr_read_strings(exact, "resourceNames", &wish->exact_count);
}

static int read_annotation(const json_t *pod, const char *key,
                           void (*read)(const struct pr_field *, struct pr_wish *),
                           struct pr_wish *wish, struct pr_error *err)
{
    const char *text = pr_json_annotation(pod, key);

    if (!text || !*text)
        return 0;
    json_t *value = json_loads(text, 0, NULL);
    struct pr_reader reader = { .pool = &wish->pool, .err = err };
    bool readable = json_is_object(value);

    if (readable) {
        struct pr_field root = pr_field_root(&reader, value, "");

        read(&root, wish);
    }
    json_decref(value);
    if (!readable)
        return pr_fail(err, "%s: must be a JSON object", key);
    return reader.failed ? pr_fail_at(err, "%s", key) : 0;
}

int pr_wish_read(const json_t *pod, const struct pr_footprint *footprint, struct pr_wish *wish,
                 struct pr_error *err)
{
    *wish = (struct pr_wish){
        .metadata = json_object_get(pod, "metadata"),
        .footprint = footprint,
        .ignores = pr_same_text(pr_json_label(pod, PR_KOORDINATOR "reservation-ignored"), "true"),
    };
    if (wish->ignores)
        return 0;
    if (read_annotation(pod, PR_AFFINITY_ANNOTATION, read_affinity, wish, err) < 0)
        return -1;
    return read_annotation(pod, EXACT_ANNOTATION, read_exact, wish, err);
}

void pr_wish_clear(struct pr_wish *wish)
{
    pr_pool_free(&wish->pool);
    *wish = (struct pr_wish){ 0 };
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

static bool is_owner(const struct pr_offer *offer, const struct pr_wish *wish)
{
    for (size_t i = 0; i < offer->owner_count; i++) {
        const struct pr_owner_rule *rule = &offer->owners[i];

        if ((!rule->selector || pr_selector_matches(rule->selector, wish->footprint->labels)) &&
            (!rule->object || is_object(wish->metadata, rule->object)) &&
            (!rule->controller || is_controlled_by(wish->metadata, rule->controller)))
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
static bool is_selected(const struct pr_offer *offer, const struct pr_labels *labels,
                        const struct pr_wish *wish)
{
    size_t count = 0;

    for (const struct pr_labels *own = offer->labels; own; own = own->next)
        count++;
    struct pr_labels *cells = pr_alloc_array(count, sizeof *cells), *cell = cells;

    for (const struct pr_labels *own = offer->labels; own; own = own->next) {
        *cell = (struct pr_labels){ own->key, own->value, labels };
        labels = cell++;
    }
    bool selected = pr_selector_matches(&wish->selector, labels) &&
                    pr_node_selector_matches(wish->terms, offer->name, labels);

    free(cells);
    return selected;
}

bool pr_offer_suits(const struct pr_offer *offer, const struct pr_footprint *reserved,
                    const struct pr_labels *node_labels, const struct pr_wish *wish)
{
    if (wish->ignores || offer->deleting || !is_owner(offer, wish))
        return false;
    for (size_t i = 0; i < wish->exact_count; i++)
        if (pr_footprint_request(reserved, wish->exact[i]) !=
            pr_footprint_request(wish->footprint, wish->exact[i]))
            return false;
    if (wish->name)
        return wish->name == offer->name;
    if (offer->unschedulable)
        return false;
    if (wish->insists)
        return !offer->tainted && is_selected(offer, node_labels, wish);
    return shares_a_resource(reserved, wish->footprint);
}
