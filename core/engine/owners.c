#include "engine/owners.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/quantity.h"
#include "model/selectors.h"

static const pr_millis ANNOTATE_RETRY = 10 * PR_SECOND;

const char *pr_consumed_request_name(const json_t *pod)
{
    const char *name = pr_json_annotation(pod, "autoscaling.x-k8s.io/consume-provisioning-request");

    return name ? name
                : pr_json_annotation(
                      pod, "cluster-autoscaler.kubernetes.io/consume-provisioning-request");
}

char *pr_allocated_reservation_uid(const json_t *pod)
{
    const char *text = pr_json_annotation(pod, PR_ALLOCATED_ANNOTATION);
    json_t *allocated = text ? json_loads(text, 0, NULL) : NULL;
    const char *uid = pr_json_text(allocated, "uid");
    /* With a slash it would be the key of a ProvisioningRequest's pods, in any namespace. */
    char *copy = uid && !strchr(uid, '/') ? pr_strdup(uid) : NULL;

    json_decref(allocated);
    return copy;
}

char *pr_allocated_annotation(const struct pr_request *reservation)
{
    json_t *allocated = json_object();

    pr_json_set_text(allocated, "name", reservation->booking.name);
    pr_json_set_text(allocated, "uid", reservation->booking.uid);
    char *text = pr_json_dump(allocated);
    json_decref(allocated);
    return text;
}

/* 1 if the entry's selector is absent or matches, 0 if not, -1 if it is malformed. */
static int selects(const json_t *entry, const struct pr_labels *labels, struct pr_error *err)
{
    struct pr_pool pool = { 0 };
    struct pr_reader reader = { .pool = &pool, .err = err };
    struct pr_field root = pr_field_root(&reader, entry, "");
    const struct pr_selector *selector = pr_read_selector(&root, "labelSelector");
    int result = reader.failed ? -1 : !selector || pr_selector_matches(selector, labels);

    for (size_t i = 0; selector && !reader.failed && i < selector->count; i++)
        if (selector->requirements[i].op == PR_OP_MALFORMED)
            result = pr_fail(err, "labelSelector: the requirement on \"%s\" is malformed",
                             selector->requirements[i].key);
    pr_pool_free(&pool);
    return result;
}

int pr_owners_check(const json_t *owners, struct pr_error *err)
{
    if (!json_array_size(owners))
        return pr_fail(err, "spec.owners: must list at least one owner");
    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *entry = json_array_get(owners, i);

        if (!pr_json_at(entry, "object") && !pr_json_at(entry, "controller") &&
            !pr_json_at(entry, "labelSelector"))
            return pr_fail(err, "spec.owners[%zu]: needs object, controller or labelSelector", i);
        if (selects(entry, NULL, err) < 0)
            return pr_fail_at(err, "spec.owners[%zu]", i);
    }
    return 0;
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

static bool is_owner(const json_t *owners, const json_t *pod, const struct pr_footprint *footprint)
{
    static const char *const keys[] = { "uid", "name", "namespace", NULL };
    const json_t *metadata = json_object_get(pod, "metadata");

    for (size_t i = 0; i < json_array_size(owners); i++) {
        const json_t *entry = json_array_get(owners, i);
        const json_t *object = json_object_get(entry, "object");
        const json_t *controller = json_object_get(entry, "controller");

        if (allows_all(object, metadata, keys) && allows(object, "apiVersion", "v1") &&
            (!controller || is_controlled_by(metadata, controller)) &&
            selects(entry, footprint->labels, NULL) == 1)
            return true;
    }
    return false;
}

static bool is_current_owner(const struct pr_request *reservation, const struct pr_record *record,
                             const struct pr_consumer *consumer)
{
    return !(reservation->spec.reusable && consumer->finished) &&
           pr_record_places_on(record, 0, consumer->node) > 0;
}

static const struct pr_consumer *first_consumer(const struct pr_request *reservation)
{
    return reservation->party ? reservation->party->consumers : NULL;
}

static bool has_owners_in(const struct pr_request *reservation, const struct pr_record *record)
{
    for (const struct pr_consumer *c = first_consumer(reservation); record && c; c = c->next)
        if (is_current_owner(reservation, record, c))
            return true;
    return false;
}

