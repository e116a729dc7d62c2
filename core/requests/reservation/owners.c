#include "requests/reservation/owners.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "model/internal.h"
#include "model/quantity.h"
#include "requests/queueing.h"

static const pr_millis ANNOTATE_RETRY = 10 * PR_SECOND;

char *pr_allocated_annotation(const struct pr_request *reservation)
{
    json_t *allocated = json_pack("{s:o, s:o}", "name", pr_json_string(reservation->booking.name),
                                  "uid", pr_json_string(reservation->booking.uid));
    char *text = pr_json_dump(allocated);

    json_decref(allocated);
    return text;
}

static bool is_current_owner(const struct pr_request *reservation, const struct pr_record *record,
                             const struct pr_consumer *consumer)
{
    return !(reservation->spec.reusable && consumer->finished) &&
           pr_record_places_on(record, 0, consumer->node) > 0;
}

static bool has_owners_in(const struct pr_request *reservation, const struct pr_record *record)
{
    for (const struct pr_consumer *c = pr_first_consumer(reservation); record && c; c = c->next)
        if (is_current_owner(reservation, record, c))
            return true;
    return false;
}

bool pr_reservation_is_consumed(const struct pr_request *reservation)
{
    return !reservation->spec.reusable &&
           has_owners_in(reservation, reservation->stored.state.record);
}

static int64_t allocated(const struct pr_request *reservation, const struct pr_record *record,
                         const char *resource)
{
    int64_t sum = 0;

    for (const struct pr_consumer *c = pr_first_consumer(reservation); c; c = c->next)
        if (is_current_owner(reservation, record, c))
            sum = pr_add_capped(sum, pr_footprint_request(c->footprint, resource));
    return sum;
}

static bool is_reserved(const struct pr_amount *amount)
{
    return strcmp(amount->resource, "pods") != 0;
}

static bool has_room_for(const struct pr_request *reservation, const struct pr_footprint *pod)
{
    const struct pr_record *record = reservation->stored.state.record;
    const struct pr_footprint *reserved = record->sets[0].footprint;

    for (size_t i = 0; reservation->spec.owner_matchers->restricted && i < reserved->request_count;
         i++) {
        const struct pr_amount *amount = &reserved->requests[i];
        int64_t asked = is_reserved(amount) ? pr_footprint_request(pod, amount->resource) : 0;

        if (asked && asked > amount->value - allocated(reservation, record, amount->resource))
            return false;
    }
    return true;
}

static bool is_available(const struct pr_request *request, pr_millis time)
{
    return request->booking.kind == PR_KIND_RESERVATION &&
           request->stored.state.stage == PR_STAGE_GRANTED && request->stored.state.record &&
           request->booking.hold_count && time < request->spec.deadline &&
           !pr_reservation_is_consumed(request);
}

bool pr_reservation_takes(const struct pr_requests *requests, const struct pr_request *request,
                          const struct pr_reservation_affinity *affinity, pr_millis time)
{
    return is_available(request, time) &&
           pr_owner_matchers_match(
               request->spec.owner_matchers, request->stored.state.record->sets[0].footprint,
               requests->cluster->nodes[request->booking.holds[0].node].labels, affinity) &&
           has_room_for(request, affinity->footprint);
}

/* The largest share of any reserved resource that is in use. */
static double fullness(const struct pr_request *reservation)
{
    const struct pr_record *record = reservation->stored.state.record;
    const struct pr_footprint *reserved = record->sets[0].footprint;
    double most = 0;

    for (size_t i = 0; i < reserved->request_count; i++) {
        const struct pr_amount *amount = &reserved->requests[i];
        double share =
            (double)allocated(reservation, record, amount->resource) / (double)amount->value;

        if (is_reserved(amount))
            most = PR_MAX(most, share);
    }
    return most;
}

bool pr_reservation_is_preferred(const struct pr_request *a, const struct pr_request *b)
{
    if (a->spec.owner_matchers->order != b->spec.owner_matchers->order)
        return a->spec.owner_matchers->order < b->spec.owner_matchers->order;
    double own = fullness(a), other = fullness(b);

    /* Most-allocated scoring, except that a Reservation with nothing left comes last. */
    if ((own >= 1) != (other >= 1))
        return own < 1;
    if (own != other)
        return own > other;
    return a->created != b->created ? a->created < b->created
                                    : strcmp(a->booking.name, b->booking.name) < 0;
}

/* Whether the pod was bound after the Reservation's latest phase began. Timestamps have whole
 * seconds, so for a listed pod resourceVersions break a tie. */
static bool came_after(const struct pr_requests *requests, const json_t *pod, pr_millis bound_at,
                       const struct pr_request *reservation)
{
    if (bound_at != reservation->stored.settled)
        return bound_at > reservation->stored.settled;
    return !requests->caches[PR_KIND_POD].listing ||
           pr_version_number(pr_json_text(pod, "metadata.resourceVersion")) >
               pr_version_number(reservation->version);
}

struct pr_request *pr_reservation_for(struct pr_requests *requests, const json_t *pod,
                                      pr_node_id node, pr_millis bound_at)
{
    size_t count = 0;
    struct pr_booking *const *bookings = pr_ledger_on_node(requests->ledger, node, &count);
    pr_millis time = bound_at == PR_NEVER ? requests->now->wall : bound_at;
    const struct pr_footprint *footprint = NULL;
    struct pr_request *best = NULL;
    struct pr_reservation_affinity affinity = { 0 };

    for (size_t i = 0; i < count; i++) {
        struct pr_request *request = pr_request_of(bookings[i]);

        if (!is_available(request, time) || !came_after(requests, pod, bound_at, request))
            continue;
        if (!footprint && (!(footprint = pr_footprint_of_pod(pod, NULL)) ||
                           pr_reservation_affinity_read(pod, footprint, &affinity, NULL) < 0))
            break;
        if (pr_reservation_takes(requests, request, &affinity, time) &&
            (!best || pr_reservation_is_preferred(request, best)))
            best = request;
    }
    pr_reservation_affinity_clear(&affinity);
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
    for (const struct pr_consumer *c = pr_first_consumer(reservation); c; c = c->next)
        if (is_current_owner(reservation, record, c))
            PR_APPEND(owners, count) = c;
    if (!count)
        return;
    json_t *list = json_array();

    qsort(owners, count, sizeof(const struct pr_consumer *), compare_uids);
    for (size_t i = 0; i < count; i++)
        pr_json_append(list, json_pack("{s:o, s:o, s:o}", "namespace",
                                       pr_json_string(owners[i]->footprint->namespace_name), "name",
                                       pr_json_string(owners[i]->name), "uid",
                                       pr_json_string(owners[i]->uid)));
    pr_json_set(status, "currentOwners", list);
    for (size_t i = 0; i < reserved->request_count; i++) {
        const char *resource = reserved->requests[i].resource;
        int64_t sum = allocated(reservation, record, resource);

        if (sum && is_reserved(&reserved->requests[i]))
            pr_json_set_text(pr_json_ensure_object(status, "allocated"), resource,
                             pr_amount_text(resource, sum).text);
    }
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

void pr_owners_annotate(struct pr_requests *requests, struct pr_request *reservation)
{
    /* The answer is not awaited: the annotation shows on the pod's watch, or is sent again. */
    for (struct pr_consumer *owner = pr_first_consumer(reservation); owner; owner = owner->next) {
        if (owner->gone || !pr_has_come(requests, reservation, owner->annotate_at))
            continue;
        char *value = pr_allocated_annotation(reservation);
        struct pr_write write = {
            .ticket = ++*requests->sequence,
            .verb = PR_WRITE_PATCH,
            .kind = PR_KIND_POD,
            .namespace_name = owner->footprint->namespace_name,
            .name = owner->name,
            .body = json_pack("{s:{s:o, s:{s:o}}}", "metadata", "uid", pr_json_string(owner->uid),
                              "annotations", PR_ALLOCATED_ANNOTATION, pr_json_string(value)),
        };

        requests->write(requests->engine, write);
        json_decref(write.body);
        free(value);
        owner->annotate_at = requests->now->steady + ANNOTATE_RETRY;
        pr_reconcile_by(requests, reservation, owner->annotate_at);
    }
}