bool pr_has_owners(const struct pr_request *reservation)
{
    return has_owners_in(reservation, reservation->stored.state.record);
}

static int64_t allocated(const struct pr_request *reservation, const struct pr_record *record,
                         const char *resource)
{
    int64_t sum = 0;

    for (const struct pr_consumer *c = first_consumer(reservation); c; c = c->next)
        if (is_current_owner(reservation, record, c))
            sum = pr_add_capped(sum, pr_footprint_request(c->footprint, resource));
    return sum;
}

static bool is_reserved(const struct pr_amount *amount)
{
    return strcmp(amount->resource, "pods") != 0;
}

static bool has_room_for(struct pr_request *reservation, const struct pr_footprint *pod)
{
    const struct pr_record *record = reservation->stored.state.record;
    const struct pr_footprint *reserved = record->sets[0].footprint;
    bool restricted = pr_same_text(
        pr_json_text(pr_request_object(reservation), "spec.allocatePolicy"), "Restricted");
    bool shares = false;

    for (size_t i = 0; i < reserved->request_count; i++) {
        const struct pr_amount *amount = &reserved->requests[i];
        int64_t asked = is_reserved(amount) ? pr_footprint_request(pod, amount->resource) : 0;

        shares |= asked > 0;
        if (restricted && asked &&
            asked > amount->value - allocated(reservation, record, amount->resource))
            return false;
    }
    return shares;
}

static bool takes_owners(struct pr_request *reservation)
{
    if (!pr_is_reservation(reservation) || reservation->stored.state.stage != PR_STAGE_GRANTED ||
        !reservation->stored.state.record ||
        (!reservation->spec.reusable && pr_has_owners(reservation)))
        return false;
    const json_t *object = pr_request_object(reservation);

    return !json_is_true(pr_json_at(object, "spec.unschedulable")) &&
           !pr_json_at(object, "metadata.deletionTimestamp") &&
           pr_owners_check(pr_json_at(object, "spec.owners"), NULL) == 0;
}

static uint64_t order_of(struct pr_request *reservation)
{
    uint64_t order = pr_version_number(
        pr_json_label(pr_request_object(reservation), PR_KOORDINATOR "reservation-order"));

    return order ? order : UINT64_MAX;
}

static bool is_preferred(struct pr_request *a, struct pr_request *b)
{
    if (order_of(a) != order_of(b))
        return order_of(a) < order_of(b);
    if (pr_has_owners(a) != pr_has_owners(b))
        return pr_has_owners(a);
    return a->created != b->created ? a->created < b->created
                                    : strcmp(a->booking.name, b->booking.name) < 0;
}

struct pr_request *pr_reservation_for(struct pr_engine *engine, const json_t *pod, pr_node_id node)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(engine->ledger, node, &count);
    const struct pr_footprint *footprint = NULL;
    struct pr_request *best = NULL;

    if (pr_same_text(pr_json_label(pod, PR_KOORDINATOR "reservation-ignored"), "true"))
        return NULL;
    for (size_t i = 0; i < count; i++) {
        struct pr_request *reservation = pr_request_of(bookings[i]);

        if (!takes_owners(reservation))
            continue;
        if (!footprint && !(footprint = pr_footprint_of_pod(pod, NULL)))
            break;
        if (is_owner(pr_json_at(pr_request_object(reservation), "spec.owners"), pod, footprint) &&
            has_room_for(reservation, footprint) && (!best || is_preferred(reservation, best)))
            best = reservation;
    }
    pr_footprint_unref(footprint);
    return best;
}

static int compare_uids(const void *left, const void *right)
{
    const struct pr_consumer *const *a = left, *const *b = right;

    return strcmp((*a)->uid, (*b)->uid);
}

void pr_owners_describe(const struct pr_request *reservation, const struct pr_record *record,
                        json_t *status)
{
    const struct pr_footprint *reserved = record->sets[0].footprint;
    const struct pr_consumer **owners = NULL;
    size_t count = 0;

    (void)json_object_del(status, "currentOwners");
    (void)json_object_del(status, "allocated");
    for (const struct pr_consumer *c = first_consumer(reservation); c; c = c->next)
        if (is_current_owner(reservation, record, c))
            PR_APPEND(owners, count) = c;
    if (!count)
        return;
    json_t *list = json_array(), *amounts = json_object();

    qsort(owners, count, sizeof(const struct pr_consumer *), compare_uids);
    for (size_t i = 0; i < count; i++)
        pr_json_append(list, json_pack("{s:o, s:o, s:o}", "namespace",
                                       pr_json_string(owners[i]->footprint->namespace_name), "name",
                                       pr_json_string(owners[i]->name), "uid",
                                       pr_json_string(owners[i]->uid)));
    for (size_t i = 0; i < reserved->request_count; i++) {
        const char *resource = reserved->requests[i].resource;
        int64_t sum = allocated(reservation, record, resource);

        if (sum && is_reserved(&reserved->requests[i]))
            pr_json_set_text(amounts, resource, pr_amount_text(resource, sum).text);
    }
    pr_json_set(status, "currentOwners", list);
    if (json_object_size(amounts))
        pr_json_set(status, "allocated", json_incref(amounts));
    json_decref(amounts);
    free(owners);
}

const struct pr_footprint *pr_footprint_asking(const struct pr_footprint *like, json_t *requests,
                                               struct pr_error *err)
{
    json_t *stored = pr_footprint_to_json(like);

    pr_json_set(stored, "requests", requests ? json_incref(requests) : json_object());
    const struct pr_footprint *footprint = pr_footprint_from_json(stored, err);
    json_decref(stored);
    return footprint;
}

struct pr_record *pr_reservation_remainder(const struct pr_request *reservation,
                                           const struct pr_record *record)
{
    if (!has_owners_in(reservation, record))
        return pr_record_copy(record);
    if (!reservation->spec.reusable)
        return NULL;
    const struct pr_footprint *reserved = record->sets[0].footprint;
    json_t *left = json_object();

    /* Owners count as pods, so the node sees the larger of what is reserved and what they use. */
    for (size_t i = 0; i < reserved->request_count; i++) {
        const struct pr_amount *amount = &reserved->requests[i];
        int64_t unused = amount->value - allocated(reservation, record, amount->resource);

        if (unused > 0 && is_reserved(amount))
            pr_json_set_text(left, amount->resource, pr_amount_text(amount->resource, unused).text);
    }
    struct pr_record *remainder = pr_record_copy(record);
    const struct pr_footprint *smaller = pr_footprint_asking(reserved, left, NULL);

    if (smaller) {
        pr_footprint_unref(remainder->sets[0].footprint);
        remainder->sets[0].footprint = smaller;
    }
    json_decref(left);
    return remainder;
}

static void annotate(struct pr_engine *engine, const struct pr_request *reservation,
                     const struct pr_consumer *owner)
{
    char *value = pr_allocated_annotation(reservation);
    struct pr_write write = {
        .ticket = PR_TICKET_POD | ++engine->sequence,
        .verb = PR_WRITE_PATCH,
        .kind = PR_KIND_POD,
        .namespace_name = owner->footprint->namespace_name,
        .name = owner->name,
        .body = json_pack("{s:{s:o, s:{s:o}}}", "metadata", "uid", pr_json_string(owner->uid),
                          "annotations", PR_ALLOCATED_ANNOTATION, pr_json_string(value)),
        .not_after = engine->lead_until,
    };

    engine->io.write(engine->io.context, &write);
    json_decref(write.body);
    free(value);
}

void pr_owners_annotate(struct pr_engine *engine, struct pr_request *reservation)
{
    struct pr_consumer *owner = reservation->party ? reservation->party->consumers : NULL;

    /* The answer is not awaited: the annotation shows on the pod's watch, or is sent again. */
    for (; owner; owner = owner->next) {
        if (owner->gone || !pr_has_come(engine, reservation, owner->annotate_at))
            continue;
        annotate(engine, reservation, owner);
        owner->annotate_at = engine->now.steady + ANNOTATE_RETRY;
        pr_step_by(engine, reservation, owner->annotate_at);
    }
}
